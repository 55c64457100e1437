"""Stored data as JSON text, and back."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode


def encode(data: object) -> str:
    try:
        return _encode(data).decode()
    except UnicodeEncodeError:
        # A model or an exception can say half a surrogate pair, and only the standard
        # library will write that, or read it back.
        return json.dumps(msgspec.to_builtins(data), separators=(",", ":"))


def decode(text: str | bytes, kind: type[T]) -> T:
    """Raises a `ValueError` unless the text is JSON for that type."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(text), kind)
