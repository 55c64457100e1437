"""Blocks of limits, and the warning that a `parallel` cannot fit in its budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import NamedTuple, TypeAlias, assert_never

from tbc.check import program as p
from tbc.check import statements as s
from tbc.check.counts import count_of
from tbc.check.report import Report, opening, remark
from tbc.check.scope import Scope
from tbc.check.types import Ref
from tbc.check.values import Values
from tbc.check.walk import blocks_of, statements_in
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

RUN_LIMITS = (
    "max_run_ms",
    "max_steps",
    "max_tool_calls",
    "max_agent_invocations",
    "max_provider_calls",
    "max_tokens",
)
DEFAULT_PROVIDER_CALLS = 1000
# A call tree can double at each level. A floor stays true when it is cut off.
_HIGHEST_FLOOR = 2**63


class Limit(NamedTuple):
    value: int
    span: Span


Limits: TypeAlias = Mapping[str, Limit]


def read_limits(
    scope: Scope, block: nodes.Limits | None, names: Collection[str]
) -> Limits:
    """The sound entries of `block`, by name."""
    report, seen = scope.report, dict[str, Span]()
    return {
        entry.name.text: Limit(value, entry.span)
        for entry in (block.entries if block else ())
        if report.is_one_of(entry.name, names, "a limit that can be set here")
        and report.is_first(seen, entry.name.text, entry.span, f"`{entry.name.text}`")
        and (value := count_of(Values(scope), entry.name.text, entry.value))
    }


def warn_of_oversized_groups(
    report: Report, program: p.Program, limits: Mapping[str, Limits]
) -> None:
    groups = [
        (ref, statement)
        for ref, declaration in program.declarations.items()
        if isinstance(declaration, p.Skill | p.Strategy)
        for statement in statements_in(declaration.body)
        if isinstance(statement, s.Parallel)
    ]
    if not groups:
        return
    floors: dict[Ref, Counter[str]] = {}
    for component in program.graph.order:
        for ref in component:
            if isinstance(target := program.declarations.get(ref), p.Executable):
                floors[ref] = _floor(target, floors)
    for ref, group in groups:
        setters = program.graph.limited_by.get(ref, {})
        lowest = {name: limits[module][name] for name, module in setters.items()}
        _check_group(report, group, floors.get(group.target, Counter()), lowest)


def _floor(target: p.Executable, floors: Mapping[Ref, Counter[str]]) -> Counter[str]:
    """The least of each budget that one successful call of `target` spends."""
    match target:
        case p.Tool():
            return Counter(max_steps=1, max_tool_calls=1)
        case p.Agent():
            # With exactly one capability it can run with no provider.
            turns = int(len(target.uses) != 1)
            return Counter(
                max_steps=1, max_agent_invocations=1, max_provider_calls=turns
            )
        case p.Skill() | p.Strategy():
            floor = Counter(max_steps=1)
            for statement in takewhile(lambda each: not blocks_of(each), target.body):
                if isinstance(statement, s.Call):
                    floor.update(floors.get(statement.target, {}))
            return Counter({name: min(n, _HIGHEST_FLOOR) for name, n in floor.items()})
        case p.Function():
            return Counter()
        case _:
            assert_never(target)


def _check_group(
    report: Report, group: s.Parallel, floor: Counter[str], limits: Limits
) -> None:
    allowed = {"max_provider_calls": DEFAULT_PROVIDER_CALLS}
    allowed |= {name: entry.value for name, entry in limits.items()}
    room = [
        (allowed[n] // cost, n) for n, cost in floor.items() if cost and n in allowed
    ]
    most, name = min(room, default=(group.max_items, ""))
    if most < group.max_items:
        report.add(
            Code.OVER_BUDGET,
            opening(group, "parallel"),
            f"{group.max_items} items need at least {group.max_items * floor[name]} "
            f"of `{name}`, which is {allowed[name]}",
            remark(limits[name].span if name in limits else None, "the limit"),
            hint=f"Raise `{name}`, or lower `max_items`.",
        )
