"""What code means, as JSON and as a digest, by which a run or an audit sees a change.

Stored runs hold these digests, so the form below is a file format: it is spelled out by
hand rather than derived from the compiler's classes. What a program does not use adds
nothing to its form, so the language can grow without changing a digest. It leaves out
comments, layout, descriptions, responsibilities, the names of locals, the order of
whatever is matched by name, and conversions that the checker inferred.
"""

import datetime
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import takewhile
from typing import assert_never

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check import types as t


def digest(form: object) -> str:
    text = json.dumps(form, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Meaning:
    """`needs` is every other declaration that it mentions outside `callable_by`."""

    def __init__(self, node: p.Declaration, limits: Mapping[str, int]) -> None:
        form = Form()
        parts = form.declaration(node)
        self.digest = digest(
            [*parts, dict(limits)] if isinstance(node, p.Signed) else parts
        )
        others = form.mentioned - {node.ref}
        self.needs = sorted(str(ref) for ref in others if ref.module)


class Form:
    """Spells nodes out. `local`, `ref` and `message` are there to be overridden."""

    def __init__(self) -> None:
        self.mentioned: set[t.Ref] = set()
        self._numbers: dict[e.Local, int] = {}

    def local(self, local: e.Local | None) -> object:
        """A parameter's name, which callers see, or else a number."""
        if local is None:
            return None
        if local.is_parameter:
            return local.name
        return self._numbers.setdefault(local, len(self._numbers))

    def ref(self, ref: t.Ref) -> str:
        self.mentioned.add(ref)
        return str(ref)

    def message(self, text: e.Expression) -> object:
        """That of a `fail` or a `check`."""
        return self.value(text)

    def declaration(self, node: p.Declaration) -> list[object]:
        form = [node.kind, *self._own_parts(node)]
        if isinstance(node, p.Signed):
            parameters = {each.name: self._parameter(each) for each in node.takes}
            form += [parameters, self.type(node.gives)]
        return form

    def _own_parts(self, node: p.Declaration) -> list[object]:
        match node:
            case p.Constant():
                return [self.type(node.type), self.value(node.value)]
            case p.Record():
                return [{each.name: self.field(each) for each in node.fields}]
            case p.Enum():
                return [sorted(node.members), *_used(json=dict(node.json_names))]
            case p.Union():
                members = [[self.type(each.type), each.tag] for each in node.members]
                return [node.key, sorted(members, key=str)]
            case p.Memory():
                return []
            case p.Function():
                return [self.block(node.body)]
            case p.Tool():
                grants = [sorted(node.requires), sorted(node.secrets)]
                more = _used(read_only=node.read_only, callers=_callers(node))
                return [
                    *grants,
                    self._scopes(node.memory),
                    self.terms(node.terms),
                    *more,
                ]
            case p.Skill():
                return self._skill(node)
            case p.Strategy():
                return [*self._authority(node), self.block(node.body)]
            case p.Agent():
                uses = sorted(node.uses, key=lambda use: use.target)
                terms = {str(u.target): self.terms(u.terms) for u in uses if u.terms}
                more = _used(terms=terms, checks=self.block(node.checks))
                return [*self._authority(node), _callers(node), *more]
            case p.Trigger():
                return self._trigger(node)
            case _:
                assert_never(node)

    def _skill(self, node: p.Skill) -> list[object]:
        body = self.block(node.body)
        recoveries = {r.family: self._fallback(r.fallback) for r in node.on_failure}
        binds = len([*takewhile(lambda each: isinstance(each, s.Bind), node.body)])
        more = _used(
            terms=self.terms(node.terms),
            callers=_callers(node),
            opening=recoveries and node.opening != binds and [node.opening],
        )
        return [*self._authority(node), body, recoveries, *more]

    def _trigger(self, node: p.Trigger) -> list[object]:
        on = node.on
        when = [on.text] if isinstance(on, p.Schedule) else [on.method, on.path]
        given = {
            each.name: (
                ["payload", *each.path]
                if isinstance(each, p.Payload)
                else self.value(each.value)
            )
            for each in node.arguments
        }
        return [
            when,
            self.ref(node.runs),
            given,
            [node.max_runs_per_day, node.timeout_ms],
        ]

    def field(self, node: p.Field) -> list[object]:
        rules = [node.format, node.length, _scalar(node.min), _scalar(node.max)]
        more = _used(
            places=node.places is not None and [node.places],
            pattern=node.pattern is not None and [node.pattern],
            hidden=node.hidden,
        )
        return [self.type(node.type), *rules, self.value(node.default), *more]

    def _parameter(self, node: p.Field) -> object:
        type, *rules = form = self.field(node)
        return type if all(rule is None for rule in rules) else form

    def _authority(self, node: p.Skill | p.Strategy | p.Agent) -> list[object]:
        uses = sorted(self.ref(each.target) for each in node.uses)
        return [uses, self._scopes(node.memory)]

    def _scopes(self, scopes: Iterable[p.MemoryAccess]) -> object:
        return sorted(f"{self.ref(each.memory)} {each.access}" for each in scopes)

    def _fallback(self, node: p.Fallback | None) -> object:
        if node is None:
            return "stop"
        given = self.arguments(node.arguments)
        return [self.ref(node.target), given, sorted(node.failure_parameters)]

    def terms(self, terms: p.Terms) -> object:
        by_path = sorted(terms.pins, key=lambda pin: pin.path)
        pins = {".".join(pin.path): self.value(pin.value) for pin in by_path}
        checks = self.block(terms.checks)
        gates = [self.gate_term(each) for each in terms.gates]
        if pins or checks or len(gates) > 1:
            return {"pins": pins, "checks": checks, "gates": gates}
        return gates[0] if gates else None

    def gate_term(self, term: p.GateTerm) -> list[object]:
        more = _used(
            when=term.when and [self.value(term.when)],
            context=term.context and [self.value(term.context)],
            editable=sorted(term.editable),
            rejected=term.on_rejected and self.statement(term.on_rejected),
            expired=term.on_expired and self.statement(term.on_expired),
        )
        return [*self.gate(term.gate), *more]

    def gate(self, gate: s.Gate) -> list[object]:
        more = _used(
            person=gate.person and [self.value(gate.person)],
            approvers=gate.approvers > 1 and gate.approvers,
        )
        return [self.value(gate.role), gate.timeout_ms, gate.distinct_from, *more]

    def block(self, block: Sequence[s.Statement] | None) -> object:
        return None if block is None else [self.statement(each) for each in block]

    def statement(self, node: s.Statement) -> object:
        value, local, block = self.value, self.local, self.block
        match node:
            case s.Call():
                given = [self.arguments(node.arguments), self.arguments(node.lent)]
                call = ["call", self.ref(node.target), *given, local(node.into)]
                if undo := node.undo:
                    call += [self.ref(undo.target), self.arguments(undo.arguments)]
                return call
            case s.Bind():
                of = self.type(node.local.type)
                return ["bind", local(node.local), of, value(node.value)]
            case s.Give():
                return ["give", value(node.value)]
            case s.Stop():
                return ["stop"]
            case s.Fail():
                return ["fail", self.message(node.message)]
            case s.Check():
                test = [value(node.condition), local(node.present)]
                return ["check", *test, self.message(node.message)]
            case s.If():
                branches = [
                    [value(each.condition), local(each.present), block(each.body)]
                    for each in node.branches
                ]
                return ["if", branches, block(node.otherwise)]
            case s.Match() | s.MatchUnion():
                return self._match(node)
            case s.For():
                return ["for", local(node.local), value(node.source), block(node.body)]
            case s.While():
                return ["while", value(node.condition), block(node.body)]
            case s.Parallel():
                each = [local(node.local), value(node.source)]
                call = [self.ref(node.target), self.arguments(node.arguments)]
                bounds = [node.max_concurrency, node.max_items]
                return ["parallel", each, call, bounds, local(node.into)]
            case s.Show():
                return ["show", value(node.message)]
            case s.Ask():
                asked = ["ask", value(node.prompt), local(node.into)]
                return asked + _used(
                    gives=node.into.type is not t.TEXT and self.type(node.into.type),
                    role=node.role and [value(node.role)],
                    person=node.person and [value(node.person)],
                )
            case s.Human():
                asked = [value(node.context), self.gate(node.gate), local(node.into)]
                return [
                    node.kind,
                    asked,
                    block(node.on_rejected),
                    block(node.on_expired),
                ]
            case _:
                assert_never(node)

    def _match(self, node: s.Match | s.MatchUnion) -> object:
        subject = [self.type(node.subject.type), self.value(node.subject)]
        cases: dict[str, object] = {}
        written: list[s.Case | s.UnionCase] = [*node.cases]
        for case in sorted(written, key=lambda case: str(case.member)):
            if isinstance(case, s.Case):
                cases[case.member] = self.block(case.body)
            else:
                member = str(self.type(case.member))
                cases[member] = [self.local(case.local), self.block(case.body)]
        return ["match", *subject, cases, *_used(otherwise=self.block(node.otherwise))]

    def value(self, node: e.Expression | None) -> object:
        value = self.value
        match node:
            case None:
                return None
            case e.LocalValue():
                return ["local", self.local(node.local)]
            case e.Literal():
                return _scalar(node.value)
            case e.FieldAccess():
                return ["field", value(node.value), node.field]
            case e.Binary():
                return [node.operator, value(node.left), value(node.right)]
            case e.Unary():
                return [node.operator, value(node.operand)]
            case e.BuiltIn():
                return [node.name, *map(value, node.arguments)]
            case e.Widen() | e.Include():
                return value(node.value)
            case e.Interpolation():
                parts = [x if isinstance(x, str) else value(x) for x in node.parts]
                return ["interpolate", *parts]
            case e.ConstantValue():
                return ["constant", self.ref(node.ref)]
            case e.EnumMember():
                return ["member", self.ref(node.enum), node.member]
            case e.Absent():
                return ["none", self.type(node.type)]
            case e.NewRecord():
                return ["record", self.type(node.type), self.arguments(node.fields)]
            case e.Copy():
                return ["copy", value(node.value), self.arguments(node.fields)]
            case e.ListLiteral():
                return ["list", *map(value, node.items)]
            case e.MapLiteral():
                return ["map", *map(self._pair, node.pairs)]
            case e.Comprehension():
                return ["each", *self._loops(node.loops), value(node.element)]
            case e.MapComprehension():
                return ["each pair", *self._loops(node.loops), self._pair(node.pair)]
            case e.Index():
                return ["index", value(node.value), value(node.index)]
            case e.Conditional():
                return ["if", *map(value, (node.condition, node.then, node.otherwise))]
            case e.IsMember():
                return ["is", value(node.value), self.type(node.member)]
            case e.FunctionCall():
                return ["call", self.ref(node.target), self.arguments(node.arguments)]
            case e.RunLabel():
                return ["label", node.name]
            case e.Initiator():
                return ["initiator"]
            case e.Now():
                return ["now"]
            case e.PastCalls():
                return self.type(node.entry)
            case e.Invalid():
                raise AssertionError(f"{node} was not resolved")
            case _:
                assert_never(node)

    def _pair(self, pair: e.Pair) -> object:
        return [self.value(pair.key), self.value(pair.value)]

    def _loops(self, loops: Iterable[e.Loop]) -> list[object]:
        form: list[object] = []
        for loop in loops:
            form.append([self.local(loop.local), self.value(loop.source)])
            form.append(self.value(loop.condition))
        return form

    def arguments(self, given: Iterable[e.Argument]) -> object:
        by_name = sorted(given, key=lambda each: each.name)
        return {each.name: self.value(each.value) for each in by_name}

    def type(self, of: t.Type | None) -> object:
        match of:
            case None:
                return None
            case t.Scalar():
                return str(of)
            case t.ListOf():
                return ["List", self.type(of.item)]
            case t.OptionalOf():
                return ["Optional", self.type(of.item)]
            case t.MapOf():
                return ["Map", self.type(of.item)]
            case t.RecordType() | t.EnumType() | t.UnionType():
                return self.ref(of.ref)
            case t.CallEntry():
                return ["completed" if of.completed else "calls", self.ref(of.ref)]
            case t.Unknown():
                raise AssertionError("a type was not resolved")
            case _:
                assert_never(of)


def _scalar(value: e.ScalarValue | None) -> object:
    match value:
        case None | str() | int() | float():
            return value
        case Decimal():
            return ["digits", str(value)]
        case datetime.datetime():
            return ["instant", value.isoformat()]
        case datetime.date():
            return ["day", value.isoformat()]
        case datetime.timedelta():
            return ["lasting", value.days, value.seconds, value.microseconds]
        case _:
            assert_never(value)


def _callers(node: p.Tool | p.Skill | p.Agent) -> list[str]:
    return sorted(f"{each.kind} {each.ref}" for each in node.callable_by)


def _used(**parts: object) -> list[object]:
    """A last item for a form with the parts that are true, or none if none is."""
    used = {name: part for name, part in parts.items() if part}
    return [used] if used else []
