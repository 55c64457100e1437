"""One project at one moment: its diagnostics, and what each name refers to."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from tbc.check import Checked, check
from tbc.check.index import Occurrence
from tbc.diagnostics import Diagnostic, Span
from tbc.lsp.slicing import Contents, needed_by
from tbc.syntax import decode, nodes, parse

_QUICKLY_CHECKED = 60_000  # Characters, or about 2,000 lines.


class Place(NamedTuple):
    """A cursor, counted as spans are. It stands before the code point at `column`."""

    path: str
    line: int
    column: int


class File:
    """One version of one file, parsed once however often the others change."""

    def __init__(self, path: str, content: str | bytes) -> None:
        self.path = path
        self.content = content
        text = content if isinstance(content, str) else decode(path, content)
        self.text = text if isinstance(text, str) else ""
        self.tree, self.errors = parse(path, self.text)
        if isinstance(text, Diagnostic):
            self.errors = [text]

    @cached_property
    def lines(self) -> list[str]:
        return [line.removesuffix("\r") for line in self.text.split("\n")]

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.tree)

    @cached_property
    def mended(self) -> Contents:
        """With what parses of each faulty declaration."""
        if not self.errors:
            return self.contents
        declarations = tuple(
            (each.mended or each) if isinstance(each, nodes.Broken) else each
            for each in self.tree.declarations
        )
        return Contents(replace(self.tree, declarations=declarations))

    def text_at(self, span: Span) -> str:
        """The text of a span within one line."""
        return self.lines[span.line - 1][span.column - 1 : span.end_column - 1]


class Snapshot:
    """Each check is made when it is first asked for, as most edits need only one."""

    def __init__(self, files: Mapping[str, File]) -> None:
        self.files = files
        self._diagnostics: dict[str, list[Diagnostic]] | None = None
        self._around: dict[str, Checked] = {}

    @property
    def is_slow(self) -> bool:
        """Whether someone who types would notice the wait for `diagnostics`."""
        size = sum(len(file.text) for file in self.files.values())
        return self._diagnostics is None and size > _QUICKLY_CHECKED

    def diagnostics(self) -> dict[str, list[Diagnostic]]:
        """Those of the whole project. Another thread may ask for them."""
        if self._diagnostics is None:
            found = {path: list(file.errors) for path, file in self.files.items()}
            for diagnostic in check(f.tree for f in self.files.values()).diagnostics:
                found[diagnostic.span.path].append(diagnostic)
            self._diagnostics = found
        return self._diagnostics

    def diagnostics_in(self, path: str) -> list[Diagnostic]:
        """While it `is_slow`, without those that other files' use of it causes."""
        if not self.is_slow:
            return self.diagnostics()[path]
        file = self.files[path]
        others = [each.contents for each in self.files.values() if each is not file]
        found = check(needed_by(file.contents, others)).diagnostics
        return [*file.errors, *(each for each in found if each.span.path == path)]

    def around(self, path: str) -> Checked:
        """One file and all that it names, with an index."""
        if path not in self._around:
            file = self.files[path]
            others = [each.mended for each in self.files.values() if each is not file]
            self._around[path] = check(needed_by(file.mended, others), index=True)
        return self._around[path]

    @cached_property
    def whole(self) -> Checked:
        return check((file.mended.tree for file in self.files.values()), index=True)

    def name_at(self, place: Place) -> Occurrence | None:
        """The name that the cursor is in, or has just passed."""
        index = self.around(place.path).index
        after = bisect_right(index, place, key=_start)
        if after:
            span = index[after - 1].span
            same_line = (span.path, span.line) == (place.path, place.line)
            if same_line and place.column <= span.end_column:
                return index[after - 1]
        return None

    def names_between(self, start: Place, end: Place) -> tuple[Occurrence, ...]:
        index = self.around(start.path).index
        first, last = (bisect_right(index, at, key=_start) for at in (start, end))
        return index[first:last]

    def references(self, name: Occurrence) -> Iterator[Occurrence]:
        for other in self.whole.index:
            if name.definition and other.definition == name.definition:
                yield other


def _start(name: Occurrence) -> Place:
    return Place(name.span.path, name.span.line, name.span.column)
