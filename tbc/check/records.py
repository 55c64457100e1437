"""Expressions on records: reading a field, `record` and `copy`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.arguments import check_arguments, what_it_has
from tbc.check.definitions import Shape, Slot
from tbc.check.scope import Scope
from tbc.check.types import (
    FILE,
    FILE_FIELDS,
    JSON,
    UNKNOWN,
    CallEntry,
    MapOf,
    RecordType,
    Type,
    UnionType,
    Unknown,
)
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

_FILE = Shape(
    "File", {name: Slot(type) for name, type in FILE_FIELDS.items()}, (), "record"
)


def field_access(values: Values, node: nodes.FieldAccess) -> e.Expression:
    record, name = values.infer(node.record), node.field
    shape = readable_fields(values.scope, record.type)
    if shape is None:
        hint = None
        if isinstance(record.type, MapOf):
            hint = f'Look a key up with `["{name.text}"]`.'
        elif record.type is JSON:
            hint = "Json is only passed, compared and shown. Declare a `type` for it."
        elif name.text in ("length", "size", "count"):
            hint = "Measure a List or Text with `size(…)`."
        values.refuse(record, f"a record with the field `{name.text}`", hint)
    elif name.text not in shape.slots and isinstance(record.type, UnionType):
        values.report.add(
            Code.UNKNOWN_MEMBER,
            name.span,
            f"The members of `{record.type}` share no field `{name.text}`",
            hint="Tell them apart with `match`, as in `case Member as name`.",
        )
    elif slot := find_slot(values.scope, shape, name):
        return e.FieldAccess(slot.type, node.span, record, name.text)
    return e.Invalid(UNKNOWN, node.span)


def readable_fields(scope: Scope, type: Type) -> Shape | None:
    """What may follow a dot. For a union, it is what all the members have alike."""
    definitions = scope.definitions
    if isinstance(type, CallEntry):
        return definitions.entries[type]
    if not isinstance(type, UnionType):
        return _FILE if type is FILE else record_shape(scope, type)
    if type not in definitions.shared_fields:
        shapes = (record_shape(scope, each) for each in definitions.unions[type.ref])
        first, *others = [shape.slots if shape else {} for shape in shapes]
        slots = {
            name: slot
            for name, slot in first.items()
            if all(name in other and other[name].type == slot.type for other in others)
        }
        definitions.shared_fields[type] = Shape(str(type), slots, (), "record")
    return definitions.shared_fields[type]


def record_shape(scope: Scope, type: Type) -> Shape | None:
    records = scope.definitions.records
    return records[type.ref] if isinstance(type, RecordType) else None


def find_slot(scope: Scope, shape: Shape, name: nodes.Name) -> Slot | None:
    if slot := shape.slots.get(name.text):
        scope.report.refer(name.span, slot.span, shape.noun, slot.type)
        return slot
    scope.report.misspelt(
        Code.UNKNOWN_MEMBER if shape.noun == "field" else Code.UNKNOWN_ARGUMENT,
        name,
        f"`{shape.owner}` has no {shape.noun} `{name.text}`",
        scope.report.closest(name.text, shape.slots),
        otherwise=what_it_has(shape),
    )
    return None


def follow(scope: Scope, shape: Shape, names: Sequence[nodes.Name]) -> Slot | None:
    """The slot at a path such as `order.id`, which goes only through records."""
    slot = find_slot(scope, shape, names[0])
    if slot is None or len(names) == 1:
        return slot
    if inner := record_shape(scope, slot.type):
        return follow(scope, inner, names[1:])
    if not isinstance(slot.type, Unknown):
        message = (
            f"`{names[0].text}` is {slot.type}, and only a record has fields to set"
        )
        scope.report.add(Code.MISMATCH, names[1].span, message)
    return None


def new_record(values: Values, node: nodes.RecordLiteral) -> e.Expression:
    type = values.scope.named_type(node.type)
    shape = record_shape(values.scope, type)
    fields = check_arguments(values, node.fields, shape, whole_at=node.type.span)
    if shape:
        return e.NewRecord(type, node.span, fields)
    if not isinstance(type, Unknown):
        message = f"`{type}` is not a record type"
        hint = "Make one of its members." if isinstance(type, UnionType) else None
        values.report.add(Code.WRONG_KIND, node.type.span, message, hint=hint)
    return e.Invalid(UNKNOWN, node.span)


def copy(values: Values, node: nodes.Copy) -> e.Expression:
    record = values.infer(node.record)
    shape = record_shape(values.scope, record.type)
    fields = check_arguments(values, node.fields, shape, whole_at=None)
    if shape:
        return e.Copy(record.type, node.span, record, fields)
    return values.refuse(record, "a record to copy")
