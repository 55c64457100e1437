"""From an entry to each tool: the guard of all paths at once, and one path to show."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from heapq import heappop, heappush
from typing import NamedTuple, TypeAlias

from tbc.audit.guarding import Guarding
from tbc.audit.guards import OPEN, Guard
from tbc.check import program as p
from tbc.check.types import Ref

_GAP = Ref("", "...")
_PATH_END = 32  # Of a path too deep for a run to follow, only the two ends are kept.


class Route(NamedTuple):
    """`path` leaves out the entry. If any path passes no approval, it is such a one."""

    guard: Guard
    path: tuple[Ref, ...]

    def then(self, guard: Guard, path: tuple[Ref, ...]) -> Route:
        path = self.path + path
        if len(path) > 2 * _PATH_END + 1:
            path = (*path[:_PATH_END], _GAP, *path[-_PATH_END:])
        return Route(self.guard.then(guard), path)


Routes: TypeAlias = dict[Ref, Route]


def routes_to_tools(guarding: Guarding, entries: Collection[Ref]) -> dict[Ref, Routes]:
    """Callees come first, so that a search ends at any entry that is already done."""
    upward = [
        ref for component in guarding.program.graph.order for ref in reversed(component)
    ]
    ranks = {ref: -place for place, ref in enumerate(upward)}
    done: dict[Ref, Routes] = {}
    for entry in upward:
        if entry in entries:
            done[entry] = _search(guarding, entry, ranks, done)
    return done


def _search(
    guarding: Guarding, entry: Ref, ranks: Mapping[Ref, int], done: Mapping[Ref, Routes]
) -> Routes:
    """Callers come first here, so only a cycle makes it visit anything twice."""
    tools: Routes = {}
    found = {entry: Route(OPEN, ())}
    pending, waiting = [(ranks[entry], entry)], {entry}
    while pending:
        waiting.remove(ref := heappop(pending)[1])
        route, declaration = found[ref], guarding.program[ref]
        if isinstance(declaration, p.Tool):
            _add(tools, ref, route.then(guarding.own[ref], ()))
        elif ref in done:
            for tool, onward in done[ref].items():
                _add(tools, tool, route.then(*onward))
        elif not isinstance(declaration, p.Function):
            for target, guard in guarding.calls[ref].items():
                is_news = _add(found, target, route.then(guard, (target,)))
                if is_news and target not in waiting:
                    waiting.add(target)
                    heappush(pending, (ranks[target], target))
    return tools


def _add(routes: Routes, end: Ref, route: Route) -> bool:
    """Merge in another way to `end`, and say whether its guard changed."""
    known = routes.get(end)
    if known is None:
        routes[end] = route
        return True
    shown = min(known, route, key=lambda each: (each.guard.approved, len(each.path)))
    is_news = not known.guard.allows(route.guard)
    guard = known.guard.either(route.guard) if is_news else known.guard
    routes[end] = Route(guard, shown.path)
    return is_news
