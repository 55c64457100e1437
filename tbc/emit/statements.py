"""The body of a function, skill or strategy, to Python statements."""

from collections.abc import Mapping
from typing import Final

import libcst as cst

from tbc.check import statements as s
from tbc.check.expressions import Expression, Local
from tbc.check.program import Agent, Function, Recovery, Signed, Skill, Strategy
from tbc.check.types import FLOAT, EnumType, ListOf, OptionalOf, Ref
from tbc.check.walk import statements_in
from tbc.emit import python as py
from tbc.emit.analysis import (
    can_fail,
    holds_list,
    is_inferable,
    is_path,
    item_of,
    live_locals,
)
from tbc.emit.expressions import Expressions
from tbc.emit.frame import Frame
from tbc.emit.locals import name_locals
from tbc.emit.python import Code, Line
from tbc.emit.scope import ModuleScope

_RT: Final = py.name("rt")
_FAMILIES: Final = {
    "business": "tb.BusinessError",
    "authority": "tb.AuthorityError",
    "provider": "tb.ProviderError",
    "handler": "tb.HandlerError",
}


class Body:
    def __init__(self, scope: ModuleScope, owner: Function | Skill | Strategy) -> None:
        self.statements = list(statements_in(owner.body))
        self._scope = scope
        self._owner = owner
        self._frame = Frame(scope, owner)
        self._code = Expressions(self._frame)
        self._recoveries = owner.on_failure if isinstance(owner, Skill) else ()

        fallbacks = [each.fallback for each in self._recoveries if each.fallback]
        calls = [
            each for each in self.statements if isinstance(each, s.Call | s.Parallel)
        ]
        for target in [each.target for each in calls] + [f.target for f in fallbacks]:
            self._frame.reserve(scope.name_of(target, self._frame.fixed))
        drawn = [given.value for each in fallbacks for given in each.arguments]
        self._live = live_locals(self.statements, drawn)
        self._sharing = name_locals(self._frame, self.statements, self._live)

    def lines(self) -> list[Line]:
        body = self._owner.body
        if body and isinstance(body[-1], s.Give) and body[-1].value is None:
            body = body[:-1]
        if self._recoveries:
            return self._recovering(body)
        lines = self._block(body)
        return [*self._freezing(), *lines]

    def _freezing(self) -> list[Line]:
        """Nothing checks a function's arguments, and a `list` never equals a tuple."""
        lines = []
        for each in self._owner.parameters:
            if self._frame.is_function and each in self._frame.to_freeze:
                flat = isinstance(each.type, ListOf) and not holds_list(each.type.item)
                name = self._frame.name_of(each)
                frozen = self._scope.call(
                    "tuple" if flat else "tb.frozen", py.name(name)
                )
                lines.append(py.assign(each.span.line, name, frozen))
        return lines

    def _recovering(self, body: s.Block) -> list[Line]:
        guarded = [not isinstance(each, s.Bind) for each in body]
        start = guarded.index(True) if any(guarded) else len(body)
        opening = self._block(body[:start])
        tried = py.block(self._owner.span.line, self._block(body[start:]))
        error, failure = self._frame.temporary("error"), self._frame.temporary(
            "failure"
        )
        handlers = [self._recovery(each, error, failure) for each in self._recoveries]
        return [*opening, cst.Try(tried, handlers)]

    def _recovery(self, node: Recovery, error: str, failure: str) -> cst.ExceptHandler:
        line, fallback = node.span.line, node.fallback
        caught = self._scope.call("tb.caught", _RT, py.name(error))
        is_passed = fallback and fallback.failure_parameters
        lines = [py.assign(line, failure if is_passed else None, caught)]
        if fallback is None:
            stop = cst.Raise(self._scope.call("tb.Stopped"), cst.From(py.name(error)))
            lines.append(py.simple(line, stop))
        else:
            given = self._code.arguments(fallback.target, fallback.arguments)
            for name in fallback.failure_parameters:
                parameter = self._scope.linker.inner_name(fallback.target, name)
                given[parameter] = py.name(failure)
            call = self._call(fallback.target, given)
            target, gives = self._scope.program[fallback.target], self._owner.gives
            if gives and isinstance(target, Signed) and target.gives != gives:
                widen = "tb.widen" if gives == FLOAT else "tb.widen_inside"
                call = self._scope.call(widen, call)
            last = cst.Return(call) if gives else cst.Expr(call)
            lines.append(py.simple(fallback.span.line, last))
        family = self._scope.ours(_FAMILIES[node.family])
        as_error = cst.AsName(py.identifier(error))
        return cst.ExceptHandler(py.block(line, lines), family, as_error)

    def _block(self, block: s.Block) -> list[Line]:
        return [line for statement in block for line in self._statement(statement)]

    def _statement(self, node: s.Statement) -> list[Line]:
        code, line = self._code, node.span.line
        match node:
            case s.Call():
                given = code.arguments(node.target, node.arguments)
                call = self._call(node.target, given, self._lent(node))
                return [self._into(line, node.into, call)]
            case s.Bind() if node.local in self._live:
                name = self._frame.name_of(node.local)
                annotate = self._sharing.get(node.local, not is_inferable(node.value))
                return self._bind(line, name, node.value, annotate)
            case s.Bind():
                return self._discard(line, node.local.name, node.value)
            case s.Give() if node.value and node.dropped:
                computed = self._discard(line, "result", node.value)
                return [*computed, py.simple(line, cst.Return())]
            case s.Give():
                value = code.stored(node.value) if node.value else None
                return [py.simple(line, cst.Return(value))]
            case s.Stop():
                return [py.simple(line, cst.Raise(self._scope.call("tb.Stopped")))]
            case s.If():
                return self._if(node)
            case s.Match():
                return [self._match(node)]
            case s.For():
                source = code.items(node.source)
                if not self._frame.is_function:
                    source = self._scope.call("tb.each", _RT, source)
                variable = py.name(self._frame.name_of(node.local))
                return [
                    cst.For(variable, source, py.block(line, self._block(node.body)))
                ]
            case s.While():
                return self._while(node)
            case s.Parallel():
                return [self._into(line, node.into, self._parallel(node))]
            case s.Show():
                shown = self._effect("tb.show", code.value(node.message))
                return [py.assign(line, None, shown)]
            case s.Ask():
                answer = self._effect("tb.ask", code.value(node.prompt))
                return [self._into(line, node.into, answer)]
            case s.Human():
                return self._human(node)

    def _bind(
        self, line: int, name: str, value: Expression, annotate: bool
    ) -> list[Line]:
        annotation = self._scope.annotation(value.type) if annotate else None
        return [py.assign(line, name, self._code.stored(value), annotation)]

    def _discard(self, line: int, name: str, value: Expression) -> list[Line]:
        """A value that nothing reads is computed only for the failure it may raise."""
        if not can_fail(value):
            return []
        unused = self._frame.temporary(f"_{name.strip('_') or 'unused'}")
        return self._bind(line, unused, value, not is_inferable(value))

    def _into(self, line: int, local: Local | None, value: Code) -> Line:
        name = self._frame.name_of(local) if local and local in self._live else None
        return py.assign(line, name, value)

    def _effect(self, helper: str, /, *arguments: Code, **keywords: Code) -> Code:
        return cst.Await(self._scope.call(helper, _RT, *arguments, **keywords))

    def _call(
        self,
        ref: Ref,
        given: Mapping[str, Code],
        lent: Mapping[str, Code] | None = None,
    ) -> Code:
        target = self._scope.refer(ref, self._frame.fixed)
        match self._scope.program[ref].kind:
            case "function":
                return py.call(target, keywords=given)
            case "agent":
                run = py.attribute(py.call(target, _RT, keywords=lent), "run")
                return cst.Await(py.call(run, keywords=given))
            case _:
                return cst.Await(py.call(target, _RT, keywords=given))

    def _lent(self, node: s.Call) -> dict[str, Code]:
        if not node.lent:
            return {}
        return self._code.arguments(capability_of(self._scope, node.target), node.lent)

    def _if(self, node: s.If) -> list[Line]:
        before: list[Line] = []
        branches = [self._branch(each, before) for each in node.branches]
        rest: cst.If | cst.Else | None = None
        if otherwise := self._block(node.otherwise):
            rest = cst.Else(py.block(node.otherwise[0].span.line, otherwise))
        for test, body in reversed(branches[1:]):
            rest = cst.If(test, body, rest)
        return [*before, cst.If(*branches[0], rest)]

    def _branch(
        self, node: s.Branch, before: list[Line]
    ) -> tuple[Code, cst.IndentedBlock]:
        line, local = node.span.line, node.present
        test = self._code.value(node.condition)
        opening: list[Line] = []
        if local is not None:
            optional = test
            if not is_path(node.condition):
                # Python warns of `1 is not None`, and mypy needs the type. The value
                # is computed in its own turn, since it may fail.
                name = self._frame.temporary(
                    "optional" if local in self._live else "_optional"
                )
                annotation = cst.Annotation(self._scope.annotation(node.condition.type))
                before.append(py.simple(line, cst.AnnAssign(py.name(name), annotation)))
                test, optional = py.walrus(name, test), py.name(name)
            if local in self._live:
                name = self._frame.name_of(local)
                if isinstance(item_of(node.condition.type), OptionalOf):
                    opening.append(
                        py.assign(line, name, py.attribute(optional, "value"))
                    )
                elif is_path(node.condition):
                    test = py.walrus(name, test)
                else:
                    opening.append(py.assign(line, name, optional))
            test = py.binary(test, "is not", py.constant(None))
        return test, py.block(line, [*opening, *self._block(node.body)])

    def _match(self, node: s.Match) -> Line:
        assert isinstance(node.subject.type, EnumType)
        enum = node.subject.type.ref
        subject = self._code.value(node.subject)
        patterns: list[cst.MatchPattern] = [
            cst.MatchValue(self._code.member(enum, case.member)) for case in node.cases
        ]
        cases = [
            cst.MatchCase(pattern, py.block(case.span.line, self._block(case.body)))
            for pattern, case in zip(patterns, node.cases, strict=True)
        ]
        return cst.Match(subject, cases, whitespace_after_colon=py.mark(node.span.line))

    def _while(self, node: s.While) -> list[Line]:
        line, loop = node.span.line, self._frame.temporary("loop")
        counter = self._scope.call(
            "tb.Loop", *([] if self._frame.is_function else [_RT])
        )
        count = py.assign(line, None, py.call(py.name(f"{loop}.count")))
        test = self._code.value(node.condition)
        body = py.block(line, [count, *self._block(node.body)])
        return [py.assign(line, loop, counter), cst.While(test, body)]

    def _parallel(self, node: s.Parallel) -> Code:
        target = self._scope.refer(node.target, self._frame.fixed)
        if node.kind == "agent":
            target = py.attribute(target, "run")
        given = self._code.arguments(node.target, node.arguments)
        branches = py.comprehension(
            py.call(self._scope.ours("tb.branch"), target, keywords=given),
            self._frame.name_of(node.local),
            self._code.items(node.source),
        )
        return self._effect(
            "tb.parallel",
            branches,
            max_concurrency=py.constant(node.max_concurrency),
            max_items=py.constant(node.max_items),
        )

    def _human(self, node: s.Human) -> list[Line]:
        line = node.span.line
        outcomes = {"rejected": node.on_rejected, "expired": node.on_expired}
        handled = {name: block for name, block in outcomes.items() if block is not None}
        role = self._code.value(node.gate.role) if node.gate.role else None
        options = gate_options(node.gate, role)
        if handled:
            options["handles"] = py.list_of(py.strings(handled))
        context = self._code.stored(node.context)
        decision = self._effect(f"tb.{node.kind}", context, **options)
        if not handled:
            return [self._into(line, node.into, decision)]
        name = self._frame.name_of(node.into)
        lines = [py.assign(line, name, decision)]
        for outcome, block in handled.items():
            test = py.binary(py.name(f"{name}.decision"), "==", py.constant(outcome))
            lines.append(cst.If(test, py.block(line, self._block(block))))
        return lines


def gate_options(gate: s.Gate, role: Code | None) -> dict[str, Code]:
    """The keywords that `tb.approve`, `tb.review` and `tb.Gate` share."""
    options = {"role": role} if role else {}
    if gate.timeout_ms is not None:
        options["timeout_ms"] = py.constant(gate.timeout_ms)
    if gate.distinct_from:
        options["distinct_from"] = py.constant(gate.distinct_from)
    return options


def capability_of(scope: ModuleScope, ref: Ref) -> Ref:
    """The only capability of an agent that is lent its caller's locals."""
    agent = scope.program[ref]
    assert isinstance(agent, Agent)
    return agent.uses[0].target
