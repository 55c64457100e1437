"""Expressions on records: reading a field, `record` and `copy`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.arguments import check_arguments, what_it_has
from tbc.check.constraints import broken_by
from tbc.check.report import label
from tbc.check.scope import Shape
from tbc.check.types import UNKNOWN, RecordType, Type, Unknown
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values


def field_access(values: Values, node: nodes.FieldAccess) -> e.Expression:
    record, name = values.infer(node.record), node.field
    shape = _shape(values, record.type)
    if shape is None:
        is_size = name.text in ("length", "size", "count")
        hint = "Measure a List or Text with `size(…)`." if is_size else None
        values.refuse(record, f"a record with the field `{name.text}`", hint)
    elif slot := shape.slots.get(name.text):
        values.report.refer(name.span, slot.span, "field", slot.type)
        return e.FieldAccess(slot.type, node.span, record, name.text)
    else:
        values.report.misspelt(
            Code.UNKNOWN_MEMBER,
            name,
            f"`{shape.owner}` has no field `{name.text}`",
            values.report.closest(name.text, shape.slots),
            otherwise=what_it_has(shape),
        )
    return e.Invalid(UNKNOWN, node.span)


def new_record(values: Values, node: nodes.RecordLiteral) -> e.Expression:
    type = values.scope.named_type(node.type)
    shape = _shape(values, type)
    fields = _fields(values, node.fields, shape, whole_at=node.type.span)
    if shape:
        return e.NewRecord(type, node.span, fields)
    if not isinstance(type, Unknown):
        message = f"`{type}` is not a record type"
        values.report.add(Code.WRONG_KIND, node.type.span, message)
    return e.Invalid(UNKNOWN, node.span)


def copy(values: Values, node: nodes.Copy) -> e.Expression:
    record = values.infer(node.record)
    shape = _shape(values, record.type)
    fields = _fields(values, node.fields, shape, whole_at=None)
    if shape:
        return e.Copy(record.type, node.span, record, fields)
    return values.refuse(record, "a record to copy")


def _shape(values: Values, type: Type) -> Shape | None:
    records = values.scope.definitions.records
    return records[type.ref] if isinstance(type, RecordType) else None


def _fields(
    values: Values,
    given: Sequence[nodes.FieldValue],
    shape: Shape | None,
    whole_at: Span | None,
) -> tuple[e.Argument, ...]:
    arguments = check_arguments(values, given, shape, whole_at)
    for argument in arguments:
        slot = shape.slots.get(argument.name) if shape else None
        if slot and slot.field and (broken := broken_by(argument.value, slot.field)):
            values.report.add(
                Code.BROKEN_CONSTRAINT,
                argument.value.span,
                f"This breaks `{broken}`, so making the record will fail",
                label(slot.span, "the field"),
            )
    return arguments
