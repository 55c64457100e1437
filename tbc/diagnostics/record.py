"""Places in a source file, and the one record for every error and warning."""

from collections.abc import Iterable
from enum import Enum
from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning"]


class Span(Struct, frozen=True, order=True, gc=False):
    """A stretch of a file, up to but not including its end.

    Lines and columns count from 1. A column is one code point, and only LF ends a line.
    """

    path: str
    line: int
    column: int
    end_line: int
    end_column: int

    def to(self, last: "Span") -> "Span":
        """From the start of this span to the end of `last`."""
        return Span(self.path, self.line, self.column, last.end_line, last.end_column)


class Remark(Struct, frozen=True):
    """A second place that explains a diagnostic, perhaps in another file."""

    span: Span
    message: str


class Edit(Struct, frozen=True):
    """Replace `span` with `text`. An empty span inserts, and empty text deletes."""

    span: Span
    text: str


class Diagnostic(Struct, frozen=True):
    severity: Severity
    code: str
    message: str
    span: Span
    related: tuple[Remark, ...] = ()
    hint: str | None = None
    edits: tuple[Edit, ...] = ()  # Together they carry out the hint.
    is_story: bool = False  # `related` are the steps of a path, to be shown in order.


class Code(Enum):
    """The base of each phase's table of codes, whose rows are `NAME = id, meaning`.

    An id never changes its meaning. `E` opens an error's and `W` a warning's.
    """

    def __init__(self, id: str, meaning: str) -> None:
        self.id = id
        self.meaning = meaning

    def at(
        self,
        span: Span,
        message: str,
        *,
        related: Iterable[Remark] = (),
        hint: str | None = None,
        edits: Iterable[Edit] = (),
        is_story: bool = False,
    ) -> Diagnostic:
        severity: Severity = "warning" if self.id.startswith("W") else "error"
        return Diagnostic(
            severity,
            self.id,
            message,
            span,
            tuple(related),
            hint,
            tuple(edits),
            is_story,
        )
