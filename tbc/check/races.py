"""The warning that the branches of a `parallel` could pass a cap together.

A call's checks and its joining `calls` are one step. A cap over anything else is read
some time before the call that it is to limit adds to it.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.report import Report, opening
from tbc.check.types import Ref
from tbc.check.walk import evaluated_by, operands, statements_in, statements_of, within
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code


def warn_of_races(report: Report, program: p.Program) -> None:
    groups = [
        each
        for own in program.declarations.values()
        if isinstance(own, p.Skill | p.Strategy)
        for each in statements_of(own)
        if isinstance(each, s.Parallel)
        and min(each.max_concurrency, each.max_items) > 1
    ]
    groups.sort(key=lambda group: group.span)
    reads = _EarlyReads(program)
    for own in program.declarations.values() if groups else ():
        for read in reads.within(own):
            name = read.entry.ref.name
            both = reads.reaching(own.ref) & reads.reaching(read.entry.ref)
            if group := next((each for each in groups if each.target in both), None):
                report.add(
                    Code.RACING_CAP,
                    read.span,
                    "Several branches could read this before any of them adds to it",
                    Remark(opening(group, "parallel"), "these run side by side"),
                    hint=f"Put the cap on `{name}` itself, over `calls({name})`.",
                )


class _EarlyReads:
    """Those that may limit a call which has yet to add to what they read."""

    def __init__(self, program: p.Program) -> None:
        self.reaching = cache(lambda ref: program.graph.reaching([ref]))

    def within(self, own: p.Declaration) -> Iterator[e.PastCalls]:
        if isinstance(own, p.Tool | p.Skill):
            yield from _in_terms(own.terms, own.ref)
        if isinstance(own, p.Agent):
            for use in own.uses:
                yield from _in_terms(use.terms, use.target)
        if isinstance(own, p.Skill | p.Strategy):
            yield from self._in_body(own)

    def _in_body(self, own: p.Skill | p.Strategy) -> Iterator[e.PastCalls]:
        later: set[Ref] = set()
        for each in reversed([*statements_in(own.body)]):
            if isinstance(each, s.Call | s.Parallel):
                later.add(each.target)
            if isinstance(each, s.Check):
                reads = _limits_in([each.condition])
            else:
                reads = _reads(() if isinstance(each, s.Show) else evaluated_by(each))
            for read in reads:
                adders = self.reaching(read.entry.ref)
                if own.ref not in adders - {read.entry.ref} or later & adders:
                    yield read


def _in_terms(terms: p.Terms, callee: Ref) -> Iterator[e.PastCalls]:
    checked = _limits_in(check.condition for check in terms.checks)
    for read in (*checked, *_reads(gate.when for gate in terms.gates if gate.when)):
        if read.entry.ref != callee or read.entry.completed:
            yield read


def _limits_in(conditions: Iterable[e.Expression]) -> Iterator[e.PastCalls]:
    """Not in `any(…)` or `x in …`: a call that those miss can only fail the check."""
    for each in conditions:
        match each:
            case e.Binary(operator="and" | "or"):
                yield from _limits_in(operands(each))
            case e.BuiltIn(name="any") | e.Binary(operator="in"):
                pass
            case _:
                yield from _reads([each])


def _reads(values: Iterable[e.Expression]) -> Iterator[e.PastCalls]:
    return (each for each in within(values) if isinstance(each, e.PastCalls))
