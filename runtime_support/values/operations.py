"""The language's operators and built-ins, where Python's own are not exactly right."""

import datetime
import sys
from collections.abc import Callable, Sequence
from math import isfinite
from typing import Final, TypeVar, cast

from ..errors import BusinessError
from .codecs import Some
from .scalars import DATE, Mismatch

T = TypeVar("T")

# About 79,000 digits. Squaring doubles an Int's length, so without a bound a few dozen
# statements could fill the memory.
MAX_PRODUCT_BITS: Final = 2**18

_TOO_LARGE: Final = "a number is too large for a Float"


def number_failure(error: ArithmeticError | ValueError) -> BusinessError:
    """The business failure for what a bare Python operator raised, at the same line."""
    if isinstance(error, BusinessError):
        return error
    if isinstance(error, ZeroDivisionError):
        message = "cannot divide by zero"
    elif isinstance(error, ValueError):
        message = "an Int has too many digits to print"
    else:
        message = _TOO_LARGE
    return BusinessError(message).with_traceback(error.__traceback__)


def finite(value: float) -> float:
    if value - value == 0.0:  # Quicker than a call, and false for infinity and NaN.
        return value
    raise BusinessError(_TOO_LARGE)


def all_finite(values: list[float]) -> list[float]:
    # A finite sum is the quick proof, but finite items can also add up to too much.
    if isfinite(sum(values)) or all(map(isfinite, values)):
        return values
    raise BusinessError(_TOO_LARGE)


def widen(value: int) -> float:
    try:
        return float(value)
    except OverflowError as error:
        raise number_failure(error) from None


def divide(dividend: float, divisor: float) -> float:
    try:
        return dividend / divisor
    except ArithmeticError as error:
        raise number_failure(error) from None


def quotient(dividend: int, divisor: int) -> int:
    """`//`, which truncates toward zero."""
    try:
        if dividend >= 0:
            return dividend // divisor if divisor > 0 else -(dividend // -divisor)
        return -(-dividend // divisor) if divisor > 0 else dividend // divisor
    except ZeroDivisionError as error:
        raise number_failure(error) from None


def remainder(dividend: int, divisor: int) -> int:
    """`%`, which has the sign of the dividend."""
    if dividend >= 0 and divisor > 0:
        return dividend % divisor
    return dividend - quotient(dividend, divisor) * divisor


def multiply(left: int, right: int) -> int:
    product = left * right
    if product.bit_length() > MAX_PRODUCT_BITS:
        raise BusinessError(f"a product has more than {MAX_PRODUCT_BITS:,} bits")
    return product


def total(values: Sequence[float]) -> float:
    """`sum` of Floats, from left to right."""
    if sys.version_info < (3, 12):
        return finite(sum(values, 0.0))
    # Later Pythons round their `sum` differently, and a run must replay alike on all.
    result = 0.0
    for value in values:
        result += value
    return finite(result)


def int_text(value: int) -> str:
    try:
        return str(value)
    except ValueError as error:
        raise number_failure(error) from None


def float_text(value: float) -> str:
    """The shortest form: `2`, `0.1`, with an exponent from `1e+21` and `1e-7` on."""
    if 1e-4 <= abs(value) < 1e16:  # Here `repr` has no exponent.
        return repr(value).removesuffix(".0")
    if value == 0:
        return "0"
    digits, _, exponent = repr(finite(float(value))).partition("e")
    power = int(exponent)
    if not -7 < power < 21:
        return f"{digits}e{power:+}"
    sign, digits = "-" * (value < 0), digits.lstrip("-").replace(".", "")
    if power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return sign + digits.ljust(power + 1, "0")


def parse_date(text: str) -> datetime.date:
    try:
        return DATE.decode(text, depth=0, repair=False)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def frozen(value: T) -> T:
    """The value with every list in it as a tuple."""
    return cast(T, _rebuilt(value, lambda item: item))


def widen_inside(value: T) -> T:
    """Lists or Optionals of Ints, with every Int widened."""
    return cast(T, _rebuilt(value, lambda n: widen(n) if isinstance(n, int) else n))


def _rebuilt(value: object, convert: Callable[[object], object]) -> object:
    if isinstance(value, Some):
        return Some(_rebuilt(value.value, convert))
    if isinstance(value, Sequence) and not isinstance(value, str):
        return tuple([_rebuilt(item, convert) for item in value])
    return convert(value)
