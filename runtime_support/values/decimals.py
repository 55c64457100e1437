"""Decimal: its codec and its arithmetic. Neither reads the host's decimal context."""

import re
from collections.abc import Callable, Sequence
from decimal import (
    ROUND_HALF_EVEN,
    ROUND_HALF_UP,
    Clamped,
    Context,
    Decimal,
    DecimalException,
    DivisionByZero,
    InvalidOperation,
    Overflow,
    Rounded,
    Subnormal,
    getcontext,
    setcontext,
)
from functools import partial
from typing import Any

from ..errors import BusinessError
from ..provider import Json
from .codec import STRICT, Codec, Definitions, Reading, Writing
from .json_syntax import WrittenNumber
from .mismatch import Mismatch, describe
from .scalars import INT
from .work import sized, spend

MAX_DIGITS = 100
# On the way to a rounded result, as in compound interest, many more are needed.
MAX_WORKING_DIGITS = 10_000
QUOTIENT_DIGITS = 34

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,6})?")
_TOO_LONG = f"a Decimal may have at most {MAX_DIGITS} digits"


def _context(digits: int, span: int, rounding: str | None = None) -> Context:
    """Without a `rounding`, one that refuses to round."""
    traps = [Clamped, DivisionByZero, InvalidOperation, Overflow, Subnormal]
    return Context(
        prec=digits,
        rounding=rounding or ROUND_HALF_EVEN,
        Emin=-span,
        Emax=span,
        capitals=1,
        clamp=0,
        traps=traps if rounding else [*traps, Rounded],
    )


_SHORT = _context(MAX_DIGITS, MAX_DIGITS)
_LONG = _context(MAX_WORKING_DIGITS, MAX_WORKING_DIGITS)
_QUOTIENT = _context(QUOTIENT_DIGITS, MAX_WORKING_DIGITS, ROUND_HALF_EVEN)
_ROUNDING = _context(MAX_WORKING_DIGITS, MAX_WORKING_DIGITS, ROUND_HALF_UP)


def _in_full(number: Decimal) -> str:
    return format(number if number else number.copy_abs(), "f")


def _plain(number: Decimal) -> Decimal:
    """200 for 2E+2, whose products would have fewer places than its text implies."""
    return Decimal(_in_full(number))


def _digits(number: Decimal) -> int:
    """How many it has when written without an exponent."""
    places = -int(number.as_tuple().exponent)
    return max(number.adjusted(), 0) + 1 + max(places, 0)


def places_of(number: Decimal) -> int:
    """Trailing zeros aside."""
    return len(_in_full(number).partition(".")[2].rstrip("0"))


def number_in(text: str) -> Decimal | None:
    """The number that a text spells. `Decimal` also takes `1_0` and `NaN`."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


class DecimalCodec(Codec):
    name, json_type, held_as = "Decimal", "string", Decimal

    def check(self, value: object) -> Decimal:
        if type(value) is not Decimal:
            if type(value) is float:
                raise Mismatch(
                    f"expected Decimal, got the float {value!r}, which is not exact: "
                    f'write Decimal("{value!r}")'
                )
            if isinstance(value, bool) or not isinstance(value, Decimal | int):
                raise self.mismatch(value)
            if isinstance(value, int) and abs(value) >= 10**MAX_DIGITS:
                raise Mismatch(_TOO_LONG)
            value = Decimal(value)
        if not value.is_finite():
            raise Mismatch(f"expected a finite Decimal, got {value}")
        spelled = _SHORT.to_sci_string(value)
        if value and len(spelled) <= MAX_DIGITS and "E" not in spelled:
            return value
        if _digits(value) > MAX_DIGITS:
            raise Mismatch(_TOO_LONG)
        return _plain(value)

    def read(self, data: object, depth: int, reading: Reading) -> Decimal:
        if isinstance(data, float):
            data = data.digits if type(data) is WrittenNumber else repr(float(data))
        if isinstance(data, str):
            if (number := number_in(data)) is None:
                example = 'a Decimal such as "12.50"'
                raise Mismatch(f"expected {example}, got {describe(data)}")
            data = number
        return self.check(data)

    def write(self, value: Any, depth: int, writing: Writing) -> str:
        return _in_full(self.check(value))

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        # A model is asked for text, since a server on the way may round a number.
        kind: Json = "string" if definitions.for_model else ["string", "number"]
        return {"type": kind, "pattern": r"^-?[0-9]+(\.[0-9]+)?$"}

    def accepts(self, other: Codec) -> bool:
        return other.unconstrained in (self, INT)


DECIMAL = DecimalCodec()

Operand = Decimal | int


def _long(
    operation: Callable[[Decimal, Decimal], Decimal], left: Operand, right: Operand
) -> Decimal:
    """Arithmetic on numbers of any length, charged by that length."""
    operands = to_decimal(left), to_decimal(right)
    spend(sum(map(_digits, operands)) // 8 + 1)
    try:
        return operation(*operands)
    except DecimalException:
        raise _too_many_digits() from None


def _too_many_digits() -> BusinessError:
    return BusinessError(f"a number needs more than {MAX_WORKING_DIGITS:,} digits")


def _exact(
    operation: Callable[[Context, Operand, Operand], Decimal],
) -> Callable[[Operand, Operand], Decimal]:
    def compute(left: Operand, right: Operand) -> Decimal:
        try:
            return operation(_SHORT, left, right)
        except DecimalException:
            return _long(partial(operation, _LONG), left, right)

    return compute


add_decimals = _exact(Context.add)
subtract_decimals = _exact(Context.subtract)
multiply_decimals = _exact(Context.multiply)


def exact(formula: Callable[[], Decimal]) -> Decimal:
    """Computes it with Python's operators, in a context that never rounds."""
    hosts = getcontext()
    setcontext(_LONG)
    try:
        result = formula()
    except DecimalException:
        raise _too_many_digits() from None
    finally:
        setcontext(hosts)
    if (digits := len(_LONG.to_sci_string(result))) > MAX_DIGITS:
        spend(digits // 8)
    return result


def divide_decimals(dividend: Operand, divisor: Operand) -> Decimal:
    if not divisor:
        raise BusinessError("cannot divide by zero")
    return _plain(_long(_QUOTIENT.divide, dividend, divisor))


def sum_decimals(numbers: Sequence[Operand]) -> Decimal:
    spend(len(numbers))
    result = Decimal(0)
    for number in numbers:
        result = add_decimals(result, number)
    return result


def rounded(number: Decimal | float, places: int) -> Decimal:
    """With exactly that many places, and halves away from zero."""
    if not 0 <= places <= MAX_DIGITS:
        raise BusinessError(f"`round` takes 0 to {MAX_DIGITS} places")
    result = _long(_ROUNDING.quantize, to_decimal(number), Decimal((0, (1,), -places)))
    return result if result else result.copy_abs()


def to_decimal(value: str | Decimal | float) -> Decimal:
    if isinstance(value, Decimal):
        return value
    if isinstance(value, int):
        if (bits := value.bit_length()) >= 256:
            if bits > MAX_WORKING_DIGITS * 10 // 3:
                raise _too_many_digits()
            spend((bits // 256) ** 2)
        return Decimal(value)
    if isinstance(value, float):
        return _plain(Decimal(repr(value)))
    try:
        return DECIMAL.read(sized(value), 0, STRICT)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def decimal_text(number: Decimal) -> str:
    return sized(_in_full(number))
