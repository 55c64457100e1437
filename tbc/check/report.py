"""Collects what the checker finds: diagnostics, and on request the index of names."""

from collections.abc import Collection, Container, Hashable, Iterable, Sequence
from typing import TypeVar

from tbc.check.index import NameKind, Occurrence
from tbc.check.phrases import MOST_LISTED, listing
from tbc.check.program import Declared
from tbc.check.statements import Located
from tbc.check.types import Ref, Type
from tbc.diagnostics import Diagnostic, Edit, Remark, Span, closest
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

Key = TypeVar("Key", bound=Hashable)

# A better hint can cost a search of the whole program, and a program can have as many
# errors as lines. All such searches share one allowance, so that time stays linear.
_SEARCH_ALLOWANCE = 100_000
_LONGEST_MISSPELLING = 100


class Report:
    def __init__(self, *, index: bool) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.errors = 0
        self.occurrences: list[Occurrence] = []
        self._indexing = index
        self._allowance = _SEARCH_ALLOWANCE

    def add(
        self,
        code: Code,
        span: Span,
        message: str,
        *related: Remark | None,
        hint: str | None = None,
        edit: Edit | None = None,
        edits: Iterable[Edit | None] = (),
        is_story: bool = False,
    ) -> None:
        diagnostic = code.at(
            span,
            message,
            related=filter(None, related),
            hint=hint,
            edits=filter(None, (edit, *edits)),
            is_story=is_story,
        )
        self.diagnostics.append(diagnostic)
        self.errors += diagnostic.severity == "error"

    def refer(
        self,
        span: Span,
        definition: Span | None,
        kind: NameKind,
        type: Type | None = None,
        ref: Ref | None = None,
    ) -> None:
        if self._indexing:
            self.occurrences.append(Occurrence(span, definition, kind, type, ref))

    def can_search(self, size: int = 0) -> bool:
        """Whether a hint may still look at `size` things; if so, they are paid for."""
        if size >= self._allowance:
            return False
        self.spend(size)
        return True

    def spend(self, size: int) -> None:
        """Pay for a search whose size was not known beforehand."""
        self._allowance -= size

    def closest(
        self, word: str, candidates: Iterable[str], among: int = 0
    ) -> str | None:
        """The likeliest intended word. Lazy `candidates` come from `among` things."""
        size = len(candidates) if isinstance(candidates, Collection) else among
        if len(word) > _LONGEST_MISSPELLING:
            return None
        if size <= MOST_LISTED or self.can_search(size):
            return closest(word, candidates)
        return None

    def misspelt(
        self,
        code: Code,
        name: nodes.Name,
        message: str,
        meant: str | None,
        *related: Remark | None,
        otherwise: str | None = None,
    ) -> None:
        """Report `name`, and offer `meant` in its place or the hint `otherwise`."""
        hint = f"Did you mean `{meant}`?" if meant else otherwise
        edit = Edit(name.span, meant) if meant else None
        self.add(code, name.span, message, *related, hint=hint, edit=edit)

    def is_one_of(self, word: nodes.Name, choices: Collection[str], what: str) -> bool:
        """Report `word` unless it is in the fixed list `choices`."""
        if word.text in choices:
            return True
        self.misspelt(
            Code.UNKNOWN_WORD,
            word,
            f"`{word.text}` is not {what}",
            self.closest(word.text, choices),
            otherwise=f"Write {listing(choices, 'or')}.",
        )
        return False

    def is_first(self, seen: dict[Key, Span], key: Key, span: Span, what: str) -> bool:
        """Add `key` to `seen`, and report it if it is there already."""
        if key not in seen:
            seen[key] = span
            return True
        self.repeated(span, seen[key], what)
        return False

    def repeated(self, span: Span, first: Span, what: str) -> None:
        self.add(
            Code.REPEATED,
            span,
            f"{what} appears twice",
            Remark(first, "first here"),
            hint="Keep one of them.",
        )

    def is_positive(self, number: nodes.IntLiteral, what: str) -> bool:
        if number.value <= 0:
            self.add(Code.OUT_OF_RANGE, number.span, f"`{what}` must be at least 1")
        return number.value > 0


def remark(span: Span | None, message: str) -> Remark | None:
    """A remark, unless it would point at something built in."""
    return Remark(span, message) if span else None


def opening(node: nodes.Node | Located | Declared, word: str) -> Span:
    """The span of the word that opens `node`, to mark in place of a whole block."""
    span = node.span
    return Span(span.path, span.line, span.column, span.line, span.column + len(word))


def insert_line(path: str, before: int, text: str) -> Edit:
    return Edit(Span(path, before, 1, before, 1), f"{text}\n")


def wrap(span: Span, function: str) -> list[Edit]:
    start = Span(span.path, span.line, span.column, span.line, span.column)
    end = Span(
        span.path, span.end_line, span.end_column, span.end_line, span.end_column
    )
    return [Edit(start, f"{function}("), Edit(end, ")")]


def remove_names(line: Span, names: Sequence[nodes.Name], gone: Container[str]) -> Edit:
    """Take names out of a line's comma list, and the line itself if none is left."""
    if kept := [name.text for name in names if name.text not in gone]:
        return Edit(names[0].span.to(names[-1].span), ", ".join(kept))
    return Edit(Span(line.path, line.line, 1, line.end_line + 1, 1), "")
