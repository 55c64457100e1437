"""The reference evaluator's numbers, times and texts, by way of exact fractions."""

import calendar
import math
import operator
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal
from fractions import Fraction

from tbc.check.types import DECIMAL, FLOAT, INT

ZEROS = {INT: 0, FLOAT: 0.0, DECIMAL: Decimal(0)}
OPERATORS = {
    "+": operator.add,
    "++": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: math.trunc(Fraction(a, b)),
    "%": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Failed(Exception):
    """Holds the failure's family, and the message if the source gave one."""


def require(condition):
    if not condition:
        raise Failed("business")


def finite(value):
    require(not isinstance(value, float) or math.isfinite(value))
    return value


def places(number):
    return max(0, -number.as_tuple().exponent)


def with_places(number, count):
    """The Decimal with `count` places that is nearest, halves away from zero."""
    scaled = math.floor(abs(Fraction(number)) * 10**count + Fraction(1, 2))
    return Decimal(f"{-scaled if number < 0 else scaled}e-{count}")


def operate(sign, left, right):
    kinds = {type(left), type(right)}
    if kinds == {date, timedelta}:
        length = left if type(left) is timedelta else right
        require(length == timedelta(length.days))
    if kinds != {Decimal} or sign not in "+-*/":
        return OPERATORS[sign](left, right)
    exact = OPERATORS[sign](Fraction(left), Fraction(right))
    if sign == "/":
        return decimal(Context(prec=34).divide(left, right))
    counts = places(left), places(right)
    return with_places(exact, sum(counts) if sign == "*" else max(counts))


def negative(value):
    is_decimal = isinstance(value, Decimal)
    return with_places(-Fraction(value), places(value)) if is_decimal else -value


def number(value):
    if isinstance(value, str):
        require(re.fullmatch(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?", value, re.ASCII))
    return Decimal(repr(value) if isinstance(value, float) else value)


def decimal(value):
    return with_places(number(value), places(number(value)))


def whole(value):
    exact = Fraction(number(value) if isinstance(value, str) else value)
    require(exact.denominator == 1)
    return exact.numerator


def rounded(value, count):
    require(0 <= count <= 100)
    return with_places(number(value), count)


def duration(seconds):
    def convert(amount):
        microseconds = with_places(Fraction(number(amount)) * seconds * 10**6, 0)
        return timedelta(microseconds=int(microseconds))

    return convert


def day(value):
    if isinstance(value, datetime):
        return date(value.year, value.month, value.day)
    require(re.fullmatch(r"\d{4}-\d\d-\d\d", value, re.ASCII))
    year, month, nth = map(int, value.split("-"))
    require(year and 1 <= month <= 12)
    require(1 <= nth <= calendar.monthrange(year, month)[1])
    return date(year, month, nth)


def timestamp(written):
    form = r"(.{10})T(\d\d):(\d\d):(\d\d)(\.\d+)?(?:Z|([+-]\d\d):00)"
    require(found := re.fullmatch(form, written))
    midnight = datetime(*day(found[1]).timetuple()[:3], tzinfo=UTC)
    hours, minutes, seconds, fraction, offset = (
        float(x or 0) for x in found.groups()[1:]
    )
    return midnight + timedelta(
        hours=hours - offset, minutes=minutes, seconds=seconds + fraction
    )


def text(value):
    match value:
        case bool():
            return str(value).lower()
        case int():
            require(abs(value) < 10**4300)
        case float():
            shortest = Decimal(repr(abs(value))).normalize()
            is_plain = value == 0 or 1e-6 <= abs(value) < 1e21
            return "-" * (value < 0) + format(shortest, "f" if is_plain else "e")
        case Decimal():
            return f"{decimal(value):f}"
        case datetime():
            fraction = f".{value:%f}".rstrip("0").rstrip(".")
            return f"{day(value)}T{value:%H:%M:%S}{fraction}Z"
        case timedelta():
            size = abs(value)
            seconds = f"{size.seconds % 60}.{size.microseconds:06}".rstrip("0").strip(
                "."
            )
            parts = [size.seconds // 3600, size.seconds // 60 % 60, seconds]
            time = "".join(
                f"{n}{u}" for n, u in zip(parts, "HMS", strict=True) if float(n)
            )
            written = f"{size.days}D" * bool(size.days) + f"T{time}" * bool(time)
            return f"{'-' * (value != size)}P{written or 'T0S'}"
    return str(value)


def split(whole, separator):
    require(separator)
    return re.split(re.escape(separator), whole)


def check(field, value):
    """The constraints that apply to scalars."""
    require(field.min is None or value >= field.min)
    require(field.max is None or value <= field.max)
    require(field.places is None or value == with_places(value, field.places))
    require(field.pattern is None or re.fullmatch(field.pattern, value))
    if isinstance(value, Decimal):
        require(sum(map(str.isdigit, text(value))) <= 100)


BUILT_INS = {
    "text": text,
    "int": whole,
    "float": lambda value: finite(float(number(value))),
    "decimal": decimal,
    "round": rounded,
    "date": day,
    "timestamp": timestamp,
    "seconds": duration(1),
    "minutes": duration(60),
    "hours": duration(3600),
    "days": duration(86400),
    "abs": lambda x: max(x, negative(x)) if isinstance(x, Decimal) else abs(x),
    "min": lambda a, b: b if b < a else a,
    "max": lambda a, b: b if b > a else a,
    "split": split,
    "lower": str.lower,
    "upper": str.upper,
    "trim": str.strip,
    "starts_with": lambda whole, part: whole[: len(part)] == part,
    "ends_with": lambda whole, part: whole[::-1][: len(part)] == part[::-1],
}
