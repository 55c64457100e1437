"""Matches values given by name with the parameters or fields that they are for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from tbc.check.expressions import Argument
from tbc.check.phrases import MOST_LISTED, listing
from tbc.check.report import Report, label
from tbc.check.scope import Scope, Shape, Slot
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
    """Each value of `given`, with the type of its slot. The rest is as for `pair`."""
    return tuple(
        Argument(
            each.name.text, values.expect(each.value, slot.type, slot.span), each.span
        )
        for each, slot in pair(values.scope, given, shape, whole_at)
    )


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
        if shape and slot:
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
    verb = "has" if shape.is_record else "takes"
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
    opening = "" if shape.is_record else "with "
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
    opening = "" if shape.is_record else "with "
    lines = (f"{opening}{name} as …" for name in missing)
    report.add(
        Code.MISSING_ARGUMENT,
        span,
        f"`{shape.owner}` needs a value for {listing(missing)}",
        label(first.span, "declared here"),
        hint=f"Add {listing(lines)}.",
    )
