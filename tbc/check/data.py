"""Declarations that hold no code: constants, records, enums and memories."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check.constraints import broken_by, constrained_field
from tbc.check.definitions import Notation, Shape, Slot
from tbc.check.graphs import cycles
from tbc.check.literals import is_literal, text_of
from tbc.check.phrases import MOST_LISTED, trail
from tbc.check.report import Report
from tbc.check.scope import Scope
from tbc.check.types import (
    NUMBERS,
    TEXT,
    UNKNOWN,
    EnumType,
    RecordType,
    Ref,
    Type,
    UnionType,
)
from tbc.check.values import Values
from tbc.check.walk import within
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

_LITERALS = (
    'a literal such as `3`, `date("…")` or `Tier.gold`, or a List or Map of them'
)


def fixed_value(
    scope: Scope, node: nodes.Expression, type: Type, cause: Span | None
) -> e.Expression:
    """A value that is made before any run, and so has no way to fail in one."""
    value = Values(scope).expect(node, type, cause)
    for part in within([value]):
        is_unconverted = isinstance(part, e.Widen) and isinstance(part.value, e.Literal)
        if is_unconverted and part.type in NUMBERS:
            message = f"This is too large for a {part.type}"
            scope.report.add(Code.OUT_OF_RANGE, part.span, message)
    return value


def fixed_text(scope: Scope, node: nodes.Expression) -> str | None:
    """Text that is known when compiling: a literal, a constant, or `f"…"` of those."""
    match node:
        case nodes.Interpolation():
            parts = [
                x if isinstance(x, str) else fixed_text(scope, x) for x in node.parts
            ]
            return None if None in parts else "".join(filter(None, parts))
        case nodes.TextLiteral() | nodes.Constant():
            value = Values(scope).expect(node, TEXT)
        case nodes.BuiltinCall(
            function=nodes.Name(text="text"), arguments=(nodes.Constant(),)
        ):
            value = Values(scope).infer(node)
            value = value.arguments[0] if isinstance(value, e.BuiltIn) else value
        case _:
            message = 'This must be text, a Text constant, or an `f"…"` of constants'
            hint = "An agent's parameters reach its model as data, beside these orders."
            scope.report.add(Code.NOT_CONSTANT, node.span, message, hint=hint)
            return None
    if isinstance(value, e.ConstantValue):
        value = scope.definitions.constants[value.ref].value
    if isinstance(value, e.Widen):
        message = "The text of Json is not known when compiling"
        scope.report.add(Code.NOT_CONSTANT, node.span, message)
    if isinstance(value, e.EnumMember):
        return value.member
    return text_of(value.value) if isinstance(value, e.Literal) else None


def enum(scope: Scope, ref: Ref, node: nodes.Enum) -> p.Enum:
    report, members, forms = scope.report, dict[str, Span](), dict[str, Span]()
    for each in node.members:
        name = each.name
        report.refer(name.span, name.span, "member", EnumType(ref))
        if report.is_first(members, name.text, name.span, f"`{name.text}`"):
            form = each.json_name.value if each.json_name else name.text
            report.is_first(forms, form, each.span, f'The JSON form "{form}"')
    scope.definitions.members.setdefault(ref, members)
    json_names = {m.name.text: m.json_name.value for m in node.members if m.json_name}
    return p.Enum(
        ref=ref, span=node.span, members=tuple(members), json_names=json_names
    )


def memory(_: Scope, ref: Ref, node: nodes.Memory) -> p.Memory:
    return p.Memory(ref=ref, span=node.span)


def constant(scope: Scope, ref: Ref, node: nodes.Define) -> p.Constant:
    type = scope.type(node.type)
    value: e.Expression = e.Invalid(UNKNOWN, node.value.span)
    if is_literal(node.value):
        value = fixed_value(scope, node.value, type, node.type.span)
    else:
        message = f"A constant is {_LITERALS}"
        hint = "To compute a value, write a function."
        scope.report.add(Code.NOT_CONSTANT, node.value.span, message, hint=hint)
    resolved = p.Constant(ref=ref, span=node.span, type=type, value=value)
    scope.definitions.constants.setdefault(ref, resolved)
    return resolved


def record(scope: Scope, ref: Ref, node: nodes.Record) -> p.Record:
    shape = read_shape(scope, ref, node.fields, "record")
    scope.definitions.records.setdefault(ref, shape)
    return p.Record(ref=ref, span=node.span, fields=shape.fields)


def read_shape(
    scope: Scope, owner: Ref, written: Iterable[nodes.Field], notation: Notation
) -> Shape:
    """The fields of a record, or the parameters of something that is called."""
    seen: dict[str, Span] = {}
    slots: dict[str, Slot] = {}
    required: list[str] = []
    noun = Shape(owner.name, slots, (), notation).noun
    for each in written:
        name, field = each.name, _field(scope, each, noun)
        scope.report.refer(name.span, name.span, noun, field.type)
        if scope.report.is_first(seen, name.text, name.span, f"`{name.text}`"):
            slots[name.text] = Slot(field.type, name.span, field)
            if each.default is None:
                required.append(name.text)
        elif slots[name.text].type != field.type:
            slots[name.text] = replace(slots[name.text], type=UNKNOWN)
    return Shape(owner.name, slots, tuple(required), notation)


def _field(scope: Scope, node: nodes.Field, noun: str) -> p.Field:
    field = constrained_field(scope.report, node, scope.type(node.type), noun)
    if node.default is None:
        return field
    if not is_literal(node.default):
        scope.report.add(
            Code.NOT_CONSTANT, node.default.span, f"A default is {_LITERALS}"
        )
        return replace(field, default=e.Invalid(UNKNOWN, node.default.span))
    default = fixed_value(scope, node.default, field.type, node.type.span)
    if broken := broken_by(default, field):
        scope.report.add(Code.DEFAULT, default.span, f"This default breaks `{broken}`")
    return replace(field, default=default)


def refuse_endless_records(
    report: Report, records: Sequence[p.Record], unions: Sequence[p.Union]
) -> None:
    """A record may hold itself only in a container, or a union that has a way out."""
    graph: dict[Ref, dict[Ref, p.Field | p.Member]] = {}
    owners: list[p.Record | p.Union] = [*records, *unions]
    for owner in owners:
        graph[owner.ref] = {
            part.type.ref: part
            for part in reversed(p.parts_of(owner))
            if isinstance(part.type, RecordType | UnionType)
        }
    for ref in _buildable(graph, unions):
        del graph[ref]
    for cycle in cycles(graph):
        ways = ((start, graph[start][end]) for start, end in pairwise(cycle))
        steps = [(start, part) for start, part in ways if isinstance(part, p.Field)]
        if not steps:
            continue  # A union among a union's members has an error of its own.
        path = [f"{start.name}.{field.name}" for start, field in steps]
        (start, first), *others = steps[:MOST_LISTED]
        report.add(
            Code.ENDLESS_RECORD,
            first.span,
            f"No `{start.name}` can be built, as it holds itself: "
            + trail([*path, start.name]),
            *(Remark(field.span, "part of the circle") for _, field in others),
            hint=f"Let it end: write `{first.name} is Optional of {first.type}`.",
        )


def _buildable(
    graph: dict[Ref, dict[Ref, p.Field | p.Member]], unions: Iterable[p.Union]
) -> list[Ref]:
    """A record needs all that it holds directly, and a union any one member."""
    holders: dict[Ref, list[Ref]] = defaultdict(list)
    lacking = dict.fromkeys(graph, 0)
    for ref, parts in graph.items():
        for part in filter(graph.__contains__, parts):
            holders[part].append(ref)
            lacking[ref] += 1
    for union in unions:
        lacking[union.ref] = int(lacking[union.ref] == len(union.members))
    built = [ref for ref, count in lacking.items() if not count]
    for ref in built:
        for holder in holders[ref]:
            lacking[holder] -= 1
            if lacking[holder] == 0:
                built.append(holder)
    return built
