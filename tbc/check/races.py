"""The warning that the branches of a `parallel` could pass a cap together.

A call's checks and its joining `calls` are one step. A cap over anything else is read
some time before the call that it is to limit adds to it.
"""

from collections.abc import Iterable, Iterator

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.report import Report, opening
from tbc.check.types import Ref
from tbc.check.walk import evaluated_by, statements_in, statements_of, within
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code


def warn_of_races(report: Report, program: p.Program) -> None:
    groups = _run_side_by_side(program)
    races = _Races(program)
    for ref, group in groups.items():
        for read in races.within(program[ref]):
            name = read.entry.ref.name
            report.add(
                Code.RACING_CAP,
                read.span,
                "Several branches could read this before any of them adds to it",
                Remark(opening(group, "parallel"), "these run side by side"),
                hint=f"Put the cap on `{name}` itself, over `calls({name})`.",
            )


def _run_side_by_side(program: p.Program) -> dict[Ref, s.Parallel]:
    """All that a branch may run, each with one such `parallel`."""
    pending = [
        (each.target, each)
        for own in program.declarations.values()
        if isinstance(own, p.Skill | p.Strategy)
        for each in statements_of(own)
        if isinstance(each, s.Parallel)
        and min(each.max_concurrency, each.max_items) > 1
    ]
    pending.sort(key=lambda found: found[1].span, reverse=True)
    groups: dict[Ref, s.Parallel] = {}
    while pending:
        ref, group = pending.pop()
        if ref not in groups:
            groups[ref] = group
            pending += [(callee, group) for callee in program.graph.calls[ref]]
    return groups


class _Races:
    def __init__(self, program: p.Program) -> None:
        self._program = program
        self._above: dict[Ref, set[Ref]] = {}

    def within(self, own: p.Declaration) -> Iterator[e.PastCalls]:
        if isinstance(own, p.Tool | p.Skill):
            yield from self._in_terms(own.terms, own.ref)
        if isinstance(own, p.Agent):
            for use in own.uses:
                yield from self._in_terms(use.terms, use.target)
        if isinstance(own, p.Skill | p.Strategy):
            yield from self._in_body(own.body)

    def _in_terms(self, terms: p.Terms, callee: Ref) -> Iterator[e.PastCalls]:
        conditions = [check.condition for check in terms.checks]
        for read in _reads(conditions + [g.when for g in terms.gates if g.when]):
            is_one_step = read.entry.ref == callee and not read.entry.completed
            if not is_one_step and callee in self._reaching(read.entry.ref):
                yield read

    def _in_body(self, body: s.Block) -> Iterator[e.PastCalls]:
        later: set[Ref] = set()
        for each in reversed([*statements_in(body)]):
            if isinstance(each, s.Call | s.Parallel):
                later.add(each.target)
            for read in _reads(evaluated_by(each)):
                if not later.isdisjoint(self._reaching(read.entry.ref)):
                    yield read

    def _reaching(self, counted: Ref) -> set[Ref]:
        if counted not in self._above:
            self._above[counted] = self._program.graph.reaching([counted])
        return self._above[counted]


def _reads(values: Iterable[e.Expression]) -> Iterator[e.PastCalls]:
    return (each for each in within(values) if isinstance(each, e.PastCalls))
