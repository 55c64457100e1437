"""The base of every generated record, and the language's two built-in records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC

from .. import sources
from .codecs import RecordCodec, Slot, codec_for
from .mismatch import Mismatch
from .work import RECORD, spend


class Record:
    """Checks its fields against their annotations when it is made."""

    __slots__ = ()

    def __post_init__(self) -> None:
        # Runs once for each class, so a record costs nothing until it is used.
        check = _compile_check(type(self))
        type.__setattr__(type(self), "__post_init__", check)
        check(self)


def slots_of(record: type) -> Sequence[Slot]:
    codec = codec_for(record)
    assert isinstance(codec, RecordCodec)
    return codec.fields.slots


def _check_field(record: Record, slot: Slot) -> None:
    try:
        value = slot.codec.check(getattr(record, slot.python))
    except Mismatch as mismatch:
        kind = type(record)
        declared_at = sources.declared_at(kind.__module__, kind.__name__)
        raise slot.blamed(mismatch).invalid(kind.__name__, declared_at) from None
    object.__setattr__(record, slot.python, value)


def _compile_check(record: type) -> Callable[[Record], None]:
    """Straight-line code, as `dataclass` writes for `__init__`. A loop over the
    fields would double the cost of making a record."""
    slots = slots_of(record)
    names: dict[str, object] = {"check": _check_field, "slots": slots, "UTC": UTC}
    names["spend"] = spend
    lines = ["def __post_init__(self):", f"    spend({RECORD})"]
    for index, slot in enumerate(slots):
        names[f"type{index}"] = slot.codec.held_as
        quick = slot.codec.quick.format("value", held_as=f"type{index}")
        lines.append(f"    value = self.{slot.python}")
        lines.append(f"    if not ({quick}):")
        lines.append(f"        check(self, slots[{index}])")
    compiled: dict[str, Callable[[Record], None]] = {}
    exec("\n".join(lines), names, compiled)
    return compiled["__post_init__"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval(Record):
    """How a `human.approve` or `human.review` was settled."""

    decision: str
    request_id: str
    run_id: str
    accepted_at: str
    subject_ref: str | None
    comment: str | None
    attested_roles: Sequence[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure(Record):
    """What an `on failure` caught."""

    family: str
    message: str
