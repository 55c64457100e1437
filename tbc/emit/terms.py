"""Pins, checks and gates, as small functions that the runtime calls before a call.

    def _pay_check(rt: tb.Caller, *, amount: Decimal) -> None: ...
    tb.Terms(check=_pay_check)

Each takes what it reads: an agent's parameters first, and the callee's by keyword.
"""

from collections.abc import Mapping, Sequence

import libcst as cst

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check import walk
from tbc.check.expressions import Expression, Local
from tbc.check.program import Agent, GateTerm, Pin, Signed, Terms
from tbc.emit import python as py
from tbc.emit.analysis import read_by
from tbc.emit.locals import LocalScope
from tbc.emit.names import snake_case
from tbc.emit.python import Code, Line
from tbc.emit.scope import ModuleScope
from tbc.emit.statements import Statements
from tbc.emit.steps import gate_options
from tbc.emit.totals import with_totals_named
from tbc.emit.types import fixed_value


class TermFunctions:
    """Those written in `owner`. `lines` gathers their definitions."""

    def __init__(self, scope: ModuleScope, owner: Signed) -> None:
        self.lines: list[Line] = []
        self._scope = scope
        self._owner = owner
        self._by_position = self._names_of(owner) if isinstance(owner, Agent) else {}
        self._by_keyword: dict[Local, str] = {}
        self._prefix = ""
        self._checks: Sequence[s.Check] = ()  # whose names the gates may read

    def terms(self, callee: Signed, terms: Terms) -> Code:
        self._turn_to(callee)
        options: dict[str, Code] = {}
        if terms.pins:
            options["pins"] = py.dict_of(
                (py.constant(".".join(pin.path)), self._pin(pin)) for pin in terms.pins
            )
        if terms.checks:
            options["check"] = self._running("check", terms.checks)
        if terms.gates:
            self._checks = terms.checks
            options["gates"] = py.list_of([self._gate(each) for each in terms.gates])
        values = walk.within(walk.expressions_in(terms))
        if any(isinstance(v, e.PastCalls) and v.entry.completed for v in values):
            options["reads_completed"] = py.constant(True)
        return self._scope.call("tb.Terms", **options)

    def answer_check(self, result: Local, checks: Sequence[s.Check]) -> Code:
        self._turn_to(self._owner)
        self._by_keyword = {result: "result"}
        return self._running("answer", checks)

    def _turn_to(self, callee: Signed) -> None:
        owners = dict.fromkeys([self._owner.ref, callee.ref])
        self._prefix = "".join(f"_{snake_case(ref.name)}" for ref in owners)
        self._by_keyword, self._checks = self._names_of(callee), ()

    def _pin(self, pin: Pin) -> Code:
        if isinstance(pin.value, e.RunLabel):
            return self._scope.call("tb.Label", py.constant(pin.value.name))
        return self._giving("_".join(pin.path), pin.value)

    def _gate(self, term: GateTerm) -> Code:
        def computed(name: str, value: Expression) -> Code:
            if isinstance(value, e.Literal | e.ConstantValue):
                return fixed_value(self._scope, value)
            return self._giving(name, value)

        options = {"when": self._giving("when", term.when)} if term.when else {}
        options |= gate_options(term.gate, computed)
        if term.context:
            options["context"] = self._giving("context", term.context)
        if term.editable:
            options["editable"] = py.list_of(py.strings(map(".".join, term.editable)))
        is_taken = "approval" in self._by_keyword.values()
        approval = {term.approval: "approval_" if is_taken else "approval"}
        outcomes = {"rejected": term.on_rejected, "expired": term.on_expired}
        for outcome, fail in outcomes.items():
            if fail:
                options[f"on_{outcome}"] = self._running(outcome, [fail], approval)
        return self._scope.call("tb.Gate", **options)

    def _giving(self, name: str, value: Expression) -> Code:
        return self._running(name, [s.Give(value.span, value)])

    def _running(
        self,
        name: str,
        body: Sequence[s.Check | s.Fail | s.Give],
        more: Mapping[Local, str] | None = None,
    ) -> Code:
        scope, first = self._scope, body[0]
        for check in reversed(self._checks):  # A gate works out afresh what one named.
            if check.present in read_by(v for x in body for v in walk.evaluated_by(x)):
                body = [check, *body]
        values = [value for each in body for value in walk.evaluated_by(each)]
        read = read_by(values)
        keywords = {**self._by_keyword, **(more or {})}
        by_keyword = {x: n for x, n in keywords.items() if x in read}
        by_position = {
            local: python
            for local, python in self._by_position.items()
            if local in read and local not in by_keyword
        }
        names = LocalScope(
            scope,
            {
                local.name: python
                for local, python in (by_position | by_keyword).items()
            },
            [x.target for x in walk.within(values) if isinstance(x, e.FunctionCall)],
        )
        for check in self._checks:
            if check.present and check.present.name in {x.name for x in by_keyword}:
                names.set_apart(check.present)  # It is called `approval`.
        parameters = cst.Parameters(
            [scope.caller(), *self._parameters(by_position)],
            kwonly_params=self._parameters(by_keyword),
        )
        gives = first.value.type if isinstance(first, s.Give) and first.value else None
        name = scope.globals.numbered(f"{self._prefix}_{name}")
        steps = [step for each in body for step in with_totals_named(each)]
        lines = Statements(names, steps).block(steps)
        self.lines.append(
            py.function_def(
                first.span.line, name, parameters, scope.annotation(gives), lines
            )
        )
        return py.name(name)

    def _parameters(self, names: Mapping[Local, str]) -> list[cst.Param]:
        annotation = self._scope.annotation
        return [py.parameter(name, annotation(x.type)) for x, name in names.items()]

    def _names_of(self, node: Signed) -> dict[Local, str]:
        names = self._scope.linker.inner_names(node.ref)
        return {each: names[each.name] for each in node.parameters}
