"""What is computed when compiling: conversions of literals, and text of constants."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import assert_never

from tbc.check import expressions as e
from tbc.check.conversions import MAX_DECIMAL_DIGITS, exact_decimal
from tbc.syntax import nodes
from tbc.syntax.limits import MAX_DIGITS

UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}

_DAY = r"\d{4}-\d\d-\d\d"
_INSTANT = rf"{_DAY}[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:[0-5]\d)"
_NUMBER = r"[+-]?\d+(\.\d+)?([eE][+-]?\d{1,4})?"
_PLAIN = (
    nodes.TextLiteral,
    nodes.IntLiteral,
    nodes.FloatLiteral,
    nodes.BooleanLiteral,
    nodes.EnumMember,
    nodes.NoneLiteral,
)


class BadLiteral(Exception):
    """Its argument says why a literal does not convert."""


def is_literal(node: nodes.Expression) -> bool:
    """A scalar, a conversion of one, an enum's member, or containers of those."""
    match node:
        case nodes.BuiltinCall(function=name, arguments=(inner,)):
            return (name.text == "some" or name.text in CONVERTERS) and is_literal(
                inner
            )
        case nodes.ListLiteral():
            return all(map(is_literal, node.items))
        case nodes.MapLiteral():
            return all(is_literal(p.key) and is_literal(p.value) for p in node.pairs)
    return isinstance(node, _PLAIN)


def spelling(literal: e.Literal) -> str:
    """What a conversion reads: digits as they were written, or else the text."""
    if isinstance(literal.value, datetime.datetime):  # Only `date` takes one.
        return literal.value.date().isoformat()
    return literal.digits or text_of(literal.value)


def text_of(value: e.ScalarValue) -> str:
    """What `text` gives."""
    match value:
        case bool():
            return str(value).lower()
        case str() | int():
            return str(value)
        case float():
            return f"{Decimal(repr(value + 0.0)):f}".removesuffix(".0")
        case Decimal():
            return f"{value:f}"
        case datetime.datetime():
            clock = value.replace(tzinfo=None).isoformat(timespec="microseconds")
            return f"{_without_zeros(clock)}Z"
        case datetime.date():
            return value.isoformat()
        case datetime.timedelta():
            length = abs(value)
            minutes, whole = divmod(length.seconds, 60)
            seconds = _without_zeros(f"{whole}.{length.microseconds:06}")
            parts = zip(map(str, (*divmod(minutes, 60), seconds)), "HMS", strict=True)
            clock = "".join(count + unit for count, unit in parts if count != "0")
            text = f"{length.days}D" * (length.days > 0) + f"T{clock}" * bool(clock)
            return f"{'-' * (value != length)}P{text or 'T0S'}"
        case _:
            assert_never(value)


def _without_zeros(fraction: str) -> str:
    return fraction.rstrip("0").removesuffix(".")


def _date(text: str) -> datetime.date:
    # `fromisoformat` alone also takes `20240131` and `2024-W05-3`.
    if not re.fullmatch(_DAY, text, re.ASCII):
        raise BadLiteral("A date is written as `YYYY-MM-DD`")
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise BadLiteral(f"The calendar has no day {text}") from None


def _timestamp(text: str) -> datetime.datetime:
    if not re.fullmatch(_INSTANT, text, re.ASCII):
        example = "2024-03-01T09:30:00Z"
        raise BadLiteral(f"A timestamp is written with its offset, as in `{example}`")
    try:
        return datetime.datetime.fromisoformat(text.upper()).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        raise BadLiteral("The calendar has no such moment") from None


def _number(text: str) -> Decimal:
    if len(text) > MAX_DIGITS or not re.fullmatch(_NUMBER, text, re.ASCII):
        raise BadLiteral("This is not a number such as `12` or `-0.5`")
    return Decimal(text)


def _int(text: str) -> int:
    number = _number(text)
    if number.adjusted() >= MAX_DIGITS:
        raise BadLiteral(f"An Int is written with at most {MAX_DIGITS} digits")
    if number != int(number):
        raise BadLiteral("This is not a whole number")
    return int(number)


def _float(text: str) -> float:
    if math.isinf(number := float(_number(text))):
        raise BadLiteral("This is too large for a Float")
    return number


def _decimal(text: str) -> Decimal:
    if (number := exact_decimal(f"{_number(text):f}")) is None:
        raise BadLiteral(f"A Decimal has at most {MAX_DECIMAL_DIGITS} digits")
    return number


def _duration(unit: str) -> Callable[[str], datetime.timedelta]:
    def convert(text: str) -> datetime.timedelta:
        microseconds = round(Fraction(_number(text)) * UNIT_SECONDS[unit] * 10**6)
        try:
            return datetime.timedelta(microseconds=microseconds)
        except OverflowError:
            raise BadLiteral("This is too long for a Duration") from None

    return convert


# Each takes the `spelling` of a literal, and raises `BadLiteral`.
CONVERTERS: dict[str, Callable[[str], e.ScalarValue]] = {
    "int": _int,
    "float": _float,
    "decimal": _decimal,
    "date": _date,
    "timestamp": _timestamp,
    **{unit: _duration(unit) for unit in UNIT_SECONDS},
}
