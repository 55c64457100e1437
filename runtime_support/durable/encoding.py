"""Stored data as JSON text, and back."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

_encode_into = msgspec.json.Encoder().encode_into
_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
_USUAL_BYTES = 1024  # `encode` begins with 32, and would grow a row's buffer many times


def encode(data: object) -> str:
    buffer = bytearray(_USUAL_BYTES)
    try:
        _encode_into(data, buffer)
        return buffer.decode()
    except UnicodeEncodeError:
        # A model or an exception can say half a surrogate pair, and only the standard
        # library will write that, or read it back.
        return json.dumps(msgspec.to_builtins(data), separators=(",", ":"))


def decode(text: str | bytes, kind: type[T]) -> T:
    """Raises a `ValueError` unless the text is JSON for that type."""
    try:
        value: T = _decoder(kind).decode(text)
        return value
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(text), kind)
