"""Adds an agent to the graph: with a model, and with one `uses` also without."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Final

from msgspec.structs import replace

from tbc.check import program as p
from tbc.check import types as t
from tbc.check.never.graph import (
    HOST,
    LENT,
    REFUSAL,
    Call,
    Decider,
    Graph,
    Model,
    Node,
    Step,
)
from tbc.check.never.paths import Keep, Key, Load, Read, Store, keys_of
from tbc.check.never.statements import Statements, has_no_signature
from tbc.check.report import opening

_ENDS_THE_AGENT: Final = Keep(tuple(map(Key, ("authority", "provider", "handler"))))


class AgentFlows(Statements):
    def __init__(self, graph: Graph, agent: p.Agent) -> None:
        super().__init__(graph, agent)
        self.agent = agent
        self.name = f"`{agent.ref.name}`"
        self.heading = opening(agent, f"agent {agent.ref.name}")
        self.shown = Node(agent.ref, is_shared=True)
        self.written = graph.decided(agent.ref, Decider("model", agent.ref))
        self.answer = self.node()
        graph.models[agent.ref] = Model(self.shown, self.written)

    def add(self) -> None:
        name = self.name
        self._inputs()
        split = (
            f"Split {name} in two, so that no one model is both shown this and "
            "chooses where it goes."
        )
        text = f"the model of {name} may copy it into all that it writes"
        self.shown.feed(self.written, step=Step(self.heading, text, split))
        gave_up = Step(self.heading, f"it goes into the reason why {name} gives up")
        self.written.feed(self.failure, step=gave_up)
        first_seen = self.seen
        for use in self.agent.uses:
            self._chosen(use)
        if len(self.agent.uses) == 1:
            self._automatic(self.agent.uses[0])
        self.seen.feed(first_seen)  # Its calls come in any order.
        self._answer()

    def _inputs(self) -> None:
        shown = f"the model of {self.name} is shown"
        for local in self.agent.parameters:
            step = Step(local.span, f"{shown} `{local.name}`")
            self.locals[local].feed(self.shown, Read.VISIBLE, step)
        if has_no_signature(self.agent):
            self.inputs.feed(
                self.shown, Read.VISIBLE, Step(self.heading, f"{shown} it")
            )
            text = f"{shown} the run's inputs, which may be of any type"
            fix = f"Give {self.name} `takes` and `gives`, to say what it is shown."
            self.graph.run_inputs.append((self.shown, Step(self.heading, text, fix)))

    def _answer(self) -> None:
        if (gives := self.agent.gives) is None:
            return
        step = Step(self.heading, f"it goes into the answer of {self.name}")
        written = self._written(gives, step)
        self._pinned(written, gives, [], by_model=True).feed(self.answer)
        self.answer.feed(self.interface.result)
        if self.agent.result:
            self.locals[self.agent.result] = self.answer
        self.failure = self.node()
        self.failure.feed(self.interface.failure)
        told = Step(self.heading, "the model is told why its answer was refused")
        self.failure.feed(self.shown, Read.WHOLE, told)
        self.block(self.agent.checks)

    def _written(self, of: t.Type, step: Step) -> Node:
        value = self.part(self.written, Read.SAME, step)
        return self.creates(value, of, step.span, f"the model of {self.name} writes")

    def _chosen(self, use: p.Use) -> None:
        callee = self.graph.executable(use.target)
        called, model = f"`{callee.ref.name}`", f"the model of {self.name}"
        written = {}
        for each in callee.parameters:
            fix = (
                f"Pin it: under `uses {callee.ref.name}` in {self.name}, write "
                f"`with {each.name} as …`."
            )
            step = Step(use.span, f"{model} chooses `{each.name}`", fix)
            written[each.name] = self._written(each.type, step)
        ending, self.failure = self.failure, self.node()
        remarks = self.node()
        call = self._use(use, written, remarks, by_model=True)
        interface = self.graph.interface(use.target)
        call.take(interface.remarks, remarks)
        call.take(interface.failure, self.failure)
        shown = Step(use.span, f"{model} is shown the result of {called}")
        call.take(interface.result, self.shown, Read.VISIBLE, shown)
        told = Step(use.span, f"{model} is told why {called} failed")
        self.failure.feed(self.shown, Load("business"), told)
        remarks.feed(self.shown, step=Step(use.span, f"{model} is told of it"))
        ended = Step(use.span, f"a failure of {called} ends {self.name}")
        self.failure.feed(ending, _ENDS_THE_AGENT, ended)
        self.failure = ending

    def _automatic(self, use: p.Use) -> None:
        callee = self.graph.executable(use.target)
        text = f"with no model, {self.name} hands it to its one capability"
        step, given = Step(use.span, text), {}
        own = {each.name: each for each in self.agent.parameters}
        for each in callee.takes:
            given[each.name] = value = self.node()
            if has_no_signature(self.agent):
                for source in (self.inputs, self.interface.arguments[LENT]):
                    source.feed(value, Load(each.name), step)
                self._run_input(each, use).feed(value)
            elif each.name in own and self.graph.fits(own[each.name].type, each.type):
                self.locals[own[each.name]].feed(value, step=step)
        call = self._use(use, given, self.node(), by_model=False)
        result = self.leave(call, use.span)
        if (
            callee.gives
            and self.agent.gives
            and self.graph.fits(callee.gives, self.agent.gives)
        ):
            text = f"with no model, that result is the answer of {self.name}"
            result.feed(self.answer, step=Step(self.heading, text))

    def _run_input(self, parameter: p.Field, use: p.Use) -> Node:
        value = self.graph.decided(self.owner, HOST)
        how = f"with no model, `{parameter.name}` may be a run's input of"
        if t.innermost(parameter.type) is t.JSON:
            self.graph.run_inputs.append((value, Step(use.span, f"{how} any type")))
        return self.creates(value, parameter.type, use.span, f"{how} type")

    def _use(
        self, use: p.Use, given: Mapping[str, Node], remarks: Node, *, by_model: bool
    ) -> Call:
        callee, arguments = self.graph.executable(use.target), dict[str, Node]()
        for each in callee.parameters:
            pins = _below(use.terms.pins, each.name)
            value = self._pinned(given[each.name], each.type, pins, by_model=by_model)
            # A node of its own, since an approver's edit adds to it.
            value.feed(arguments.setdefault(each.name, self.node()))
            self.graph.judged[use.target, each.name].append(arguments[each.name])
        refusal = self.node()
        editors = self.terms(use.terms, callee, arguments, refusal, remarks)
        passed = {name: (value, use.span) for name, value in arguments.items()}
        call = self.run(use.target, passed, use.span)
        # An edit starts all the call's terms again, here and on the callee.
        interface = self.graph.interface(use.target)
        call.give(REFUSAL, refusal, interface, None)
        for asked in editors:
            call.take(interface.refusal, asked, Read.WHOLE)
            call.take(interface.remarks, asked)
        return call

    def _pinned(
        self, given: Node, of: t.Type, pins: Sequence[p.Pin], *, by_model: bool
    ) -> Node:
        """`given` with the pins put in. A model writes no hidden field."""
        for pin in pins:
            if not pin.path:
                step = Step(pin.span, "an argument is pinned to it")
                return self.part(self.value(pin.value), Read.SAME, step)
        fields = keys_of(self.graph.program, of)
        if not (pins or (by_model and any(key.hidden for key in fields))):
            if by_model:
                again = Step(
                    self.heading, f"the model of {self.name} may write it again"
                )
                visible = self.part(given, Read.VISIBLE)
                visible.feed(self.written, Read.WHOLE, again)
            return given
        assert fields, "only a record's field can be pinned"
        record = self.node()
        for key, field in fields.items():
            value = self.part(given, Load(key.name))
            if below := _below(pins, key.name):
                value = self._pinned(value, field.type, below, by_model=by_model)
                self.constrain(value, field, below[0].span)
            elif by_model and key.hidden:
                value = self.written_out(field.type, field.span)
            value.feed(record, Store((key,)))
        span = pins[0].span if pins else self.heading
        return self.creates(record, of, span, "this makes a new", with_parts=False)


def _below(pins: Sequence[p.Pin], name: str) -> list[p.Pin]:
    return [replace(pin, path=pin.path[1:]) for pin in pins if pin.path[0] == name]
