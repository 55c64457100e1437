"""The language's JSON form of a value, in both directions."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeVar, overload

from ..provider import Json
from .codec import Codec, Writing
from .codecs import SCALARS, codec_for
from .containers import ListCodec, SomeCodec
from .immutable import Some
from .mismatch import Mismatch, describe
from .records import Record
from .scalars import TEXT

T = TypeVar("T")


class _AnyCodec(Codec):
    """Writes a value whose type is not known, going by its class."""

    name = "a value"

    def __init__(self) -> None:
        self._scalars = {scalar.held_as: scalar for scalar in SCALARS}
        self._list, self._some = ListCodec(self), SomeCodec(self)

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        if type(value) is str and value.isascii():
            writing.take(len(value))
            return value
        if scalar := self._scalars.get(type(value)):
            return scalar.write(scalar.check(value), depth, writing)
        if isinstance(value, Record):
            return codec_for(type(value)).write(value, depth, writing)
        if isinstance(value, (tuple, list)):
            return self._list.write(value, depth, writing)
        if isinstance(value, (dict, Mapping)):
            writing.enter(len(value), depth)
            data = {}
            for key, item in value.items():
                name = TEXT.check(key)
                writing.take(len(name))
                data[name] = self.write(item, depth + 1, writing)
            return data
        if isinstance(value, Enum):
            return self.write(value.value, depth, writing)
        if isinstance(value, Some):
            return self._some.write(value, depth, writing)
        for base in type(value).__mro__:
            if scalar := self._scalars.get(base):
                return scalar.write(scalar.check(value), depth, writing)
        raise Mismatch(f"{describe(value)} has no JSON form")


ANY = _AnyCodec()


def to_json(value: object, kind: object = None) -> Json:
    """JSON-shaped data for a value of the language, ready for `json.dumps`.

    Outside a record, a union's member gets its tag only if `kind` names the union.
    """
    if kind is None:
        return ANY.encode(value)
    codec = codec_for(kind)
    try:
        return codec.encode(codec.check(value))
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def to_trace(value: object) -> Json:
    """`to_json`, with each File's size in place of its data."""
    return ANY.encode_for_trace(value)


@overload
def from_json(kind: type[T] | Callable[..., T], data: object) -> T: ...
@overload
def from_json(kind: object, data: object) -> object: ...
def from_json(kind: object, data: object) -> object:
    """The value of type `kind` for JSON-shaped data, or `InvalidValue` with a path."""
    try:
        return codec_for(kind).decode(data)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def at_path(data: Json, path: str) -> Json:
    """The part at a path such as `order.id`, or None."""
    for name in path.split("."):
        data = data.get(name) if isinstance(data, dict) else None
    return data
