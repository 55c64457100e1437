"""What a codec is, and the codecs of the types that hold no other value.

A codec knows one `.tb` type in three ways: it checks a Python value, decodes JSON
data, and describes itself as JSON Schema.
"""

from __future__ import annotations

import re
from datetime import date
from enum import Enum
from math import isfinite

import msgspec

from ..errors import InvalidValue
from ..provider import Json

# Past this a float no longer says which integer was meant.
_EXACT_FLOAT = 2**53
# Python refuses to print an integer of more than 4,300 digits.
_PRINTABLE_BITS = 14_280
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_LONGEST_QUOTE = 60


class Mismatch(Exception):
    """A value that does not fit. Each container that it leaves extends `path`."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def under(self, step: str) -> Mismatch:
        self.path = step + self.path
        return self

    def invalid(self, root: str = "", declared_at: str | None = None) -> InvalidValue:
        place = (root + self.path).lstrip(".")
        error = InvalidValue(f"{place}: {self.problem}" if place else self.problem)
        error.declared_at = declared_at
        return error


def describe(value: object) -> str:
    """A value in a few words. Text is quoted whole or not at all, because a secret
    that had been cut short could no longer be found and scrubbed."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, str):
        short = len(value) <= _LONGEST_QUOTE
        return f"the text {value!r}" if short else f"a text of {len(value)} characters"
    if value is None or isinstance(value, bool):
        return msgspec.json.encode(value).decode()
    if isinstance(value, int) and value.bit_length() > 128:
        return "a very large number"
    if isinstance(value, int | float):
        return f"the number {value!r}"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, dict):
        return "an object"
    return f"a value of type {type(value).__name__}"


class Definitions:
    """The `$defs` of one schema, and the records being written out in place."""

    def __init__(self) -> None:
        self.names: dict[Codec, str] = {}
        self.open: set[Codec] = set()
        self.inlined = 0


class Codec:
    name: str  # as `.tb` spells the type
    json_type: str
    # A Python condition on `{0}` which, when true, makes `check` unnecessary.
    quick = "False"

    def check(self, value: object) -> object:
        """The value in the form that generated code holds it."""
        raise NotImplementedError

    def decode(self, data: object, depth: int, repair: bool) -> object:
        """The value for JSON data. `repair` undoes a model's double encoding."""
        return self.check(data)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": self.json_type}

    def accepts(self, other: Codec) -> bool:
        """Whether every value of the other type is one of this type, or widens."""
        return other is self

    def is_native(self) -> bool:
        """Whether msgspec, left to itself, writes these values in their JSON form."""
        return True

    def mismatch(self, value: object) -> Mismatch:
        return Mismatch(f"expected {self.name}, got {describe(value)}")


class TextCodec(Codec):
    name, json_type = "Text", "string"
    quick = "type({0}) is str and {0}.isascii()"

    def check(self, value: object) -> str:
        if not isinstance(value, str):
            raise self.mismatch(value)
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise Mismatch("expected Text, got an unpaired surrogate") from None
        return value if type(value) is str else str.__str__(value)


class BooleanCodec(Codec):
    name, json_type = "Boolean", "boolean"
    quick = "type({0}) is bool"

    def check(self, value: object) -> bool:
        if type(value) is not bool:
            raise self.mismatch(value)
        return value


class IntCodec(Codec):
    name, json_type = "Int", "integer"
    quick = "type({0}) is int"

    def check(self, value: object) -> int:
        if type(value) is int:
            return value
        if isinstance(value, bool) or not isinstance(value, int):
            raise self.mismatch(value)
        return int(value)

    def decode(self, data: object, depth: int, repair: bool) -> int:
        if type(data) is float and data.is_integer() and abs(data) <= _EXACT_FLOAT:
            return int(data)
        return self.check(data)


class FloatCodec(Codec):
    name, json_type = "Float", "number"
    # Infinity minus itself is NaN, and so is NaN minus itself.
    quick = "type({0}) is float and {0} - {0} == 0.0"

    def check(self, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, float | int):
            raise self.mismatch(value)
        try:
            number = float(value)
        except OverflowError:
            raise self.mismatch(value) from None
        if not isfinite(number):
            raise Mismatch(f"expected a finite Float, got {number}")
        return number

    def accepts(self, other: Codec) -> bool:
        return other is self or other is INT


class DateCodec(Codec):
    name = "Date"
    quick = "type({0}) is date"

    def check(self, value: object) -> date:
        if type(value) is not date:
            raise self.mismatch(value)
        return value

    def decode(self, data: object, depth: int, repair: bool) -> date:
        if type(data) is str and _ISO_DATE.fullmatch(data):
            try:
                return date.fromisoformat(data)
            except ValueError:
                pass
        raise Mismatch(f"expected a Date as YYYY-MM-DD, got {describe(data)}")

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": "string", "format": "date"}


class NothingCodec(Codec):
    """The result of a declaration without `gives`."""

    name, json_type = "nothing", "null"

    def check(self, value: object) -> None:
        if value is not None:
            raise self.mismatch(value)


class EnumCodec(Codec):
    def __init__(self, enum: type[Enum]) -> None:
        self.name = enum.__name__
        self.enum = enum
        self.members = {member.value: member for member in enum}

    def check(self, value: object) -> object:
        if type(value) is not self.enum:
            raise self.mismatch(value)
        return value

    def decode(self, data: object, depth: int, repair: bool) -> object:
        if type(data) is str and data in self.members:
            return self.members[data]
        members = ", ".join(self.members)
        raise Mismatch(f"expected {self.name} ({members}), got {describe(data)}")

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": "string", "enum": list(self.members)}


def printable(number: int) -> int:
    if number.bit_length() > _PRINTABLE_BITS:
        raise Mismatch("this Int is too large to print")
    return number


TEXT, BOOLEAN, INT = TextCodec(), BooleanCodec(), IntCodec()
FLOAT, DATE, NOTHING = FloatCodec(), DateCodec(), NothingCodec()
