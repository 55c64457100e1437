"""Spreads marks through the graph, and remembers how each got where it is.

A mark that enters a declaration by one call may leave only by that call. So what a
declaration does with one part of one parameter is worked out once, as a summary, and
each call applies it. Summaries grow in the same work list, which settles recursion.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from msgspec import Struct

from tbc.check import program as p
from tbc.check.never.graph import Call, Edge, Node, Step
from tbc.check.never.marks import EVERY_MARK, Marks
from tbc.check.never.paths import Path

# A longer path is cut, which marks more of its value. The more paths a value has, the
# sooner, so that records which nest without end cannot make the search endless.
_DEEPEST: Final = 12
_MOST_DEEP_PATHS: Final = 64
_MOST_PATHS: Final = 1024


class Seed(NamedTuple):
    """One that is `passed_in` by Python does not go back to the program's own calls."""

    node: Node
    path: Path
    marks: int
    step: Step | None = None
    passed_in: bool = False


class Cause(Struct, frozen=True):
    """Some marks came from `fact` over `edge`, or with neither, from a seed.

    If they went through a call, they reached `exit` in its summary and left by `back`.
    """

    fact: Fact | None
    edge: Edge | None
    exit: Fact | None = None
    back: Edge | None = None
    seed: Step | None = None


class Fact(Struct, eq=False):
    """The part of `node` at `path` bears `marks`. The `fresh` are yet to spread."""

    scope: Scope
    node: Node
    path: Path
    marks: int = 0
    fresh: int = 0
    causes: list[tuple[int, Cause]] = []


class Scope(Struct, eq=False):
    """Facts that leave their declaration alike. A summary's go to its `callers`."""

    is_summary: bool = False
    facts: dict[Node, dict[Path, Fact]] = {}
    exits: list[Fact] = []
    callers: list[tuple[Fact, Edge]] = []


class Search:
    """`admits` has the only marks that may enter some nodes, other than as seeds."""

    def __init__(self, marks: Marks, admits: Mapping[Node, int]) -> None:
        self._marks = marks
        self._admits = admits
        self._summaries: dict[Node, dict[Path, Scope]] = {}
        self._pending: deque[Fact] = deque()
        # The first holds what may go back to any caller, the second what goes to none.
        self._free, self._passed_in = Scope(), Scope()

    def run(self, seeds: Iterable[Seed]) -> None:
        for node, path, marks, step, passed_in in seeds:
            scope = self._passed_in if passed_in else self._free
            self._add(scope, node, path, marks, Cause(None, None, seed=step))
        while self._pending:
            self._spread(self._pending.popleft())

    def facts_at(self, node: Node) -> list[Fact]:
        scopes = (self._free, self._passed_in)
        return [f for scope in scopes for f in scope.facts.get(node, {}).values()]

    def outermost_calls(self, parameter: Node) -> Iterator[tuple[Fact, Call]]:
        """Where marks that no caller passed in start down to a parameter."""
        pending = list(self._summaries.get(parameter, {}).values())
        seen = set(pending)
        while pending:
            for fact, edge in pending.pop().callers:
                if fact.scope is self._free and edge.call:
                    yield fact, edge.call
                elif fact.scope.is_summary and fact.scope not in seen:
                    seen.add(fact.scope)
                    pending.append(fact.scope)

    def _add(self, scope: Scope, node: Node, path: Path, marks: int, by: Cause) -> None:
        if not marks:
            return
        if node.is_shared:
            if scope.is_summary:
                return  # The mark that asked for this summary goes there itself.
            scope = self._free
        known = scope.facts.setdefault(node, {})
        path = _bounded(path, known)
        if (fact := known.get(path)) is None:
            fact = known[path] = Fact(scope, node, path)
        if new := marks & ~fact.marks:
            if not fact.fresh:
                self._pending.append(fact)
            fact.marks |= new
            fact.fresh |= new
            fact.causes.append((new, by))

    def _spread(self, fact: Fact) -> None:
        scope, node, marks = fact.scope, fact.node, fact.fresh
        is_first, fact.fresh = marks == fact.marks, 0
        for edge in node.edges:
            if edge.call is None:
                self._follow(scope, edge, fact.path, marks, Cause(fact, edge))
                continue
            summary = self._summary(edge.target, fact.path)
            if is_first:
                summary.callers.append((fact, edge))
            for exit in summary.exits:
                self._return(fact, edge, exit, marks & exit.marks)
            if not (scope.is_summary or isinstance(edge.call.callee, p.Function)):
                self._follow(self._passed_in, edge, fact.path, marks, Cause(fact, edge))
        if node.callers is None:
            return
        if scope.is_summary:
            if is_first:
                scope.exits.append(fact)
            for caller, edge in scope.callers:
                self._return(caller, edge, fact, marks & caller.marks)
        elif scope is self._free:
            for call in node.callers:
                for back in call.returns[node]:
                    self._follow(scope, back, fact.path, marks, Cause(fact, back))

    def _follow(
        self, scope: Scope, edge: Edge, path: Path, marks: int, by: Cause
    ) -> None:
        marks &= self._admits.get(edge.target, EVERY_MARK)
        for moved, kept in self._marks.after(edge.move, path):
            self._add(scope, edge.target, moved, marks & kept, by)

    def _return(self, caller: Fact, edge: Edge, exit: Fact, marks: int) -> None:
        assert edge.call
        for back in edge.call.returns.get(exit.node, ()):
            cause = Cause(caller, edge, exit, back)
            self._follow(caller.scope, back, exit.path, marks, cause)

    def _summary(self, parameter: Node, path: Path) -> Scope:
        known = self._summaries.setdefault(parameter, {})
        path = _bounded(path, known)
        if path not in known:
            known[path] = Scope(is_summary=True)
            self._add(known[path], parameter, path, EVERY_MARK, Cause(None, None))
        return known[path]


def _bounded(path: Path, known: Collection[Path]) -> Path:
    if len(known) < _MOST_DEEP_PATHS or path in known:
        return path[:_DEEPEST]
    return path[:3] if len(known) < _MOST_PATHS else ()


class Hop(NamedTuple):
    """A mark leaves `fact` over `edge`. The first hop has only its seed's step."""

    step: Step | None
    fact: Fact | None = None
    edge: Edge | None = None


def way_to(end: Fact, mark: int) -> list[Hop]:
    """How a mark got here. A summary is gone through only once, however often used."""
    hops: list[Hop] = []
    pending: list[Fact | Hop] = [end]
    told: set[Fact] = set()
    while pending:
        latest = pending.pop()
        if isinstance(latest, Hop):
            hops.append(latest)
        elif latest not in told:
            told.add(latest)
            cause = next(cause for marks, cause in latest.causes if marks & mark)
            if cause.fact and cause.edge:
                pending += [cause.fact, Hop(cause.edge.step, cause.fact, cause.edge)]
            else:
                hops.append(Hop(cause.seed))
            if cause.exit and cause.back:
                pending += [cause.exit, Hop(cause.back.step, cause.exit, cause.back)]
    return hops[::-1]
