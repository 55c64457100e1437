"""Straight-line code for a row of slots, as `dataclass` writes for `__init__`.

A loop over the slots would double the cost of making a record, or of writing one.
"""

from collections.abc import Callable, Sequence
from datetime import UTC
from functools import update_wrapper
from typing import Any, Protocol

from ..provider import Json
from .codec import Codec
from .work import RECORD, current_meter, spend


class _Slot(Protocol):
    name: str
    python: str
    hidden: bool
    codec: Codec


def checking_init(
    record: type[Any], slots: Sequence[_Slot], checked: Callable[[int, object], object]
) -> Callable[..., None]:
    """`checked` is asked about the values that fail their codec's quick test."""
    names: dict[str, Any] = {"checked": checked, "UTC": UTC}
    names |= {"current_meter": current_meter, "spend": spend}
    values = [f"value{index}" for index in range(len(slots))]
    parameters = ", ".join(["*", *values] if values else [])
    lines = [f"def __init__(self, /, {parameters}):"]
    lines.append(f"    if current_meter(): spend({RECORD})")
    for index, (slot, value) in enumerate(zip(slots, values, strict=True)):
        names[f"type{index}"] = slot.codec.held_as
        names[f"set{index}"] = getattr(record, slot.python).__set__
        quick = slot.codec.quick.format(value, held_as=f"type{index}")
        lines.append(
            f"    set{index}(self, {value} if {quick} else checked({index}, {value}))"
        )
    exec("\n".join(lines), names)
    # Named only now: a field may well be called `type` or `self`.
    init, keywords = names["__init__"], [slot.python for slot in slots]
    init.__code__ = init.__code__.replace(co_varnames=("record.", *keywords))
    init.__kwdefaults__ = record.__init__.__kwdefaults__
    return update_wrapper(init, record.__init__)


def quick_checker(slots: Sequence[_Slot]) -> Callable[[Any], dict[str, object] | None]:
    """Gives a copy of keywords that are all there and pass their quick tests."""
    names: dict[str, Any] = {"UTC": UTC}
    tests, entries = [f"len(given) == {len(slots)}"], []
    for index, slot in enumerate(slots):
        names[f"type{index}"], key = slot.codec.held_as, repr(slot.python)
        quick = slot.codec.quick.format(f"given[{key}]", held_as=f"type{index}")
        tests.append(f"{key} in given and ({quick})")
        entries.append(f"{key}: given[{key}]")
    checker: Callable[[Any], dict[str, object] | None] = eval(
        f"lambda given: {{{', '.join(entries)}}} if {' and '.join(tests)} else None",
        names,
    )
    return checker


def plain_writer(
    slots: Sequence[_Slot], access: str
) -> Callable[[Any], dict[str, Json] | None]:
    """Gives the JSON form of values that are their own for any reader, or else None.

    `access` reads the slot `{}` of `values`.
    """
    if any(slot.hidden or slot.codec.own_form is None for slot in slots):
        return lambda values: None
    parts = {slot: access.format(slot.python) for slot in slots}
    tests = [f"({slot.codec.own_form})".format(part) for slot, part in parts.items()]
    entries = ", ".join(f"{slot.name!r}: {part}" for slot, part in parts.items())
    writer: Callable[[Any], dict[str, Json] | None] = eval(
        f"lambda values: {{{entries}}} if {' and '.join(tests) or True} else None"
    )
    return writer
