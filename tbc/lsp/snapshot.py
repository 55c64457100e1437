"""One project at one moment: its diagnostics, and what each name refers to."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from tbc.check import Checked, check
from tbc.check.index import Occurrence
from tbc.diagnostics import Diagnostic, Span
from tbc.syntax import decode, nodes, parse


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
    def mended(self) -> nodes.Module:
        """With what parses of each faulty declaration."""
        if not self.errors:
            return self.tree
        declarations = tuple(
            (each.mended or each) if isinstance(each, nodes.Broken) else each
            for each in self.tree.declarations
        )
        return replace(self.tree, declarations=declarations)

    def text_at(self, span: Span) -> str:
        """The text of a span within one line."""
        return self.lines[span.line - 1][span.column - 1 : span.end_column - 1]


class Snapshot:
    def __init__(self, files: Mapping[str, File]) -> None:
        self.files = files

    @cached_property
    def diagnostics(self) -> dict[str, list[Diagnostic]]:
        found = {path: list(file.errors) for path, file in self.files.items()}
        for diagnostic in check(f.tree for f in self.files.values()).diagnostics:
            found[diagnostic.span.path].append(diagnostic)
        return found

    @cached_property
    def resolved(self) -> Checked:
        """Made on the first look-up, since most edits are followed by none."""
        return check((file.mended for file in self.files.values()), index=True)

    def name_at(self, place: Place) -> Occurrence | None:
        """The name that the cursor is in, or has just passed."""
        index = self.resolved.index
        after = bisect_right(index, place, key=_start)
        if after:
            span = index[after - 1].span
            same_line = (span.path, span.line) == (place.path, place.line)
            if same_line and place.column <= span.end_column:
                return index[after - 1]
        return None

    def names_between(self, start: Place, end: Place) -> tuple[Occurrence, ...]:
        index = self.resolved.index
        first, last = (bisect_right(index, at, key=_start) for at in (start, end))
        return index[first:last]

    def references(self, name: Occurrence) -> Iterator[Occurrence]:
        for other in self.resolved.index:
            if name.definition and other.definition == name.definition:
                yield other


def _start(name: Occurrence) -> Place:
    return Place(name.span.path, name.span.line, name.span.column)
