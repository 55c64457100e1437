"""The Python expression of each step: a call, a `parallel`, or a wait for a person."""

from collections.abc import Callable, Collection, Mapping

import libcst as cst

from tbc.check import statements as s
from tbc.check.expressions import Expression
from tbc.check.program import Agent, Program
from tbc.check.types import TEXT, Ref, UnionType, innermost
from tbc.emit import python as py
from tbc.emit.expressions import Expressions
from tbc.emit.python import RT, Code


def call(code: Expressions, node: s.Call) -> Code:
    lent = None
    if node.lent:
        lent = code.arguments(capability_of(code.scope.program, node.target), node.lent)
    return invoked(code, node.target, code.arguments(node.target, node.arguments), lent)


def invoked(
    code: Expressions,
    ref: Ref,
    given: Mapping[str, Code],
    lent: Mapping[str, Code] | None = None,
) -> Code:
    target, kind = code.names.refer(ref), code.scope.program[ref].kind
    if kind == "function":
        return py.call(target, keywords=given)
    if kind == "agent":
        run = py.attribute(py.call(target, RT, keywords=lent), "run")
        return cst.Await(py.call(run, keywords=given))
    return cst.Await(py.call(target, RT, keywords=given))


def parallel(code: Expressions, node: s.Parallel) -> Code:
    target = code.names.refer(node.target)
    if node.kind == "agent":
        target = py.attribute(target, "run")
    given = code.arguments(node.target, node.arguments)
    branches = py.list_comprehension(
        py.call(code.scope.ours("tb.branch"), target, keywords=given),
        [py.Loop(code.names.name_of(node.local), code.counted(node.source))],
    )
    bounds = {"max_concurrency": node.max_concurrency, "max_items": node.max_items}
    return _wait(code, "tb.parallel", branches, py.constants(bounds))


def show(code: Expressions, node: s.Show) -> Code:
    return _wait(code, "tb.show", code.message(node.message), {})


def ask(code: Expressions, node: s.Ask) -> Code:
    of = node.into.type
    options = {} if of == TEXT else {"gives": code.scope.type_value(of)}
    options |= _people(node, lambda _, value: code.message(value))
    return _wait(code, "tb.ask", code.message(node.prompt), options)


def human(code: Expressions, node: s.Human, handled: Collection[str]) -> Code:
    options = gate_options(node.gate, lambda _, value: code.message(value))
    if isinstance(innermost(node.context.type), UnionType):
        # A member does not know its tag.
        options["of"] = code.scope.type_value(node.context.type)
    if handled:
        options["handles"] = py.list_of(py.strings(handled))
    return _wait(code, f"tb.{node.kind}", code.message(node.context), options)


def gate_options(
    gate: s.Gate, computed: Callable[[str, Expression], Code]
) -> dict[str, Code]:
    """The keywords that `tb.approve`, `tb.review` and `tb.Gate` share."""
    fixed = {
        "approvers": gate.approvers if gate.approvers > 1 else None,
        "timeout_ms": gate.timeout_ms,
        "distinct_from": gate.distinct_from,
    }
    return _people(gate, computed) | py.constants(fixed)


def capability_of(program: Program, ref: Ref) -> Ref:
    """The only capability of an agent that is lent its caller's locals."""
    agent = program[ref]
    assert isinstance(agent, Agent)
    return agent.uses[0].target


def _people(
    node: s.Gate | s.Ask, computed: Callable[[str, Expression], Code]
) -> dict[str, Code]:
    people = {"role": node.role, "person": node.person}
    return {name: computed(name, value) for name, value in people.items() if value}


def _wait(
    code: Expressions, helper: str, about: Code, options: Mapping[str, Code]
) -> Code:
    return cst.Await(code.scope.call(helper, RT, about, **options))
