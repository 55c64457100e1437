"""Matches values given by name with the parameters or fields that they are for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from tbc.check.expressions import Argument
from tbc.check.phrases import MOST_LISTED, listing
from tbc.check.report import Report, label
from tbc.check.scope import Shape, Slot
from tbc.check.types import UNKNOWN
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
        for each, slot in pair(values.report, given, shape, whole_at)
    )


def pair(
    report: Report, given: Sequence[Given], shape: Shape | None, whole_at: Span | None
) -> Iterator[tuple[Given, Slot]]:
    """Each of `given` with its slot, whose type is UNKNOWN if there is no such slot.

    With `whole_at`, a required slot that gets no value is reported there.
    """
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
