"""What is in view from a cursor: the lines around it, the declarations and the locals.

The cursor's own line rarely parses, so its place is read off the indentation.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from tbc.check import program as p
from tbc.check.types import (
    APPROVAL,
    FILE,
    FILE_FIELDS,
    CallEntry,
    RecordType,
    Type,
)
from tbc.lsp.snapshot import Place, Snapshot
from tbc.syntax.mending import indent_of


def _is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def first_word(line: str) -> str:
    return next(iter(line.split()), "")


class Surroundings:
    def __init__(self, snapshot: Snapshot, place: Place) -> None:
        self.snapshot = snapshot
        self.place = place
        self.file = snapshot.files[place.path]
        self.program = snapshot.around(place.path).program
        self.before = self.file.lines[place.line - 1][: place.column - 1]
        self._above = list(self._enclosing(place.line, self.before))
        # The lines whose blocks hold the cursor, innermost first.
        self.openers = [self.file.lines[line - 1].strip() for line in self._above]

    def _enclosing(self, line: int, text: str) -> Iterator[int]:
        depth = len(indent_of(text))
        while depth and (line := line - 1):
            text = self.file.lines[line - 1]
            if _is_code(text) and len(indent_of(text)) < depth:
                depth = len(indent_of(text))
                yield line

    @cached_property
    def declarations(self) -> dict[str, p.Declaration]:
        module = self.program.modules.get(self.file.mended.name or "")
        if module is None:
            return {}
        imported = filter(None, map(self.program.declarations.get, module.imports))
        return {each.ref.name: each for each in (*imported, *module.declarations)}

    @cached_property
    def locals(self) -> dict[str, Type | None]:
        if not self._above:
            return {}
        start = Place(self.place.path, self._above[-1], 1)
        end = Place(self.place.path, self.place.line + 1, 0)
        return self._given() | {
            self.file.text_at(name.span): name.type
            for name in self.snapshot.names_between(start, end)
            if name.span == name.definition
            and (
                name.kind == "parameter"
                or self._in_scope(name.span.line, name.span.column)
            )
        }

    def _given(self) -> dict[str, Type | None]:
        """The names that terms and checks read though no line here binds them."""
        given: dict[str, Type | None] = {}
        if self.used:
            given |= {each.name: each.type for each in self.used.parameters}
        kind, name, *_ = [*self.openers[-1].split(), ""]
        owner = self.declarations.get(name)
        if kind == "agent" and isinstance(owner, p.Agent) and not self.used:
            given["result"] = owner.gives
        if self.openers[0].startswith("on ") and "do" not in self.openers:
            given["approval"] = APPROVAL
        return given

    def _in_scope(self, line: int, column: int) -> bool:
        text = self.file.lines[line - 1]
        introduction = text[: column - 1].strip()
        if introduction == "into":  # it outlives its step
            line = next(self._enclosing(line, text), line)
        elif re.fullmatch(r"for|((else\s+)?if\s+present|case)\b.*\bas", introduction):
            return line in self._above
        elif not re.fullmatch(r"bind|each|check\s+present\b.*\bas", introduction):
            # It is a comprehension's variable.
            return line == self.place.line
        block = next(self._enclosing(line, self.file.lines[line - 1]), None)
        return line < self.place.line and block in self._above

    def fields_of(self, type: Type | None) -> dict[str, Type]:
        if type is FILE:
            return dict(FILE_FIELDS)
        if members := type and self.program.members(type):
            records = (
                each if isinstance(each, RecordType) else None for each in members
            )
            first, *others = map(self.fields_of, records)
            return {
                n: t for n, t in first.items() if all(o.get(n) == t for o in others)
            }
        if not isinstance(type, RecordType | CallEntry):
            return {}
        return {field.name: field.type for field in self.program.fields(type)}

    @cached_property
    def used(self) -> p.Signed | None:
        """What the `uses` line above the cursor names, or the first of those."""
        line = next((x for x in self.openers if first_word(x) == "uses"), "")
        names = re.findall(r"\w+", line)
        found = self.declarations.get(names[1]) if len(names) > 1 else None
        return found if isinstance(found, p.Signed) else None
