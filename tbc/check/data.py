"""Declarations that hold no code: constants, records, enums and memories."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check.constraints import broken_by, constrained_field
from tbc.check.graphs import cycles
from tbc.check.phrases import MOST_LISTED, trail
from tbc.check.report import Report
from tbc.check.scope import Scope, Shape, Slot
from tbc.check.types import UNKNOWN, EnumType, RecordType, Ref, Type
from tbc.check.values import Values
from tbc.diagnostics import Label, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_LITERALS = (
    nodes.TextLiteral,
    nodes.IntLiteral,
    nodes.FloatLiteral,
    nodes.BooleanLiteral,
)


def is_literal(node: nodes.Expression) -> bool:
    """A scalar, `date("…")` or `Enum.member`."""
    match node:
        case nodes.BuiltinCall(function=name, arguments=(nodes.TextLiteral(),)):
            return name.text == "date"
    return isinstance(node, (*_LITERALS, nodes.EnumMember))


def fixed_value(
    scope: Scope, node: nodes.Expression, type: Type, cause: Span | None
) -> e.Expression:
    """A value that is made before any run, and so has no way to fail in one."""
    value = Values(scope).expect(node, type, cause)
    if isinstance(value, e.Widen) and isinstance(value.value, e.Literal):
        scope.report.add(Code.OUT_OF_RANGE, node.span, "This is too large for a Float")
    return value


def enum(scope: Scope, ref: Ref, node: nodes.Enum) -> p.Enum:
    members: dict[str, Span] = {}
    for name in node.members:
        scope.report.is_first(members, name.text, name.span, f"`{name.text}`")
        scope.report.refer(name.span, name.span, "member", EnumType(ref))
    scope.definitions.members.setdefault(ref, members)
    return p.Enum(ref=ref, span=node.span, members=tuple(members))


def memory(_: Scope, ref: Ref, node: nodes.Memory) -> p.Memory:
    return p.Memory(ref=ref, span=node.span)


def constant(scope: Scope, ref: Ref, node: nodes.Define) -> p.Constant:
    type = scope.type(node.type)
    value: e.Expression = e.Invalid(UNKNOWN, node.value.span)
    if is_literal(node.value):
        value = fixed_value(scope, node.value, type, node.type.span)
    else:
        scope.report.add(
            Code.NOT_CONSTANT,
            node.value.span,
            'A constant is a literal, `date("…")` or an enum\'s member',
            hint="To compute a value, write a function.",
        )
    resolved = p.Constant(ref=ref, span=node.span, type=type, value=value)
    scope.definitions.constants.setdefault(ref, resolved)
    return resolved


def record(scope: Scope, ref: Ref, node: nodes.Record) -> p.Record:
    seen: dict[str, Span] = {}
    slots: dict[str, Slot] = {}
    fields, required = [], []
    for each in node.fields:
        name, field = each.name, _field(scope, each)
        scope.report.refer(name.span, name.span, "field", field.type)
        if scope.report.is_first(seen, name.text, name.span, f"`{name.text}`"):
            fields.append(field)
            slots[name.text] = Slot(field.type, name.span, field)
            if each.default is None:
                required.append(name.text)
        elif slots[name.text].type != field.type:
            slots[name.text] = Slot(UNKNOWN, seen[name.text])
    shape = Shape(ref.name, slots, tuple(required), is_record=True)
    scope.definitions.records.setdefault(ref, shape)
    return p.Record(ref=ref, span=node.span, fields=tuple(fields))


def _field(scope: Scope, node: nodes.Field) -> p.Field:
    field = constrained_field(scope.report, node, scope.type(node.type))
    match node.default:
        case None:
            return field
        case nodes.NoneLiteral() | nodes.ListLiteral(items=()):
            pass
        case other if not is_literal(other):
            scope.report.add(
                Code.NOT_CONSTANT,
                other.span,
                'A default is a literal, an enum\'s member, `date("…")`, '
                "`none(T)` or `[]`",
            )
            return field
    default = fixed_value(scope, node.default, field.type, node.type.span)
    if broken := broken_by(default, field):
        scope.report.add(Code.DEFAULT, default.span, f"This default breaks `{broken}`")
    return replace(field, default=default)


def refuse_endless_records(report: Report, records: Iterable[p.Record]) -> None:
    """A record may hold itself only through an Optional or a List, which can end."""
    graph = {
        record.ref: {
            field.type.ref: field
            for field in reversed(record.fields)
            if isinstance(field.type, RecordType)
        }
        for record in records
    }
    for cycle in cycles(graph):
        steps = [(start, graph[start][end]) for start, end in pairwise(cycle)]
        path = [f"{start.name}.{field.name}" for start, field in steps]
        (start, first), *others = steps[:MOST_LISTED]
        report.add(
            Code.ENDLESS_RECORD,
            first.span,
            f"No `{start.name}` can be built, as it holds itself: "
            + trail([*path, start.name]),
            *(Label(field.span, "part of the circle") for _, field in others),
            hint=f"Let it end: write `{first.name} is Optional of {first.type}`.",
        )
