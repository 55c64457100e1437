"""The warning that a model could make room under a cap, with a negative amount."""

from collections.abc import Iterator

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check.report import Report
from tbc.check.types import Ref
from tbc.check.walk import expressions_in, within
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code


def warn_of_negative_amounts(report: Report, program: p.Program) -> None:
    agents = (x for x in program.declarations.values() if isinstance(x, p.Agent))
    for use in (use for agent in agents for use in agent.uses):
        callee = program[use.target]
        if not isinstance(callee, p.Tool | p.Skill):
            continue
        both = (use.terms, callee.terms)
        values = [*within(x for terms in both for x in expressions_in(terms))]
        bounded = {pin.path[0] for pin in use.terms.pins}
        for check in (*use.terms.checks, *callee.terms.checks):
            bounded.update(_floored(check.condition))
        free = {x.name: x for x in callee.takes if x.min is None}
        for name, total in _summed(values, use.target):
            if name in free and name not in bounded:
                report.add(
                    Code.NEGATIVE_AMOUNT,
                    free.pop(name).span,
                    f"A model could lower a total by choosing a negative `{name}`",
                    Remark(total.span, "the total"),
                    hint="Add `min 0`.",
                )


def _summed(
    values: list[e.Expression], callee: Ref
) -> Iterator[tuple[str, e.Expression]]:
    """Each `sum([c.name for c in calls(callee) …])`, with that name."""
    for total in values:
        match total:
            case e.BuiltIn(
                name="sum",
                arguments=(
                    e.Comprehension(
                        element=e.FieldAccess(value=e.LocalValue(), field=name),
                        loops=(e.Loop(source=e.PastCalls(entry=entry)),),
                    ),
                ),
            ) if (
                entry.ref == callee
            ):
                yield name, total


def _floored(condition: e.Expression) -> Iterator[str]:
    """The names that it compares from below, as in `amount > 0`."""
    for each in within([condition]):
        match each:
            case e.Binary(operator=">" | ">=", left=e.LocalValue(local=local)):
                yield local.name
            case e.Binary(operator="<" | "<=", right=e.LocalValue(local=local)):
                yield local.name
