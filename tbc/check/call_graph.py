"""Who runs whom, and the lowest limits that each can reach."""

from collections.abc import Iterator, Mapping

from tbc.check import program as p
from tbc.check.budgets import Limits
from tbc.check.graphs import components
from tbc.check.types import Ref
from tbc.diagnostics import Span


def call_graph(
    runs: Mapping[Ref, Mapping[Ref, Span]],
    declarations: Mapping[Ref, p.Declaration],
    limits: Mapping[str, Limits],
) -> p.CallGraph:
    """`runs` has the callees of each executable, and `limits` each module's own."""
    calls = dict(runs)
    for ref, each in declarations.items():
        if isinstance(each, p.Trigger):
            calls[ref] = {each.runs: each.span}
    order = list(components(calls))
    lowest: dict[Ref, Mapping[str, int]] = {}
    limited_by: dict[Ref, Mapping[str, str]] = {}
    for component in order:
        offers = {
            offer
            for ref in component
            for callee in calls[ref]
            for offer in limited_by.get(callee, {}).items()
        }
        # Imports make no cycle, so a component lies in one module. A trigger only
        # starts a run, and its module's limits are not that run's.
        if (first := component[0]) in runs:
            offers |= {(name, first.module) for name in limits[first.module]}
        ranked = sorted((n, -limits[m][n].value, m) for n, m in offers)
        for ref in component:
            lowest[ref] = {name: -value for name, value, _ in ranked}
            limited_by[ref] = {name: module for name, _, module in ranked}
    return p.CallGraph(calls, order, lowest, limited_by)


def recursive(graph: p.CallGraph) -> Iterator[Ref]:
    """All that is on a cycle of calls."""
    for component in graph.order:
        if len(component) > 1 or component[0] in graph.calls[component[0]]:
            yield from component
