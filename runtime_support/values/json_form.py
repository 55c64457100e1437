"""The language's JSON form of a value, in both directions."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from enum import Enum
from math import isfinite
from typing import TypeVar, overload

import msgspec

from ..provider import Json
from .codecs import MAX_DEPTH, TOO_DEEP, Slot, Some, codec_for
from .records import Record, slots_of
from .scalars import INT, TEXT, Codec, Mismatch, describe, printable

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode
_slots: dict[type, Sequence[Slot]] = {}


def to_json(value: object) -> Json:
    """JSON-shaped data for a value of the language, ready for `json.dumps`."""
    try:
        return _data(value, 0)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


@overload
def from_json(kind: type[T] | Callable[..., T], data: object) -> T: ...
@overload
def from_json(kind: object, data: object) -> object: ...
def from_json(kind: object, data: object) -> object:
    """The value of type `kind` for JSON-shaped data, or `InvalidValue` with a path."""
    try:
        return codec_for(kind).decode(data, 0, False)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def json_text(data: object) -> str:
    """Compact JSON for data that is JSON-shaped already."""
    return _encode(data).decode()


def json_text_of(codec: Codec, value: object) -> str:
    """`json_text(to_json(value))` for a checked value, far sooner when it is large."""
    if codec.is_native():
        try:
            return _encode(value).decode()
        except ValueError:  # an Int too large to print, which `to_json` will name
            pass
    return json_text(to_json(value))


def _data(value: object, depth: int) -> Json:
    if type(value) is str:
        return value if value.isascii() else TEXT.check(value)
    if type(value) is int:
        return printable(value)
    if value is None or type(value) is bool:
        return value
    if isinstance(value, float) and isfinite(value):
        return float(value)
    if depth > MAX_DEPTH:
        raise Mismatch(TOO_DEEP)
    depth += 1
    if isinstance(value, Record):
        kind = type(value)
        slots = _slots.get(kind) or _slots.setdefault(kind, slots_of(kind))
        fields = {}
        for slot in slots:
            fields[slot.name] = _data(getattr(value, slot.python), depth)
        return fields
    if isinstance(value, tuple | list):
        return [_data(item, depth) for item in value]
    if isinstance(value, Enum):
        return _data(value.value, depth)
    if type(value) is date:
        return value.isoformat()
    if isinstance(value, Some):
        return {"value": _data(value.value, depth)}
    if isinstance(value, Mapping):
        return {TEXT.check(key): _data(item, depth) for key, item in value.items()}
    if isinstance(value, str | int):
        return TEXT.check(value) if isinstance(value, str) else INT.check(value)
    raise Mismatch(f"{describe(value)} has no JSON form")
