"""Who decides each argument of a tool, in the runs of each entry.

It follows values as `never` does, except that whoever is free to choose a value
answers for it alone: a tool's result is that tool's, whatever went into the call.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from tbc.check import program as p
from tbc.check.never.declarations import flow_graph
from tbc.check.never.graph import HOST, SOURCE, Call, Decider, Node
from tbc.check.never.marks import Marks
from tbc.check.never.search import Fact, Search, Seed
from tbc.check.types import Ref

Decided: TypeAlias = dict[str, list[Decider]]  # by parameter
_Marked: TypeAlias = dict[Node, int]  # a mark for each decider, by a tool's argument


class Deciders:
    def __init__(self, program: p.Program, entries: Iterable[Ref]) -> None:
        self._graph = graph = flow_graph(program)
        chosen = dict(graph.deciders)
        self._python = {ref: self._call_from_python(ref) for ref in entries}
        chosen |= dict.fromkeys(self._python.values(), HOST)
        self._everyone = sorted(set(chosen.values()))
        marks = {each: 1 << place for place, each in enumerate(self._everyone)}
        search = Search(Marks(program), dict.fromkeys(chosen, 0))
        search.run(Seed(node, (), marks[each]) for node, each in chosen.items())
        # What is decided in a declaration, or for it, holds in any run that reaches it.
        self._below: dict[Ref, _Marked] = defaultdict(dict)
        self._by_python: dict[Node, _Marked] = defaultdict(dict)
        hosts = set(self._python.values())
        for argument, fact, call in self._passed_to_tools(search):
            is_host = fact.node in hosts
            found = self._by_python[fact.node] if is_host else self._below[call.caller]
            _merge(found, {argument: fact.marks})
        for component in program.graph.order:
            together: _Marked = {}
            for ref in component:
                for each in (ref, *program.graph.calls[ref]):
                    _merge(together, self._below[each])
            self._below |= dict.fromkeys(component, together)

    def of(self, entry: Ref, tool: Ref) -> Decided:
        decided, found = {}, (self._below[entry], self._by_python[self._python[entry]])
        for name, argument in self._arguments(tool).items():
            marks, deciders = found[0].get(argument, 0) | found[1].get(argument, 0), []
            while marks:
                lowest = marks & -marks
                deciders.append(self._everyone[lowest.bit_length() - 1])
                marks ^= lowest
            decided[name] = deciders or [SOURCE]
        return decided

    def _arguments(self, ref: Ref) -> dict[str, Node]:
        interface = self._graph.interface(ref)
        return {name: interface.arguments[name] for name in interface.parameters}

    def _call_from_python(self, ref: Ref) -> Node:
        host = Node(ref)
        if not isinstance(self._graph.program[ref], p.Trigger):
            call = Call(ref, self._graph.executable(ref))
            for name in self._arguments(ref):
                call.give(name, host, self._graph.interface(ref), None)
        return host

    def _passed_to_tools(self, search: Search) -> Iterator[tuple[Node, Fact, Call]]:
        for ref, own in self._graph.program.declarations.items():
            if isinstance(own, p.Tool):
                for argument in self._arguments(ref).values():
                    for fact, call in search.outermost_calls(argument):
                        yield argument, fact, call


def _merge(into: _Marked, more: _Marked) -> None:
    for argument, marks in more.items():
        into[argument] = into.get(argument, 0) | marks
