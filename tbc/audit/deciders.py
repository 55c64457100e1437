"""Who decides each argument of a tool, in the runs of one entry.

It follows values as `never` does, except that whoever is free to choose a value
answers for it alone: a tool's result is that tool's, whatever went into the call.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tbc.check import program as p
from tbc.check.graphs import explore
from tbc.check.never.declarations import flow_graph
from tbc.check.never.graph import HOST, SOURCE, Decider
from tbc.check.never.marks import Marks
from tbc.check.never.search import Search, Seed
from tbc.check.types import Ref

Decided = dict[str, list[Decider]]  # by parameter


class Deciders:
    def __init__(self, program: p.Program) -> None:
        self._graph = graph = flow_graph(program)
        chosen = (node for each in graph.deciders.values() for node, _ in each)
        self._search = Search(Marks(program), dict.fromkeys(chosen, 0))

    def under(self, entry: Ref, tools: Iterable[Ref]) -> dict[Ref, Decided]:
        reached = {entry, *explore(self._graph.program.graph.calls, entry)}
        marks = {HOST: 1}
        seeds = list(self._from_the_host(entry, reached))
        for ref in reached:
            for node, decider in self._graph.deciders[ref]:
                seeds.append(Seed(node, (), marks.setdefault(decider, 1 << len(marks))))
        self._search.run(seeds, reached)
        everyone = list(marks)
        return {tool: self._of_parameters(tool, everyone) for tool in tools}

    def _from_the_host(self, entry: Ref, reached: set[Ref]) -> Iterator[Seed]:
        if not isinstance(self._graph.program[entry], p.Trigger):
            for node in self._graph.interface(entry).parameters.values():
                yield Seed(node, (), 1, passed_in=True)
        for calls, log in self._graph.logs.items():
            if (
                calls.ref not in reached
            ):  # They are of other runs in the host's session.
                yield Seed(log, (), 1)

    def _of_parameters(self, tool: Ref, everyone: list[Decider]) -> Decided:
        decided = {}
        for each in self._graph.executable(tool).parameters:
            node, found = self._graph.interface(tool).arguments[each.name], set()
            for fact in self._search.facts_at(node):
                marks = fact.marks
                while marks:
                    found.add(everyone[marks.bit_length() - 1])
                    marks ^= 1 << marks.bit_length() - 1
            decided[each.name] = sorted(found) or [SOURCE]
        return decided
