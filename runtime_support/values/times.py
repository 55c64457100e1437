"""Date, Timestamp and Duration: their codecs and their arithmetic."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Generic, TypeVar

from ..errors import BusinessError
from ..provider import Json
from .codec import STRICT, Codec, Definitions, Reading, Writing
from .decimals import add_decimals, multiply_decimals, rounded, to_decimal
from .mismatch import Mismatch, describe

T = TypeVar("T")
Shifted = TypeVar("Shifted", datetime, date, timedelta)

_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_AMOUNT = r"([0-9]{1,20}(?:\.[0-9]{1,20})?)"
_MICROSECOND = timedelta(microseconds=1)
# Python's range is lopsided, so its longest cannot be negated.
_LONGEST = -timedelta.min
_TOO_LONG = f"a Duration may be at most {_LONGEST.days:,} days"
_SECOND = 1_000_000
_MINUTE, _HOUR, _WHOLE_DAY = 60 * _SECOND, 3600 * _SECOND, 86_400 * _SECOND


class _SpelledCodec(Codec, Generic[T]):
    """A type whose JSON form is a text in a standard format."""

    json_type = "string"
    quick = "type({0}) is {held_as}"
    format: str  # as JSON Schema names it
    expected: str
    syntax: str

    def from_spelling(self, spelling: re.Match[str]) -> T:
        raise NotImplementedError

    def read(self, data: object, depth: int, reading: Reading) -> T:
        if type(data) is str and (spelling := re.fullmatch(self.syntax, data)):
            try:
                return self.from_spelling(spelling)
            except (ValueError, OverflowError):
                pass
        raise Mismatch(f"expected {self.expected}, got {describe(data)}")

    def from_text(self, text: str) -> T:
        """For `date(…)` and the like, where a bad text is a business failure."""
        try:
            return self.read(text, 0, STRICT)
        except Mismatch as mismatch:
            raise mismatch.invalid() from None

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {"type": "string", "format": self.format}


class DateCodec(_SpelledCodec[date]):
    name, held_as, format = "Date", date, "date"
    expected = "a Date as YYYY-MM-DD"
    syntax = _DAY

    def check(self, value: object) -> date:
        if not isinstance(value, date) or isinstance(value, datetime):
            raise self.mismatch(value)
        return date(value.year, value.month, value.day)  # never a subclass

    def from_spelling(self, spelling: re.Match[str]) -> date:
        return date.fromisoformat(spelling[0])

    def write(self, value: Any, depth: int, writing: Writing) -> str:
        return date.isoformat(value)

    def is_native(self, depth: int = 0) -> bool:
        return True


class TimestampCodec(_SpelledCodec[datetime]):
    name, held_as, format = "Timestamp", datetime, "date-time"
    quick = "type({0}) is {held_as} and {0}.tzinfo is UTC"
    expected = "a Timestamp with its offset, such as 2024-03-01T09:30:00Z"
    syntax = (
        _DAY + r"[Tt ][0-2][0-9]:[0-5][0-9]:[0-5][0-9](\.[0-9]+)?"
        "([Zz]|[+-][0-2][0-9]:[0-5][0-9])"
    )

    def check(self, value: object) -> datetime:
        if not isinstance(value, datetime):
            raise self.mismatch(value)
        if value.utcoffset() is None:
            raise Mismatch("expected Timestamp, got a datetime with no time zone")
        try:
            value = value.astimezone(UTC)
        except OverflowError:
            raise Mismatch("expected a Timestamp in the years 1 to 9999") from None
        return datetime.combine(value.date(), value.time(), UTC)  # never a subclass

    def from_spelling(self, spelling: re.Match[str]) -> datetime:
        return datetime.fromisoformat(spelling[0].upper()).astimezone(UTC)

    def write(self, value: Any, depth: int, writing: Writing) -> str:
        return timestamp_text(value)


class DurationCodec(_SpelledCodec[timedelta]):
    name, held_as, format = "Duration", timedelta, "duration"
    quick = "type({0}) is {held_as} and {0}.days < " + str(_LONGEST.days)
    expected = "a Duration in days and smaller units, such as P2DT1H30M"
    syntax = (
        f"(-?)P(?=.)(?:{_AMOUNT}D)?"
        f"(?:T(?=.)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?"
    )

    def check(self, value: object) -> timedelta:
        if not isinstance(value, timedelta):
            raise self.mismatch(value)
        if not -_LONGEST <= value <= _LONGEST:
            raise Mismatch(_TOO_LONG)
        return timedelta(value.days, value.seconds, value.microseconds)

    def from_spelling(self, spelling: re.Match[str]) -> timedelta:
        negative, *amounts = spelling.groups()
        total = Decimal(0)
        for amount, unit in zip(
            amounts, (_WHOLE_DAY, _HOUR, _MINUTE, _SECOND), strict=True
        ):
            if amount:
                total = add_decimals(total, multiply_decimals(Decimal(amount), unit))
        return self.check(_MICROSECOND * (-int(total) if negative else int(total)))

    def write(self, value: Any, depth: int, writing: Writing) -> str:
        return duration_text(value)

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        # The format alone would allow months and years, which have no fixed length.
        hint = "In days and smaller units, such as P2DT1H30M."
        return {**super().schema(definitions), "description": hint}


DATE, TIMESTAMP, DURATION = DateCodec(), TimestampCodec(), DurationCodec()
parse_date, parse_timestamp = DATE.from_text, TIMESTAMP.from_text


def _fraction(microseconds: int) -> str:
    return f".{microseconds:06}".rstrip("0") if microseconds else ""


def timestamp_text(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    return f"{moment.isoformat()[:19]}{_fraction(moment.microsecond)}Z"


def duration_text(duration: timedelta) -> str:
    signed = duration // _MICROSECOND
    whole_days, rest = divmod(abs(signed), _WHOLE_DAY)
    day = f"{whole_days}D" if whole_days else ""
    time = ""
    for unit, letter in ((_HOUR, "H"), (_MINUTE, "M")):
        amount, rest = divmod(rest, unit)
        time += f"{amount}{letter}" if amount else ""
    if rest or not signed:
        time += f"{rest // _SECOND}{_fraction(rest % _SECOND)}S"
    return f"{'-' * (signed < 0)}P{day}{time and 'T'}{time}"


def _duration(amount: Decimal | float, unit: int) -> timedelta:
    if not isinstance(amount, int):
        amount, unit = int(rounded(multiply_decimals(to_decimal(amount), unit), 0)), 1
    if abs(amount * unit) > _LONGEST.days * _WHOLE_DAY:
        raise BusinessError(_TOO_LONG)
    return _MICROSECOND * (amount * unit)


def seconds(amount: Decimal | float) -> timedelta:
    return _duration(amount, _SECOND)


def minutes(amount: Decimal | float) -> timedelta:
    return _duration(amount, _MINUTE)


def hours(amount: Decimal | float) -> timedelta:
    return _duration(amount, _HOUR)


def days(amount: Decimal | float) -> timedelta:
    return _duration(amount, _WHOLE_DAY)


def _shifted(start: Shifted, by: timedelta, sign: int) -> Shifted:
    if isinstance(start, timedelta):
        return _duration(start // _MICROSECOND + sign * (by // _MICROSECOND), 1)
    if type(start) is date and (by.seconds or by.microseconds):
        raise BusinessError(f"a Date moves by whole days, not by {duration_text(by)}")
    try:
        if isinstance(start, datetime):
            # In a zone with summer time, Python would count by the clock on the wall.
            return start.astimezone(UTC) + sign * by
        return start + sign * by
    except OverflowError:
        raise BusinessError("a time is out of range") from None


def later(start: Shifted, by: timedelta) -> Shifted:
    return _shifted(start, by, 1)


def earlier(start: Shifted, by: timedelta) -> Shifted:
    return _shifted(start, by, -1)
