"""The changes found so far, and what else must be compared."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from tbc.audit.changes.consequences import Consequences
from tbc.audit.sources import Sources
from tbc.check.types import Ref
from tbc.diagnostics import Span

Effect: TypeAlias = Literal["widened", "narrowed"]


class Change(NamedTuple):
    """`kind` and `name` are a declaration's, and `what` is one word, such as "limit".

    `span` is the line that changed: in the earlier sources, if it is gone.
    """

    effect: Effect
    what: str
    kind: str
    name: str
    message: str
    span: Span


class Findings:
    """Those about one declaration. `needs` is what its compared parts depend on."""

    def __init__(
        self,
        old: Sources,
        new: Sources,
        consequences: Consequences,
        kind: str,
        name: str,
    ) -> None:
        self.old, self.new = old, new
        self.consequences = consequences
        self.changes: list[Change] = []
        self.needs: set[Ref] = set()
        self._subject = kind, name

    def add(self, widens: bool, what: str, message: str, span: Span) -> None:
        effect: Effect = "widened" if widens else "narrowed"
        self.changes.append(Change(effect, what, *self._subject, message, span))

    def gained(self, widens: bool, what: str, span: Span) -> None:
        self.add(widens, what, f"now has `{self.new.line(span)}`", span)

    def lost(self, widens: bool, what: str, span: Span) -> None:
        self.add(widens, what, f"no longer has `{self.old.line(span)}`", span)

    def replaced(self, widens: bool, what: str, was: Span, now: Span) -> None:
        before, after = self.old.line(was), self.new.line(now)
        message = f"has `{after}` in place of `{before}`"
        if before == after:
            message = f"has `{after}`, whose meaning changed"
        self.add(widens, what, message, now)

    def clause(self, widens: bool, what: str, word: str, was: Span, now: Span) -> None:
        """The line with `word` changed, came or went, somewhere in these two."""
        old, new = self.old.line_with(word, was), self.new.line_with(word, now)
        if old is was:
            self.gained(widens, what, new)
        elif new is now:
            self.lost(widens, what, old)
        else:
            self.replaced(widens, what, old, new)

    def lines(self, widens: bool, what: str, was: Span, now: Span) -> None:
        """Name the first line that only one of these two has."""
        old, new = self.old.lines(was), self.new.lines(now)
        if gained := [span for line, span in new.items() if line not in old]:
            self.gained(widens, what, gained[0])
        else:
            lost = (span for line, span in old.items() if line not in new)
            self.lost(widens, what, next(lost, was))

    def bound(self, name: str, was: int, now: int, span: Span) -> None:
        if now != was:
            how = "raised" if now > was else "lowered"
            self.add(now > was, "limit", f"has {name} {how} from {was} to {now}", span)
