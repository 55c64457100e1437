"""JSON text to data and back, knowing no type of the language."""

from math import isinf

import msgspec

from .mismatch import Mismatch

MAX_DEPTH = 200
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class WrittenNumber(float):
    """A number that a float alone would not give back as written, such as `12.50`."""

    __slots__ = ("digits",)
    digits: str


def read_number(digits: str) -> float:
    """A JSON number with a point or an exponent. A Decimal may yet want its digits."""
    number = float(digits)
    if repr(number) == digits:
        return number
    if isinf(number):
        raise ValueError("a number is out of range")
    written = WrittenNumber(number)
    written.digits = digits
    return written


_decode = msgspec.json.Decoder(float_hook=read_number).decode
json_bytes = msgspec.json.Encoder().encode


def parse(text: str | bytes) -> object:
    """JSON text as data for a codec to decode."""
    try:
        return _decode(text)
    except RecursionError:
        raise Mismatch(TOO_DEEP) from None
    except ValueError as error:
        raise Mismatch(f"not valid JSON ({error})") from None


def json_text(data: object) -> str:
    """Compact JSON for data that is JSON-shaped already."""
    return json_bytes(data).decode()
