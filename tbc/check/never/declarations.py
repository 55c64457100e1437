"""Builds the graph of a whole program, one declaration at a time."""

from __future__ import annotations

from typing import assert_never, get_args

from tbc.check import program as p
from tbc.check import types as t
from tbc.check.never.agents import AgentFlows
from tbc.check.never.expressions import Expressions
from tbc.check.never.graph import HOST, Decider, Graph, Step
from tbc.check.never.paths import Keep, Key, Load, Read, Store
from tbc.check.never.statements import Statements
from tbc.check.report import opening


def flow_graph(program: p.Program) -> Graph:
    graph = Graph(program)
    for own in program.declarations.values():
        match own:
            case p.Function() | p.Strategy():
                Statements(graph, own).block(own.body)
            case p.Tool():
                _tool(_after_terms(graph, own), own)
            case p.Skill():
                _skill(_after_terms(graph, own), own)
            case p.Agent():
                AgentFlows(graph, own).add()
            case p.Trigger():
                _trigger(Expressions(graph, own.ref), own)
            case p.Constant() | p.Record() | p.Enum() | p.Union() | p.Memory():
                pass
            case _:
                assert_never(own)
    return graph


def _after_terms(graph: Graph, own: p.Tool | p.Skill) -> Statements:
    flows = Statements(graph, own)
    face = flows.interface
    flows.terms(own.terms, own, face.parameters, face.refusal, face.remarks)
    return flows


def _tool(flows: Statements, tool: p.Tool) -> None:
    graph, name = flows.graph, f"`{tool.ref.name}`"
    heading = opening(tool, f"tool {tool.ref.name}")
    handler = flows.node()
    for parameter in flows.interface.parameters.values():
        parameter.feed(handler, Read.WHOLE)
    for scope in tool.memory:
        memory, kept = graph.memory(scope.memory), f"`{scope.memory.name}`"
        if scope.access == "write":
            handler.feed(
                memory, step=Step(scope.span, f"{name} may write it to {kept}")
            )
        else:
            memory.feed(
                handler, step=Step(scope.span, f"{name} may read it from {kept}")
            )
    outcome = graph.decided(tool.ref, Decider("tool", tool.ref))
    graph.outcomes[tool.ref] = outcome
    handler.feed(outcome)
    failed = Step(heading, f"{name} may put it in a failure's message")
    outcome.feed(flows.failure, Keep((Key("business"), Key("handler"))), failed)
    if tool.gives:
        gave = Step(heading, f"{name} may put it in its result")
        result = flows.part(outcome, Read.SAME, gave)
        flows.creates(result, tool.gives, heading, f"{name} gives")
        result.feed(flows.interface.result)
        if tool.read_only:  # Any other tool's outcome is then unknown.
            quoted = Step(heading, f"if {name} gives a bad value, its failure says so")
            shown = flows.part(flows.part(result, Read.VISIBLE), Read.WHOLE)
            shown.feed(flows.failure, Store((Key("handler"),)), quoted)


def _skill(flows: Statements, skill: p.Skill) -> None:
    flows.block(skill.body[: skill.opening])
    flows.failure = guarded = flows.node()
    flows.block(skill.body[skill.opening :])
    flows.failure = flows.interface.failure
    caught = {each.family for each in skill.on_failure}
    uncaught = (Key(family) for family in get_args(p.Family) if family not in caught)
    guarded.feed(flows.failure, Keep(tuple(uncaught)))
    for recovery in skill.on_failure:
        if fallback := recovery.fallback:
            span = fallback.span
            step = Step(span, "the `Failure` that is caught holds it")
            failure = flows.part(
                flows.part(guarded, Load(recovery.family)),
                Store((Key("message", t.FAILURE.ref),)),
                step,
            )
            flows.creates(failure, t.FAILURE, span, "this makes a")
            arguments = {
                each.name: (flows.written_out(each.type, each.span), span)
                for each in flows.graph.executable(fallback.target).takes
                if each.default
            }
            arguments |= flows.arguments(fallback.arguments)
            arguments |= dict.fromkeys(fallback.failure_parameters, (failure, span))
            result = flows.leave(flows.enter(fallback.target, arguments), span)
            if skill.gives:
                result.feed(flows.interface.result)


def _trigger(flows: Expressions, trigger: p.Trigger) -> None:
    request = flows.graph.decided(trigger.ref, HOST)
    parameters = flows.graph.executable(trigger.runs).parameters
    rest = request if isinstance(trigger.on, p.Route) else flows.constant
    arguments = {each.name: (rest, trigger.span) for each in parameters}
    fixed = (each for each in trigger.arguments if not isinstance(each, p.Payload))
    flows.enter(trigger.runs, arguments | flows.arguments(fixed))
