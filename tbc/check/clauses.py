"""Which clauses a declaration or step may have, must have, and may have only once."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TypeVar, cast

from tbc.check.phrases import listing
from tbc.check.report import Report, opening
from tbc.diagnostics import Edit, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

Clause = TypeVar("Clause", bound=nodes.Node)

_KEYWORDS: dict[type[nodes.Node], str] = {
    nodes.Description: "description",
    nodes.Responsibility: "responsibility",
    nodes.Takes: "takes",
    nodes.Gives: "gives",
    nodes.Requires: "requires",
    nodes.Secrets: "secrets",
    nodes.Uses: "uses",
    nodes.UsesMemory: "uses memory",
    nodes.MemoryScope: "memory",
    nodes.CallableBy: "callable_by",
    nodes.ReadOnly: "read_only",
    nodes.Do: "do",
    nodes.OnFailure: "on failure",
    nodes.OnSchedule: "on schedule",
    nodes.OnRequest: "on request",
    nodes.Runs: "runs",
    nodes.Limits: "limits",
    nodes.With: "with",
    nodes.Into: "into",
    nodes.Each: "each",
    nodes.Format: "format",
    nodes.Length: "length",
    nodes.Min: "min",
    nodes.Max: "max",
    nodes.Pattern: "pattern",
    nodes.Places: "places",
    nodes.Hidden: "hidden",
    nodes.Check: "check",
    nodes.Editable: "editable",
    nodes.Undo: "undo",
}


def keyword(clause: nodes.Node) -> str:
    """The words that open `clause`."""
    word = _KEYWORDS.get(type(clause))
    if word:
        return word
    match clause:
        case nodes.Bound():
            return clause.kind
        case nodes.OnOutcome():
            return f"on {clause.outcome}"
        case _:
            return f"human.{cast(nodes.Human, clause).kind}"


class Clauses:
    """The clauses of `owner`, whose name is at `span`, by their keywords.

    Those that are not `allowed` are reported, and left in `misplaced`.
    """

    def __init__(
        self,
        report: Report,
        owner: str,
        span: Span,
        clauses: Iterable[nodes.Node],
        allowed: Collection[str],
    ) -> None:
        self._report = report
        self._owner = owner
        self.span = span
        self.misplaced: list[nodes.Node] = []
        self._by_keyword: dict[str, list[nodes.Node]] = {}
        for clause in clauses:
            word = keyword(clause)
            if word in allowed:
                self._by_keyword.setdefault(word, []).append(clause)
            else:
                self._refuse(clause, word, allowed)

    def all(self, kind: type[Clause], word: str = "") -> list[Clause]:
        """`word` picks among the keywords that share one kind of node."""
        found = self._by_keyword.get(word or _KEYWORDS[kind], [])
        return cast("list[Clause]", found)

    def optional(self, kind: type[Clause], word: str = "") -> Clause | None:
        found = self.all(kind, word)
        for repeat in found[1:]:
            word = keyword(repeat)
            first = opening(found[0], word)
            self._report.repeated(opening(repeat, word), first, f"`{word}`")
        return found[0] if found else None

    def required(self, kind: type[Clause], rest: str, word: str = "") -> Clause | None:
        """`rest` is an example of what follows the keyword."""
        clause = self.optional(kind, word)
        if clause is None:
            word = word or _KEYWORDS[kind]
            self.missing(f"`{word}`", f"Add `{f'{word} {rest}'.strip()}`.")
        return clause

    def missing(self, what: str, hint: str) -> None:
        message = f"{self._owner} needs {what}"
        self._report.add(Code.MISSING_CLAUSE, self.span, message, hint=hint)

    def _refuse(self, clause: nodes.Node, word: str, allowed: Collection[str]) -> None:
        self.misplaced.append(clause)
        span, edit = opening(clause, word), None
        hint = f"It may have {listing(allowed)}."
        if word in ("check", "human.approve") and "uses" in allowed:
            step = "make it a step in `do`, " * ("do" in allowed)
            hint += (
                f"\nTo hold a call to this, {step}put it on the tool or skill,"
                "\nor indent it under an agent's `uses`."
            )
        twin = {"memory": "uses memory", "uses memory": "memory"}.get(word)
        if twin and twin in allowed:
            hint, edit = f"Write `{twin}` here.", Edit(span, twin)
        message = f"{self._owner} cannot have `{word}`"
        self._report.add(Code.MISPLACED_CLAUSE, span, message, hint=hint, edit=edit)
