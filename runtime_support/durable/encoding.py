"""Stored data as JSON text, and back."""

import json
from typing import TypeVar
from zlib import crc32

import msgspec

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode


def encode(data: object) -> str:
    try:
        return _encode(data).decode()
    except UnicodeEncodeError:
        # A model or an exception can say half a surrogate pair, and only the standard
        # library will write that, or read it back.
        return json.dumps(msgspec.to_builtins(data))


def decode(text: str | bytes, kind: type[T]) -> T:
    """Raises a `ValueError` unless the text is JSON for that type."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(text), kind)


def checksum(first: str, second: str) -> int:
    """Of a row's texts. SQLite notices a broken page, but not a changed digit."""
    return crc32(second.encode(), crc32(first.encode()))


def same(one: object, other: object) -> bool:
    """Whether two JSON-shaped values are equal. `==` would take `true` for `1`."""
    return one == other and _canonical(one) == _canonical(other)


def _canonical(data: object) -> bytes:
    return msgspec.json.encode(data, order="sorted")
