"""Resolved statements to Python statements. `steps` has those that wait."""

from collections.abc import Iterable, Sequence
from typing import assert_never

import libcst as cst

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.expressions import Expression, Local
from tbc.check.types import EnumType, ListOf, MapOf, OptionalOf
from tbc.check.walk import statements_in
from tbc.emit import python as py
from tbc.emit import steps
from tbc.emit.analysis import (
    can_fail,
    given_at_once,
    holds_collection,
    live_locals,
)
from tbc.emit.expressions import Expressions
from tbc.emit.inference import is_inferable
from tbc.emit.locals import LocalScope
from tbc.emit.members import admits_others, member_guard, member_pattern
from tbc.emit.python import RT, Code, Line


class Statements:
    """Those of one Python function. `afterwards` is what else it computes."""

    def __init__(
        self,
        names: LocalScope,
        body: Sequence[s.Statement],
        afterwards: Iterable[Expression] = (),
        *,
        is_pure: bool = False,
        may_hold_lists: bool = False,
    ) -> None:
        self.code = Expressions(names)
        self._names = names
        self._scope = names.module
        self._is_pure = is_pure
        self._may_hold_lists = may_hold_lists
        every = list(statements_in(body))
        self._returned = given_at_once(every)
        self._live = live_locals(every, afterwards) - self._returned
        self._sharing = names.name_all(every, self._live)
        has_undo = any(isinstance(each, s.Call) and each.undo for each in every)
        self.undos = names.temporary("undo") if has_undo else None

    def block(self, block: Iterable[s.Statement]) -> list[Line]:
        return [line for statement in block for line in self._statement(statement)]

    def _statement(self, node: s.Statement) -> list[Line]:
        code, line = self.code, node.span.line
        match node:
            case s.Call():
                return self._call(node)
            case s.Bind():
                if node.local not in self._live:
                    return self._discard(line, node.local.name, node.value)
                name = self._names.name_of(node.local)
                return [
                    self._bind(line, name, node.value, self._sharing.get(node.local))
                ]
            case s.Give():
                return self._give(node)
            case s.Stop():
                return [py.simple(line, cst.Raise(self._scope.call("tb.Stopped")))]
            case s.Fail():
                return [self._failure(line, node.message)]
            case s.Check():
                return self._check(node)
            case s.If():
                return self._if(node)
            case s.Match():
                return [self._match(node, self._enum_cases(node))]
            case s.MatchUnion():
                return [self._match(node, self._union_cases(node))]
            case s.For():
                return [self._for(node)]
            case s.While():
                return self._while(node)
            case s.Parallel():
                return [self._into(line, node.into, steps.parallel(code, node))]
            case s.Show():
                return [py.assign(line, None, steps.show(code, node))]
            case s.Ask():
                return [self._into(line, node.into, steps.ask(code, node))]
            case s.Human():
                return self._human(node)
            case _:
                assert_never(node)

    def _call(self, node: s.Call) -> list[Line]:
        line, call = node.span.line, steps.call(self.code, node)
        if node.into in self._returned:
            return [py.simple(line, cst.Return(call))]
        lines = [self._into(line, node.into, call)]
        if undo := node.undo:
            given = self.code.arguments(undo.target, undo.arguments)
            owe, tool = py.name(f"{self.undos}.owe"), self._names.refer(undo.target)
            owed = py.call(owe, tool, keywords=given)
            lines.append(py.assign(undo.span.line, None, owed))
        return lines

    def _give(self, node: s.Give) -> list[Line]:
        line, value = node.span.line, node.value
        if value is None or node.dropped:
            computed = self._discard(line, "result", value) if value else []
            return [*computed, py.simple(line, cst.Return())]
        if isinstance(value, e.LocalValue) and value.local in self._returned:
            return []
        return [py.simple(line, cst.Return(self._frozen(value)))]

    def _frozen(self, node: Expression) -> Code:
        """A function gives tuples, also where Python has passed it lists."""
        value, program, of = self.code.stored(node), self._scope.program, node.type
        if not (self._may_hold_lists and holds_collection(program, of)):
            return value
        if isinstance(node, e.FieldAccess | e.ConstantValue | e.Absent):
            return value
        if not isinstance(of, ListOf | MapOf) or holds_collection(program, of.item):
            return self._scope.call("tb.frozen", value)
        is_chosen = isinstance(node, e.BuiltIn) and node.name == "or_else"
        if is_chosen or isinstance(node, e.LocalValue | e.Conditional | e.Include):
            freeze = "tuple" if isinstance(of, ListOf) else "tb.frozen"
            return self._scope.call(freeze, value)
        return value

    def _bind(
        self, line: int, name: str, value: Expression, is_first: bool | None = None
    ) -> Line:
        """`is_first` is for a variable that locals of several blocks share."""
        # mypy would narrow a variable of several possible types to that of its value.
        if is_first is False or not isinstance(value.type, ListOf | MapOf):
            code, annotate = self.code.typed(value), is_first
        else:
            code, annotate = self.code.stored(value), is_first or not is_inferable(
                value
            )
        annotation = self._scope.annotation(value.type) if annotate else None
        return py.assign(line, name, code, annotation)

    def _discard(self, line: int, name: str, value: Expression) -> list[Line]:
        """A value that nothing reads is computed only for the failure it may raise."""
        if not can_fail(value):
            return []
        unused = self._names.temporary(f"_{name.strip('_') or 'unused'}")
        return [self._bind(line, unused, value)]

    def _into(self, line: int, local: Local | None, value: Code) -> Line:
        name = self._names.name_of(local) if local and local in self._live else None
        return py.assign(line, name, value)

    def _failure(self, line: int, message: Expression) -> Line:
        error = self._scope.call("tb.BusinessError", self.code.message(message))
        return py.simple(line, cst.Raise(error))

    def _check(self, node: s.Check) -> list[Line]:
        line = node.span.line
        refusal = py.block(line, [self._failure(line, node.message)])
        if node.present is None:
            return [cst.If(self.code.negated(node.condition), refusal)]
        optional, opening = self._opened(line, node.condition, node.present)
        is_absent = py.binary(optional, "is", py.constant(None))
        return [cst.If(is_absent, refusal), *opening]

    def _if(self, node: s.If) -> list[Line]:
        branches = []
        for each in node.branches:
            line, opening = each.span.line, list[Line]()
            if each.present is None:
                test = self.code.value(each.condition)
            else:
                optional, opening = self._opened(line, each.condition, each.present)
                test = py.binary(optional, "is not", py.constant(None))
            branches.append((test, py.block(line, [*opening, *self.block(each.body)])))
        rest: cst.If | cst.Else | None = None
        if otherwise := self.block(node.otherwise):
            rest = cst.Else(py.block(node.otherwise[0].span.line, otherwise))
        for test, body in reversed(branches[1:]):
            rest = cst.If(test, body, rest)
        return [cst.If(*branches[0], rest)]

    def _opened(
        self, line: int, node: Expression, local: Local
    ) -> tuple[Code, list[Line]]:
        """For `present node as local`: the Optional, and what follows its test."""
        optional = self.code.typed(node)
        if local not in self._live:
            return optional, []
        if not isinstance(local.type, OptionalOf):
            return py.walrus(self._names.name_of(local), optional), []
        name = self._names.temporary("optional")
        opening = self._into(line, local, py.name(f"{name}.value"))
        return py.walrus(name, optional), [opening]

    def _match(self, node: s.Match | s.MatchUnion, cases: list[cst.MatchCase]) -> Line:
        if node.otherwise:
            body = py.block(node.otherwise[0].span.line, self.block(node.otherwise))
            cases.append(py.case(cst.MatchAs(), body))
        subject = self.code.value(node.subject)
        return cst.Match(subject, cases, whitespace_after_colon=py.mark(node.span.line))

    def _enum_cases(self, node: s.Match) -> list[cst.MatchCase]:
        assert isinstance(node.subject.type, EnumType)
        return [
            py.case(
                cst.MatchValue(self._scope.member(node.subject.type.ref, case.member)),
                py.block(case.span.line, self.block(case.body)),
            )
            for case in node.cases
        ]

    def _union_cases(self, node: s.MatchUnion) -> list[cst.MatchCase]:
        cases, taken = [], [case.member for case in node.cases]
        for case in sorted(node.cases, key=lambda case: admits_others(case.member)):
            local = case.local if case.local in self._live else None
            names = self._names
            name = names.name_of(local) if local else names.temporary("_member")
            guard = member_guard(
                self._scope, py.name(name), node.subject.type, case.member, taken
            )
            pattern = member_pattern(self._scope, case.member)
            if local or guard:
                pattern = cst.MatchAs(pattern, py.identifier(name))
            body = py.block(case.span.line, self.block(case.body))
            cases.append(py.case(pattern, body, guard))
        return cases

    def _for(self, node: s.For) -> Line:
        if self._is_pure:
            source = self.code.counted(node.source)
        else:
            source = self._scope.call("tb.each", RT, self.code.items(node.source))
        body = py.block(node.span.line, self.block(node.body))
        return cst.For(self._names.read(node.local), source, body)

    def _while(self, node: s.While) -> list[Line]:
        line, call = node.span.line, self._scope.call
        if self._is_pure:
            leave = py.block(line, [py.simple(line, cst.Break())])
            test = cst.If(self.code.negated(node.condition), leave)
            body = py.block(line, [test, *self.block(node.body)])
            unused = py.name(self._names.temporary("_pass"))
            return [cst.For(unused, call("tb.passes"), body)]
        loop = self._names.temporary("loop")
        count = py.assign(line, None, py.call(py.name(f"{loop}.count")))
        body = py.block(line, [count, *self.block(node.body)])
        repeated = cst.While(self.code.value(node.condition), body)
        return [py.assign(line, loop, call("tb.Loop", RT)), repeated]

    def _human(self, node: s.Human) -> list[Line]:
        line = node.span.line
        outcomes = {"rejected": node.on_rejected, "expired": node.on_expired}
        handled = {name: block for name, block in outcomes.items() if block is not None}
        decision = steps.human(self.code, node, handled)
        if not handled:
            return [self._into(line, node.into, decision)]
        name = self._names.name_of(node.into)
        lines = [py.assign(line, name, decision)]
        for outcome, block in handled.items():
            test = py.binary(py.name(f"{name}.decision"), "==", py.constant(outcome))
            lines.append(cst.If(test, py.block(line, self.block(block))))
        return lines
