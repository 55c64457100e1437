"""Puts each `never`'s mark on its source, and looks for it at its sink."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, assert_never

from tbc.check import program as p
from tbc.check.never.declarations import flow_graph
from tbc.check.never.graph import Node, Step
from tbc.check.never.marks import EVERY_MARK, Marks
from tbc.check.never.paths import Held, Path, paths_to
from tbc.check.never.search import Fact, Hop, Search, Seed, way_to
from tbc.check.never.story import tell
from tbc.check.report import Report, opening
from tbc.check.types import Ref


class _Place(NamedTuple):
    """Part of a sink. A tool's parameter has the story's last step."""

    node: Node
    path: Path = ()
    step: Step | None = None


def prove(report: Report, program: p.Program) -> None:
    nevers = [never for module in program.modules.values() for never in module.nevers]
    _Proof(program, {1 << n: never for n, never in enumerate(nevers)}).report(report)


def receivers(program: p.Program, sink: p.Sink) -> list[Ref]:
    """The tools or agents that a sink stands for."""
    everything = program.declarations.values()
    match sink:
        case p.ArgumentsOf():
            return [sink.tool]
        case p.Requiring():
            tools = (each for each in everything if isinstance(each, p.Tool))
            return [tool.ref for tool in tools if sink.label in tool.requires]
        case p.Model(agent):
            agents = (each.ref for each in everything if isinstance(each, p.Agent))
            return [agent] if agent else list(agents)
        case _:
            assert_never(sink)


class _Proof:
    def __init__(self, program: p.Program, nevers: dict[int, p.Never]) -> None:
        self.program = program
        self.nevers = nevers
        self.graph = flow_graph(program)
        sources = ((never.source, mark) for mark, never in nevers.items())
        self.marks = Marks(
            program, [(of, mark) for of, mark in sources if isinstance(of, p.OfType)]
        )
        admits: dict[Node, int] = {}
        # The marks whose own source type can come out of something trusted.
        self.cleared = 0
        for mark, never in nevers.items():
            for ref in never.trusted:
                interface = self.graph.interface(ref)
                for node in (interface.result, interface.failure):
                    admits[node] = admits.get(node, EVERY_MARK) & ~mark
                if gives := self.graph.executable(ref).gives:
                    self.cleared |= mark & self.marks.held(gives)
        self.search = Search(self.marks, admits)
        self.search.run([*self._created(), *self._named(), *self._passed_by_python()])

    def report(self, report: Report) -> None:
        sinks: dict[p.Sink, list[int]] = defaultdict(list)
        for mark, never in self.nevers.items():
            sinks[never.sink].append(mark)
        for sink, marks in sinks.items():
            found = [
                (place, fact, fact.marks & self.marks.at(place.path, fact.path))
                for place in self._places(sink)
                for fact in self.search.facts_at(place.node)
            ]
            for mark in marks:
                never = self.nevers[mark]
                if hits := [(at, fact) for at, fact, marks in found if marks & mark]:
                    self._tell(report, mark, hits)

    def _tell(self, report: Report, mark: int, hits: list[tuple[_Place, Fact]]) -> None:
        place, fact = hits[0]
        reached: list[Ref] = [*dict.fromkeys(at.node.owner for at, _ in hits)]
        hops = [*way_to(fact, mark), Hop(place.step)]
        tell(report, self.graph, self.nevers[mark], hops, reached)

    def _created(self) -> Iterator[Seed]:
        for each in self.graph.creations:
            if not each.with_parts:
                for path, mark in self.marks.own(each.type):
                    yield Seed(each.node, path, mark, each.step)
            elif marks := self.marks.held(each.type):
                yield Seed(each.node, (Held(each.type),), marks, each.step)
        shown = {model.shown for model in self.graph.models.values()}
        visible, held = (self.marks.in_any_type(hidden=h) for h in (False, True))
        for node, step in self.graph.run_inputs:
            yield Seed(node, (), visible if node in shown else held, step)

    def _named(self) -> Iterator[Seed]:
        models: dict[Ref | None, int] = defaultdict(int)
        for mark, never in self.nevers.items():
            match source := never.source:
                case p.OfType():
                    pass
                case p.ResultOf(tool):
                    yield Seed(self.graph.outcomes[tool], (), mark)
                case p.ParameterOf(owner, name):
                    parameters = self.graph.executable(owner).parameters
                    (span,) = (each.span for each in parameters if each.name == name)
                    step = Step(span, f"`{owner.name}` takes `{name}`")
                    inside = self.graph.interface(owner).parameters[name]
                    for node in (inside, *self.graph.judged[owner, name]):
                        yield Seed(node, (), mark, step)
                case p.Model(agent):
                    models[agent] |= mark
                case _:
                    assert_never(source)
        for ref, model in self.graph.models.items():
            heading = opening(self.program[ref], f"agent {ref.name}")
            step = Step(heading, f"the model of `{ref.name}` writes it")
            yield Seed(model.written, (), models[ref] | models[None], step)

    def _passed_by_python(self) -> Iterator[Seed]:
        """Python may start anything, so a parameter holds what its type does.

        Only with `host_may_call` can it get past a `callable_by`, and so past what is
        trusted to clear such a value: that is then the host's own choice.
        """
        used = {ref for callees in self.program.graph.calls.values() for ref in callees}
        for ref, own in self.program.declarations.items():
            if isinstance(own, p.Tool | p.Skill | p.Strategy | p.Agent):
                is_private = not isinstance(own, p.Strategy) and own.callable_by
                cleared = self.cleared if is_private and ref in used else 0
                for each in own.parameters:
                    if marks := self.marks.held(each.type) & ~cleared:
                        node = self.graph.interface(ref).parameters[each.name]
                        step = Step(each.span, f"`{ref.name}` takes `{each.type}`")
                        yield Seed(node, (Held(each.type),), marks, step, True)

    def _places(self, sink: p.Sink) -> Iterator[_Place]:
        for ref in receivers(self.program, sink):
            if isinstance(sink, p.Model):
                yield _Place(self.graph.models[ref].shown)
            else:
                names = sink.path if isinstance(sink, p.ArgumentsOf) else ()
                yield from self._arguments(ref, names)

    def _arguments(self, tool: Ref, names: p.Path) -> Iterator[_Place]:
        for each in self.graph.executable(tool).parameters:
            if names[:1] in ((), (each.name,)):
                node = self.graph.interface(tool).arguments[each.name]
                name = ".".join((tool.name, each.name, *names[1:]))
                step = Step(each.span, f"it reaches `{name}`")
                for path in paths_to(self.program, each.type, names[1:]):
                    yield _Place(node, path, step)
