"""Functions, tools, skills, strategies, agents and triggers, to Python.

Each carries its authority as arguments of its decorator, or as class attributes, from
which the runtime enforces it.
"""

from collections.abc import Container, Iterable
from typing import Final

import libcst as cst

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.program import (
    Agent,
    Function,
    Payload,
    Schedule,
    Scope,
    Signed,
    Skill,
    Strategy,
    Tool,
    Trigger,
)
from tbc.check.types import TEXT, Ref
from tbc.emit import python as py
from tbc.emit.analysis import capabilities
from tbc.emit.expressions import Expressions
from tbc.emit.frame import Frame
from tbc.emit.names import snake_case
from tbc.emit.python import Code, Line
from tbc.emit.scope import ModuleScope
from tbc.emit.statements import Body, capability_of, gate_options
from tbc.emit.types import annotated

_YES: Final = py.constant(True)
_AGENT_ATTRIBUTES: Final = frozenset(
    {"name", "responsibility", "uses", "callable_by", "memory", "run"}
)


class Executables:
    """`defined` holds the module's declarations that stand above the one in hand."""

    def __init__(self, scope: ModuleScope, defined: Container[Ref]) -> None:
        self._scope = scope
        self._defined = defined

    def with_body(self, node: Function | Skill | Strategy) -> Line:
        scope = self._scope
        body = Body(scope, node)
        if isinstance(node, Function):
            options: dict[str, Code] = {"recursive": _YES} if node.recursive else {}
            first = []
        else:
            options = self._authority(node, body.statements)
            caller = cst.Annotation(scope.ours("tb.Caller"))
            first = [cst.Param(py.identifier("rt"), caller)]
        if limits := scope.linker.limits_of_callees(node.ref):
            lowest = {name: py.constant(value) for name, value in limits.items()}
            options["limits"] = scope.call("tb.Limits", **lowest)
        name = py.constant(node.ref.name)
        return py.function_def(
            node.span.line,
            scope.name_of(node.ref),
            cst.Parameters(first, kwonly_params=self._parameters(node)),
            scope.annotation(node.gives),
            [*py.docstring(node.description), *body.lines()],
            decorator=scope.call(f"module.{node.kind}", name, **options),
            is_async=bool(first),
        )

    def tool(self, node: Tool) -> list[Line]:
        """The tool, after any function that computes its approver's role."""
        scope, line = self._scope, node.span.line
        lines: list[Line] = []
        options = self._renaming(node)
        if node.read_only:
            options["read_only"] = _YES
        options |= _lists(
            requires=py.strings(node.requires),
            secrets=py.strings(node.secrets),
            memory=_scopes(node.memory),
        )
        if gate := node.approval:
            role = self._role(node, gate.role, lines) if gate.role else None
            options["approval"] = scope.call("tb.Gate", **gate_options(gate, role))
        note = f"# The host binds it with @{scope.name_of(node.ref)}.handler."
        unbound = py.simple(line, cst.Raise(scope.ours("NotImplementedError")))
        comment = [cst.EmptyLine(comment=cst.Comment(note))]
        body = [
            *py.docstring(node.description),
            unbound.with_changes(leading_lines=comment),
        ]
        definition = py.function_def(
            line,
            scope.name_of(node.ref),
            cst.Parameters(self._parameters(node)),
            scope.annotation(node.gives),
            body,
            decorator=scope.call("module.tool", **options),
        )
        return [*lines, definition]

    def agent(self, node: Agent) -> Line:
        scope, line = self._scope, node.span.line
        values = self._renaming(node)
        values["responsibility"] = py.constant(node.responsibility)
        lists = {
            "uses": [self._target(use.target, _AGENT_ATTRIBUTES) for use in node.uses],
            "callable_by": py.strings(f"{c.kind} {c.ref}" for c in node.callable_by),
            "memory": _scopes(node.memory),
        }
        values |= {name: py.tuple_of(items) for name, items in lists.items() if items}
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
            is_async=True,
        )
        return py.class_def(
            line,
            scope.name_of(node.ref),
            py.subscript(scope.ours("tb.Agent"), scope.annotation(node.gives)),
            py.paragraphs(py.docstring(node.description), attributes, [run]),
            scope.ours("module.agent"),
        )

    def trigger(self, node: Trigger) -> Line:
        scope = self._scope
        code = Expressions(Frame(scope))
        if isinstance(node.on, Schedule):
            on = scope.call("tb.Schedule", py.constant(node.on.text))
        else:
            on = scope.call("tb.Route", *py.strings([node.on.method, node.on.path]))
        options = {"runs": scope.refer(node.runs), "on": on}
        if node.arguments:
            values = [
                (
                    scope.call("tb.Payload", *py.strings(each.path))
                    if isinstance(each, Payload)
                    else code.value(each.value)
                )
                for each in node.arguments
            ]
            names = py.strings(each.name for each in node.arguments)
            options["arguments"] = py.dict_of(zip(names, values, strict=True))
        options["max_runs_per_day"] = py.constant(node.max_runs_per_day)
        options["timeout_ms"] = py.constant(node.timeout_ms)
        trigger = scope.call("module.trigger", py.constant(node.ref.name), **options)
        return py.assign(node.span.line, scope.name_of(node.ref), trigger)

    def _parameters(self, node: Signed) -> list[cst.Param]:
        names = self._scope.linker.inner_names(node.ref)
        return [
            cst.Param(
                py.identifier(name),
                cst.Annotation(annotated(self._scope, each.type, each.name, name)),
            )
            for each, name in zip(node.parameters, names.values(), strict=True)
        ]

    def _renaming(self, node: Tool | Agent) -> dict[str, Code]:
        is_renamed = self._scope.name_of(node.ref) != node.ref.name
        return {"name": py.constant(node.ref.name)} if is_renamed else {}

    def _target(self, ref: Ref, hidden: Container[str] = ()) -> Code:
        """A capability. One on a cycle may not exist yet, and is named by a string."""
        if ref.module == self._scope.module.name and ref not in self._defined:
            return py.constant(self._scope.name_of(ref))
        return self._scope.refer(ref, hidden)

    def _role(self, tool: Tool, role: e.Expression, lines: list[Line]) -> Code:
        scope, line = self._scope, role.span.line
        value = Expressions(Frame(scope, tool)).value(role)
        if isinstance(role, e.Literal | e.ConstantValue):
            return value
        name = scope.globals.numbered(f"_{snake_case(tool.ref.name)}_role")
        parameters = cst.Parameters(kwonly_params=self._parameters(tool))
        body = [py.simple(line, cst.Return(value))]
        lines.append(
            py.function_def(line, name, parameters, scope.annotation(TEXT), body)
        )
        return py.name(name)

    def _authority(
        self, node: Skill | Strategy, statements: list[s.Statement]
    ) -> dict[str, Code]:
        uses = [self._target(ref) for ref in capabilities(node)]
        options = _lists(uses=uses, memory=_scopes(node.memory))
        if any(isinstance(each, s.Human | s.Ask) for each in statements):
            options["waits"] = _YES
        gates = [each.gate for each in statements if isinstance(each, s.Human)]
        if any("initiator" in (gate.distinct_from or "") for gate in gates):
            options["checks_initiator"] = _YES
        if lends := self._lends(statements):
            options["lends"] = py.dict_of(lends)
        return options

    def _lends(self, statements: list[s.Statement]) -> list[tuple[Code, Code]]:
        """For each agent, the locals that every call of it passes on."""
        always: dict[Ref, list[str]] = {}
        for call in statements:
            if isinstance(call, s.Call) and call.kind == "agent":
                lent = [each.name for each in call.lent]
                before = always.get(call.target, lent)
                always[call.target] = [name for name in before if name in lent]
        lends = []
        for agent, names in always.items():
            if names:
                python = self._scope.linker.inner_names(
                    capability_of(self._scope, agent)
                )
                passed = py.list_of(py.strings(python[name] for name in names))
                lends.append((self._target(agent), passed))
        return lends


def _lists(**lists: list[Code]) -> dict[str, Code]:
    return {name: py.list_of(items) for name, items in lists.items() if items}


def _scopes(scopes: Iterable[Scope]) -> list[Code]:
    return py.strings(f"{each.memory} {each.access}" for each in scopes)
