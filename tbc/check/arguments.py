"""Matches values given by name with the parameters or fields that they are for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from tbc.check.constraints import broken_by
from tbc.check.definitions import Shape, Slot
from tbc.check.expressions import Argument, Expression
from tbc.check.phrases import MOST_LISTED, listing
from tbc.check.report import Report, remark
from tbc.check.scope import Scope
from tbc.check.types import UNKNOWN, RecordType
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

Given = TypeVar("Given", nodes.With, nodes.FieldValue)

_NO_SLOT = Slot(UNKNOWN)


def check_arguments(
    values: Values, given: Sequence[Given], shape: Shape | None, whole_at: Span | None
) -> tuple[Argument, ...]:
    """Each value of `given`, with the type of its slot. The rest is as for `pair`.

    A call also gets the default of each parameter that it leaves out.
    """
    arguments = [
        Argument(each.name.text, for_slot(values, each.value, slot), each.span)
        for each, slot in pair(values.scope, given, shape, whole_at)
    ]
    if shape and whole_at and shape.notation != "record":
        arguments += defaults(shape, arguments, whole_at)
    return tuple(arguments)


def for_slot(values: Values, node: nodes.Expression, slot: Slot) -> Expression:
    value = values.expect(node, slot.type, slot.span)
    if slot.field and (broken := broken_by(value, slot.field)):
        message = f"This breaks `{broken}`, so the run will fail here"
        cause = remark(slot.span, "declared here")
        values.report.add(Code.BROKEN_CONSTRAINT, value.span, message, cause)
    return value


def defaults(shape: Shape, given: Sequence[Argument], span: Span) -> list[Argument]:
    if len(shape.required) == len(shape.slots):
        return []
    names = {each.name for each in given}
    return [
        Argument(field.name, replace(field.default, span=span), span)
        for field in shape.fields
        if field.default and field.name not in names
    ]


def named(
    values: Values,
    written: Sequence[nodes.Expression | nodes.FieldValue],
    shape: Shape | None,
) -> tuple[list[nodes.FieldValue], bool]:
    """The arguments of a short call, each with its name, and whether all have one."""
    given: list[nodes.FieldValue] = []
    names, first_named, is_sound = iter(shape.slots if shape else ()), None, True
    for each in written:
        if isinstance(each, nodes.FieldValue):
            given.append(each)
            first_named = first_named or each
        elif not first_named and (name := next(names, None)):
            given.append(nodes.FieldValue(each.span, nodes.Name(each.span, name), each))
        else:
            values.infer(each, UNKNOWN)
            if shape and is_sound:
                message = f"`{shape.owner}` has no parameter left for this value"
                if first_named:
                    message = "After an argument with a name, each needs its name"
                hint = what_it_has(shape)
                values.report.add(Code.ARGUMENT_COUNT, each.span, message, hint=hint)
            is_sound = False
    return given, is_sound


def pair(
    scope: Scope, given: Sequence[Given], shape: Shape | None, whole_at: Span | None
) -> Iterator[tuple[Given, Slot]]:
    """Each of `given` with its slot, whose type is UNKNOWN if there is no such slot.

    With `whole_at`, a required slot that gets no value is reported there.
    """
    report = scope.report
    seen: dict[str, Span] = {}
    strangers: list[nodes.Name] = []
    for each in given:
        name = each.name
        slot = shape.slots.get(name.text) if shape else None
        is_first = report.is_first(seen, name.text, name.span, f"`{name.text}`")
        if isinstance(each, nodes.With) and len(each.path.names) > 1:
            message = "Only a pin, under an agent's `uses`, sets one field"
            hint = f"Give all of `{name.text}`; `copy` changes a field of a record."
            report.add(Code.MISPLACED_CLAUSE, each.path.span, message, hint=hint)
            slot = None
        elif shape and slot:
            if name.span != each.span:  # Or it was given by position.
                report.refer(name.span, slot.span, shape.noun, slot.type)
        elif is_first:
            strangers.append(name)
        yield each, slot or _NO_SLOT
    if shape is None or not (strangers or whole_at):
        return
    absent = (name for name in shape.required if name not in seen)
    missing = list(islice(absent, MOST_LISTED + 1)) if whole_at else []
    if len(missing) == 1 and _are_its_fields(scope, strangers, shape, missing[0]):
        _refuse_unwrapped(report, strangers, shape, missing[0])
        return
    for name in strangers:
        meant = report.closest(name.text, shape.slots)
        if meant is None and len(missing) == len(strangers) == 1:
            meant = missing[0]
        _refuse_stranger(report, name, shape, None if meant in seen else meant)
        missing = [each for each in missing if each != meant]
    if whole_at and missing:
        _refuse_missing(report, missing, shape, whole_at)


def what_it_has(shape: Shape) -> str:
    verb = "has" if shape.notation == "record" else "takes"
    return f"It {verb} {listing(shape.slots) if shape.slots else 'none'}."


def _are_its_fields(
    scope: Scope, names: list[nodes.Name], shape: Shape, slot: str
) -> bool:
    type = shape.slots[slot].type
    if not names or not isinstance(type, RecordType):
        return False
    fields = scope.definitions.records[type.ref].slots
    return all(name.text in fields for name in names)


def _refuse_unwrapped(
    report: Report, names: list[nodes.Name], shape: Shape, slot: str
) -> None:
    """The fields of a record were given in place of the record."""
    type, first = shape.slots[slot].type, names[0]
    fields = ", ".join(f"{name.text} as …" for name in names[:MOST_LISTED])
    opening = "with " * (shape.notation == "long")
    report.add(
        Code.UNKNOWN_ARGUMENT,
        first.span,
        f"`{first.text}` is a field of `{type}`, not a {shape.noun} of `{shape.owner}`",
        hint=f"Write `{opening}{slot} as record {type} {{ {fields} }}`.",
    )


def _refuse_stranger(
    report: Report, name: nodes.Name, shape: Shape, meant: str | None
) -> None:
    message = f"`{shape.owner}` has no {shape.noun} `{name.text}`"
    otherwise = what_it_has(shape)
    report.misspelt(Code.UNKNOWN_ARGUMENT, name, message, meant, otherwise=otherwise)


def _refuse_missing(
    report: Report, missing: list[str], shape: Shape, span: Span
) -> None:
    first = shape.slots[missing[0]]
    opening = "with " * (shape.notation == "long")
    lines = (f"{opening}{name} as …" for name in missing)
    report.add(
        Code.MISSING_ARGUMENT,
        span,
        f"`{shape.owner}` needs a value for {listing(missing)}",
        remark(first.span, "declared here"),
        hint=f"Add {listing(lines)}.",
    )
