"""The codecs of the types that JSON has a form for, and of enums."""

from __future__ import annotations

import enum
from math import isfinite
from typing import Any, Self

from ..provider import Json
from .codec import Codec, Definitions, Reading, Writing
from .mismatch import Mismatch, describe
from .work import BITS_KEPT, weighed

# Past this a float no longer says which integer was meant.
_EXACT_FLOAT = 2**53
# Python refuses to print an integer of more than 4,300 digits.
_PRINTABLE_BITS = 14_280


class ScalarCodec(Codec):
    quick = "type({0}) is {held_as}"

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        data: Json = value
        return data

    def is_native(self, depth: int = 0) -> bool:
        return True


class TextCodec(ScalarCodec):
    name, json_type, held_as = "Text", "string", str
    quick = "type({0}) is str and {0}.isascii()"
    own_form, read_as = "len({0}) < 100_000", str

    def check(self, value: object) -> str:
        if type(value) is str and value.isascii():
            return value
        if not isinstance(value, str):
            raise self.mismatch(value)
        try:
            value.encode()
        except UnicodeEncodeError:
            raise Mismatch("expected Text, got an unpaired surrogate") from None
        return value if type(value) is str else str.__str__(value)

    def write(self, value: Any, depth: int, writing: Writing) -> str:
        text: str = value
        writing.take(len(text))
        return text


class BooleanCodec(ScalarCodec):
    name, json_type, held_as = "Boolean", "boolean", bool
    own_form, read_as = "True", bool


class IntCodec(ScalarCodec):
    name, json_type, held_as = "Int", "integer", int
    quick = f"type({{0}}) is int and {{0}}.bit_length() <= {BITS_KEPT}"
    own_form, read_as = "{0}.bit_length() <= 64", int

    def check(self, value: object) -> int:
        if type(value) is int:
            return weighed(value)
        if isinstance(value, bool) or not isinstance(value, int):
            raise self.mismatch(value)
        return int(value)

    def read(self, data: object, depth: int, reading: Reading) -> int:
        if type(data) is int:
            return data
        if isinstance(data, float) and data.is_integer() and abs(data) <= _EXACT_FLOAT:
            return int(data)
        return self.check(data)

    def write(self, value: Any, depth: int, writing: Writing) -> int:
        number: int = value
        if (bits := number.bit_length()) > 64:
            if bits > _PRINTABLE_BITS:
                raise Mismatch("this Int is too large to print")
            writing.take(bits)  # More than its digits, as they are slow to work out.
        return number


class FloatCodec(ScalarCodec):
    name, json_type, held_as = "Float", "number", float
    # Infinity minus itself is NaN, and so is NaN minus itself.
    quick = "type({0}) is float and {0} - {0} == 0.0"
    own_form, read_as = "True", float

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
        return other.unconstrained in (self, INT)


class NothingCodec(ScalarCodec):
    """The result of a declaration without `gives`."""

    name, json_type, held_as = "nothing", "null", type(None)


class Enum(enum.StrEnum):
    """An enum whose members give their JSON form, then their name if that differs."""

    declared_name: str

    def __new__(cls, json_form: str, declared_name: str = "") -> Self:
        member = str.__new__(cls, json_form)
        member._value_ = json_form
        member.declared_name = declared_name or json_form
        return member


class EnumCodec(ScalarCodec):
    json_type = "string"

    def __init__(self, declared: type[enum.Enum]) -> None:
        self.name = declared.__name__
        self.held_as = self.read_as = declared
        self.members = {member.value: member for member in declared}

    def read(self, data: object, depth: int, reading: Reading) -> object:
        if type(data) is str and data in self.members:
            return self.members[data]
        members = ", ".join(self.members)
        raise Mismatch(f"expected {self.name} ({members}), got {describe(data)}")

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        form: Json = value._value_
        return form

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": "string", "enum": list(self.members)}


TEXT, BOOLEAN, INT = TextCodec(), BooleanCodec(), IntCodec()
FLOAT, NOTHING = FloatCodec(), NothingCodec()
