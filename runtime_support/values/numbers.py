"""Int and Float arithmetic, and conversions, where Python's own are not right."""

import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import Final

from ..errors import BusinessError, InvalidValue
from .decimals import MAX_WORKING_DIGITS, number_in
from .mismatch import describe
from .work import sized, spend

# About 79,000 digits. Squaring doubles an Int's length, so without a bound a few dozen
# statements could fill the memory.
MAX_PRODUCT_BITS: Final = 2**18

# From here on, the time that arithmetic takes grows with the square of the length.
_LONG_BITS: Final = 256
_LONG: Final = 1 << _LONG_BITS

_TOO_LARGE: Final = "a number is too large for a Float"
_BY_ZERO: Final = "cannot divide by zero"


def finite(value: float) -> float:
    if value - value == 0.0:  # Quicker than a call, and false for infinity and NaN.
        return value
    raise BusinessError(_TOO_LARGE)


def widen(value: int) -> float:
    try:
        return float(value)
    except OverflowError:
        raise BusinessError(_TOO_LARGE) from None


def divide(dividend: float, divisor: float) -> float:
    try:
        return dividend / divisor
    except ArithmeticError:
        raise BusinessError(_TOO_LARGE if divisor else _BY_ZERO) from None


def _spend_on(number: int) -> None:
    lengths = number.bit_length() // _LONG_BITS
    spend(lengths * 4 + lengths**2 // 8)


def quotient(dividend: int, divisor: int) -> int:
    """`//`, which truncates toward zero."""
    if not -_LONG < dividend < _LONG:
        _spend_on(dividend)
    try:
        if dividend >= 0:
            return dividend // divisor if divisor > 0 else -(dividend // -divisor)
        return -(-dividend // divisor) if divisor > 0 else dividend // divisor
    except ZeroDivisionError:
        raise BusinessError(_BY_ZERO) from None


def remainder(dividend: int, divisor: int) -> int:
    """`%`, which has the sign of the dividend."""
    if 0 <= dividend < _LONG and divisor > 0:
        return dividend % divisor
    return dividend - quotient(dividend, divisor) * divisor


def multiply(left: int, right: int) -> int:
    product = left * right
    if product.bit_length() > _LONG_BITS:
        if product.bit_length() > MAX_PRODUCT_BITS:
            raise BusinessError(f"a product has more than {MAX_PRODUCT_BITS:,} bits")
        _spend_on(product)
    return product


def total(values: Sequence[float]) -> float:
    """`sum` of Floats, from left to right."""
    spend(len(values))
    if sys.version_info < (3, 12):
        return finite(sum(values, 0.0))
    # Later Pythons round their `sum` differently, and a run must replay alike on all.
    result = 0.0
    for value in values:
        result += value
    return finite(result)


def int_text(value: int) -> str:
    if value.bit_length() > _LONG_BITS:
        _spend_on(value)
    try:
        return str(value)
    except ValueError:
        raise BusinessError("an Int has too many digits to print") from None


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


def _spelled(text: str) -> Decimal:
    if (number := number_in(sized(text))) is None:
        raise InvalidValue(f"expected a number, got {describe(text)}")
    return number


def to_int(value: str | Decimal | float) -> int:
    number = _spelled(value) if isinstance(value, str) else value
    if (
        isinstance(number, Decimal)
        and number
        and number.adjusted() >= MAX_WORKING_DIGITS
    ):
        raise InvalidValue(f"a number has more than {MAX_WORKING_DIGITS:,} digits")
    whole = int(number)
    _spend_on(whole)
    if whole != number:
        raise InvalidValue(f"expected a whole number, got {describe(value)}")
    return whole


def to_float(value: str | Decimal | float) -> float:
    if isinstance(value, int):
        return widen(value)
    return finite(float(_spelled(value) if isinstance(value, str) else value))
