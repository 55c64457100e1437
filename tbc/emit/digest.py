"""A digest of what a declaration means, by which a paused run detects changed code.

Stored runs hold these digests, so the form below is a file format: it is spelled out by
hand rather than derived from the compiler's classes, and must not change. It leaves out
comments, layout, descriptions, responsibilities, the names of locals, the order of
whatever is matched by name, and conversions that the checker inferred.
"""

import datetime
import hashlib
import json
from collections.abc import Iterable, Mapping

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check import types as t


class Meaning:
    """`needs` is every other declaration that it mentions outside `callable_by`."""

    def __init__(self, node: p.Declaration, limits: Mapping[str, int]) -> None:
        self._mentioned: set[t.Ref] = set()
        self._locals: dict[e.Local, int] = {}
        form = [node.kind, *self._declaration(node)]
        if isinstance(node, p.Signed):
            parameters = {each.name: self._type(each.type) for each in node.parameters}
            form += [parameters, self._type(node.gives), dict(limits)]
        text = json.dumps(form, sort_keys=True, separators=(",", ":"))
        self.digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        others = self._mentioned - {node.ref}
        self.needs = sorted(str(ref) for ref in others if ref.module)

    def _declaration(self, node: p.Declaration) -> list[object]:
        match node:
            case p.Constant():
                return [self._type(node.type), self._value(node.value)]
            case p.Record():
                return [{each.name: self._field(each) for each in node.fields}]
            case p.Enum():
                return [sorted(node.members)]
            case p.Memory():
                return []
            case p.Function():
                return [self._block(node.body)]
            case p.Tool():
                gate = self._gate(node.approval) if node.approval else None
                scopes = self._scopes(node.memory)
                return [sorted(node.requires), sorted(node.secrets), scopes, gate]
            case p.Skill():
                body = self._block(node.body)
                recoveries = {
                    r.family: self._fallback(r.fallback) for r in node.on_failure
                }
                return [*self._authority(node), body, recoveries]
            case p.Strategy():
                return [*self._authority(node), self._block(node.body)]
            case p.Agent():
                callers = sorted(f"{each.kind} {each.ref}" for each in node.callable_by)
                return [*self._authority(node), callers]
            case p.Trigger():
                on = node.on
                when = [on.text] if isinstance(on, p.Schedule) else [on.method, on.path]
                given = {
                    each.name: (
                        ["payload", *each.path]
                        if isinstance(each, p.Payload)
                        else self._value(each.value)
                    )
                    for each in node.arguments
                }
                limits = [node.max_runs_per_day, node.timeout_ms]
                return [when, self._ref(node.runs), given, limits]

    def _field(self, node: p.Field) -> object:
        rules = [node.format, node.length, node.min, node.max]
        return [self._type(node.type), *rules, self._value(node.default)]

    def _authority(self, node: p.Skill | p.Strategy | p.Agent) -> list[object]:
        uses = sorted(self._ref(each.target) for each in node.uses)
        return [uses, self._scopes(node.memory)]

    def _scopes(self, scopes: Iterable[p.Scope]) -> object:
        return sorted(f"{self._ref(each.memory)} {each.access}" for each in scopes)

    def _fallback(self, node: p.Fallback | None) -> object:
        if node is None:
            return "stop"
        given = self._arguments(node.arguments)
        return [self._ref(node.target), given, sorted(node.failure_parameters)]

    def _gate(self, gate: s.Gate) -> object:
        return [self._value(gate.role), gate.timeout_ms, gate.distinct_from]

    def _block(self, block: s.Block | None) -> object:
        return None if block is None else [self._statement(each) for each in block]

    def _statement(self, node: s.Statement) -> object:
        value, local, block = self._value, self._local, self._block
        match node:
            case s.Call():
                given = [self._arguments(node.arguments), self._arguments(node.lent)]
                return ["call", self._ref(node.target), *given, local(node.into)]
            case s.Bind():
                of = self._type(node.local.type)
                return ["bind", local(node.local), of, value(node.value)]
            case s.Give():
                return ["give", value(node.value)]
            case s.Stop():
                return ["stop"]
            case s.If():
                branches = [
                    [value(each.condition), local(each.present), block(each.body)]
                    for each in node.branches
                ]
                return ["if", branches, block(node.otherwise)]
            case s.Match():
                cases = sorted(node.cases, key=lambda case: case.member)
                subject = [self._type(node.subject.type), value(node.subject)]
                return ["match", *subject, {c.member: block(c.body) for c in cases}]
            case s.For():
                return ["for", local(node.local), value(node.source), block(node.body)]
            case s.While():
                return ["while", value(node.condition), block(node.body)]
            case s.Parallel():
                each = [local(node.local), value(node.source)]
                call = [self._ref(node.target), self._arguments(node.arguments)]
                bounds = [node.max_concurrency, node.max_items]
                return ["parallel", each, call, bounds, local(node.into)]
            case s.Show():
                return ["show", value(node.message)]
            case s.Ask():
                return ["ask", value(node.prompt), local(node.into)]
            case s.Human():
                asked = [value(node.context), self._gate(node.gate), local(node.into)]
                return [
                    node.kind,
                    asked,
                    block(node.on_rejected),
                    block(node.on_expired),
                ]

    def _value(self, node: e.Expression | None) -> object:
        value = self._value
        match node:
            case None:
                return None
            case e.LocalValue():
                return ["local", self._local(node.local)]
            case e.Literal(value=datetime.date() as day):
                return ["day", day.isoformat()]
            case e.Literal():
                return node.value
            case e.FieldAccess():
                return ["field", value(node.value), node.field]
            case e.Binary():
                return [node.operator, value(node.left), value(node.right)]
            case e.Unary():
                return [node.operator, value(node.operand)]
            case e.BuiltIn():
                return [node.name, *map(value, node.arguments)]
            case e.Widen():
                return value(node.value)
            case e.Interpolation():
                parts = [x if isinstance(x, str) else value(x) for x in node.parts]
                return ["interpolate", *parts]
            case e.ConstantValue():
                return ["constant", self._ref(node.ref)]
            case e.EnumMember():
                return ["member", self._ref(node.enum), node.member]
            case e.Absent():
                return ["none", self._type(node.type)]
            case e.NewRecord():
                return ["record", self._type(node.type), self._arguments(node.fields)]
            case e.Copy():
                return ["copy", value(node.value), self._arguments(node.fields)]
            case e.ListLiteral():
                return ["list", *map(value, node.items)]
            case e.Comprehension():
                each = [self._local(node.local), value(node.source)]
                return ["each", each, value(node.condition), value(node.element)]
        raise AssertionError(f"{node} was not resolved")

    def _arguments(self, given: Iterable[e.Argument]) -> object:
        by_name = sorted(given, key=lambda each: each.name)
        return {each.name: self._value(each.value) for each in by_name}

    def _local(self, local: e.Local | None) -> object:
        """A parameter's name, which callers see, or else a number."""
        if local is None:
            return None
        if local.is_parameter:
            return local.name
        return self._locals.setdefault(local, len(self._locals))

    def _type(self, of: t.Type | None) -> object:
        match of:
            case None:
                return None
            case t.Scalar():
                return of.value
            case t.ListOf():
                return ["List", self._type(of.item)]
            case t.OptionalOf():
                return ["Optional", self._type(of.item)]
            case t.RecordType() | t.EnumType():
                return self._ref(of.ref)
        raise AssertionError(f"the type {of} was not resolved")

    def _ref(self, ref: t.Ref) -> str:
        self._mentioned.add(ref)
        return str(ref)
