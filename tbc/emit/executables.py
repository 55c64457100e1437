"""Functions, tools, skills, strategies, agents and triggers, to Python.

Each carries its authority as arguments of its decorator, or as class attributes, from
which the runtime enforces it.
"""

from collections.abc import Callable, Container, Iterable
from typing import Final

import libcst as cst

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check import walk
from tbc.check.types import TIMESTAMP, Ref, innermost
from tbc.emit import python as py
from tbc.emit import types
from tbc.emit.analysis import capabilities
from tbc.emit.bodies import body_of
from tbc.emit.python import Code, Line
from tbc.emit.scope import ModuleScope
from tbc.emit.steps import capability_of
from tbc.emit.terms import TermFunctions

_YES: Final = py.constant(True)
_AGENT_ATTRIBUTES: Final = frozenset(
    {"name", "responsibility", "uses", "callable_by", "memory", "terms", "run"}
    | {"answer_check", "reads_labels", "reads_initiator", "reads_calls"}
    | {"reads_results", "limits_of_callees"}
)


class Executables:
    """`defined` holds the module's declarations that stand above the one in hand.

    Most methods give a declaration after the functions that hold its terms.
    """

    def __init__(self, scope: ModuleScope, defined: Container[Ref]) -> None:
        self._scope = scope
        self._defined = defined

    def function(self, node: p.Function) -> list[Line]:
        scope, name = self._scope, py.constant(node.ref.name)
        is_checked = any(_is_constrained(scope.program, each) for each in node.takes)
        options = {"constrained": _YES} if is_checked else {}
        options |= self._limits(node)
        decorators = [scope.call("module.function", name, **options)]
        if node.recursive:
            decorators.append(scope.ours("tb.recursive"))
        elif _loops(node):
            decorators.append(scope.ours("tb.bounded"))
        parameters = cst.Parameters(kwonly_params=self._parameters(node))
        return [self._definition(node, parameters, body_of(scope, node), decorators)]

    def tool(self, node: p.Tool) -> list[Line]:
        scope, terms = self._scope, TermFunctions(self._scope, node)
        options = self._renaming(node)
        options |= py.constants({"read_only": node.read_only or None})
        options |= _displays(
            py.list_of,
            requires=py.strings(node.requires),
            secrets=py.strings(node.secrets),
            memory=_scopes(node.memory),
        )
        options |= self._policy(node, terms)
        body = [py.assign(node.span.line, None, scope.call("tb.handled_by_host"))]
        parameters = cst.Parameters(self._parameters(node))
        decorator = scope.call("module.tool", **options)
        return [*terms.lines, self._definition(node, parameters, body, [decorator])]

    def routine(self, node: p.Skill | p.Strategy) -> list[Line]:
        scope, terms = self._scope, TermFunctions(self._scope, node)
        steps = list(walk.statements_in(node.body))
        uses = [self._target(ref) for ref in capabilities(node)]
        options = _displays(py.list_of, uses=uses, memory=_scopes(node.memory))
        if any(isinstance(each, s.Human | s.Ask) for each in steps):
            options["asks_a_person"] = _YES
        if lends := self._lends(steps):
            options["lends"] = py.dict_of(lends)
        options |= self._policy(node, terms)
        name = py.constant(node.ref.name)
        decorator = scope.call(f"module.{node.kind}", name, **options)
        given = cst.Parameters([scope.caller()], kwonly_params=self._parameters(node))
        definition = self._definition(node, given, body_of(scope, node), [decorator])
        return [*terms.lines, definition.with_changes(asynchronous=cst.Asynchronous())]

    def agent(self, node: p.Agent) -> list[Line]:
        scope, line = self._scope, node.span.line
        terms = TermFunctions(scope, node)
        uses = {u.target: self._target(u.target, _AGENT_ATTRIBUTES) for u in node.uses}
        values = self._renaming(node)
        values["responsibility"] = py.prose([node.responsibility])
        values |= _displays(
            py.tuple_of,
            uses=list(uses.values()),
            callable_by=_callers(node.callable_by),
            memory=_scopes(node.memory),
        )
        if bound := [use for use in node.uses if use.terms]:
            values["terms"] = py.dict_of(
                (uses[u.target], terms.terms(scope.linker.signed(u.target), u.terms))
                for u in bound
            )
        if node.result and node.checks:
            values["answer_check"] = terms.answer_check(node.result, node.checks)
        values |= self._reads(node, py.tuple_of) | self._limits(node)
        attributes = [py.assign(line, name, value) for name, value in values.items()]

        inputs = {n: py.name(n) for n in scope.linker.inner_names(node.ref).values()}
        answer = cst.Await(py.call(py.name("self.decide"), keywords=inputs))
        run = py.function_def(
            line,
            "run",
            cst.Parameters(
                [cst.Param(py.identifier("self"))], kwonly_params=self._parameters(node)
            ),
            scope.annotation(node.gives),
            [py.simple(line, cst.Return(answer) if node.gives else cst.Expr(answer))],
        ).with_changes(asynchronous=cst.Asynchronous())
        definition = py.class_def(
            line,
            scope.name_of(node.ref),
            py.subscript(scope.ours("tb.Agent"), scope.annotation(node.gives)),
            py.paragraphs(py.docstring(node.description), attributes, [run]),
            [scope.ours("module.agent")],
        )
        return [*terms.lines, definition]

    def trigger(self, node: p.Trigger) -> list[Line]:
        scope = self._scope
        if isinstance(node.on, p.Schedule):
            on = scope.call("tb.Schedule", py.constant(node.on.text))
        else:
            on = scope.call("tb.Route", *py.strings([node.on.method, node.on.path]))
        options = {"runs": scope.refer(node.runs), "on": on}
        if node.arguments:
            values = [
                (
                    scope.call("tb.Payload", *py.strings(each.path))
                    if isinstance(each, p.Payload)
                    else types.fixed_value(scope, each.value)
                )
                for each in node.arguments
            ]
            names = py.strings(each.name for each in node.arguments)
            options["arguments"] = py.dict_of(zip(names, values, strict=True))
        options["max_runs_per_day"] = py.constant(node.max_runs_per_day)
        options["timeout_ms"] = py.constant(node.timeout_ms)
        trigger = scope.call("module.trigger", py.constant(node.ref.name), **options)
        return [py.assign(node.span.line, scope.name_of(node.ref), trigger)]

    def _definition(
        self,
        node: p.Signed,
        parameters: cst.Parameters,
        body: list[Line],
        decorators: list[Code],
    ) -> Line:
        return py.function_def(
            node.span.line,
            self._scope.name_of(node.ref),
            parameters,
            self._scope.annotation(node.gives),
            [*py.docstring(node.description), *body],
            decorators,
        )

    def _parameters(self, node: p.Signed) -> list[cst.Param]:
        return list(types.parameters(self._scope, node))

    def _renaming(self, node: p.Tool | p.Agent) -> dict[str, Code]:
        is_renamed = self._scope.name_of(node.ref) != node.ref.name
        return {"name": py.constant(node.ref.name)} if is_renamed else {}

    def _target(self, ref: Ref, hidden: Container[str] = ()) -> Code:
        """A capability. One on a cycle may not exist yet, and is named by a string."""
        if ref.module == self._scope.module.name and ref not in self._defined:
            return py.constant(self._scope.name_of(ref))
        return self._scope.refer(ref, hidden)

    def _policy(
        self, node: p.Tool | p.Skill | p.Strategy, functions: TermFunctions
    ) -> dict[str, Code]:
        options: dict[str, Code] = {}
        if not isinstance(node, p.Strategy):
            options |= _displays(py.list_of, callable_by=_callers(node.callable_by))
            if node.terms:
                options["terms"] = functions.terms(node, node.terms)
        return options | self._reads(node, py.list_of) | self._limits(node)

    def _reads(
        self, node: p.Executable, display: Callable[[list[Code]], Code]
    ) -> dict[str, Code]:
        """What it needs of its run, which is checked before the first effect."""
        values = list(walk.within(walk.expressions_of(node)))
        labels = {each.name for each in values if isinstance(each, e.RunLabel)}
        past = {each.entry for each in values if isinstance(each, e.PastCalls)}
        options = _displays(
            display,
            reads_labels=py.strings(sorted(labels)),
            reads_calls=py.strings(sorted({str(each.ref) for each in past})),
            reads_results=py.strings(sorted(str(x.ref) for x in past if x.completed)),
        )
        gates = [x.gate for x in walk.statements_of(node) if isinstance(x, s.Human)]
        if any(isinstance(each, e.Initiator) for each in values) or any(
            "initiator" in gate.excluded for gate in gates
        ):
            options["reads_initiator"] = _YES
        return options

    def _limits(self, node: p.Executable) -> dict[str, Code]:
        if not (limits := self._scope.linker.limits_of_callees(node.ref)):
            return {}
        lowest = self._scope.call("tb.Limits", **py.constants(limits))
        return {"limits_of_callees": lowest}

    def _lends(self, statements: list[s.Statement]) -> list[tuple[Code, Code]]:
        """For each agent, the locals that every call of it passes on."""
        always: dict[Ref, list[str]] = {}
        for call in statements:
            if isinstance(call, s.Call) and call.kind == "agent":
                lent = [each.name for each in call.lent]
                before = always.get(call.target, lent)
                always[call.target] = [name for name in before if name in lent]
        lends, linker = [], self._scope.linker
        for agent, names in always.items():
            if names:
                python = linker.inner_names(capability_of(linker.program, agent))
                passed = py.list_of(py.strings(python[name] for name in names))
                lends.append((self._target(agent), passed))
        return lends


def _is_constrained(program: p.Program, field: p.Field) -> bool:
    """A Timestamp counts, since Python's arithmetic on it is right only in UTC."""
    held = innermost(field.type)
    kinds = program.members(held) or [held]
    return field.is_constrained or TIMESTAMP in map(innermost, kinds)


def _loops(node: p.Function) -> bool:
    parts = [*walk.statements_of(node), *walk.within(walk.expressions_of(node))]
    loop = s.For | s.While | e.Comprehension | e.MapComprehension
    return any(isinstance(each, loop) for each in parts)


def _displays(
    display: Callable[[list[Code]], Code], **lists: list[Code]
) -> dict[str, Code]:
    return {name: display(items) for name, items in lists.items() if items}


def _callers(callers: Iterable[p.Caller]) -> list[Code]:
    return py.strings(f"{each.kind} {each.ref}" for each in callers)


def _scopes(scopes: Iterable[p.MemoryAccess]) -> list[Code]:
    return py.strings(f"{each.memory} {each.access}" for each in scopes)
