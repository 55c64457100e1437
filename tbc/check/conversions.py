"""Which values fit which types.

An Int widens to a Float or a Decimal, a member to its union, and what JSON holds as it
is to Json. A number literal is a Decimal where one is wanted. Nothing else converts.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check.types import (
    APPROVAL,
    BOOLEAN,
    DATE,
    DECIMAL,
    DURATION,
    FLOAT,
    INT,
    JSON,
    TEXT,
    TIMESTAMP,
    Container,
    EnumType,
    ListOf,
    MapOf,
    OptionalOf,
    Ref,
    Scalar,
    Type,
    UnionType,
    Unknown,
    innermost,
)

OPEN_IT = "It may be absent. Open it with `if present … as name`, or use `or_else`."
FLOAT_TO_DECIMAL = (
    "A Float never mixes with a Decimal. Declare it `as Decimal` where it is named,\n"
    "or convert it with `round(…, 2)`."
)
MAX_DECIMAL_DIGITS = 100

_JSON_SCALARS = (TEXT, BOOLEAN, INT, FLOAT, JSON)
# Given values of a wider type, these built-ins give a value of that type.
_KEEP_THEIR_TYPE = ("abs", "min", "max", "sort", "unique", "concat")
_CONVERTERS = {
    (TEXT, DATE): "date(…)",
    (TEXT, TIMESTAMP): "timestamp(…)",
    (TEXT, INT): "int(…)",
    (TEXT, FLOAT): "float(…)",
    (TEXT, DECIMAL): "decimal(…)",
    (DECIMAL, FLOAT): "float(…)",
    (DECIMAL, INT): "int(…)",
    (TIMESTAMP, DATE): "date(…)",
    (INT, DURATION): "days(…)`, `hours(…)`, `minutes(…)` or `seconds(…)",
}


def is_unknown(type: Type) -> bool:
    """Whether an error was already reported about any part of `type`."""
    return isinstance(innermost(type), Unknown)


def is_mixed(context: Type | None) -> bool:
    """Whether values of different types may stand side by side there."""
    held = context and innermost(context)
    return held is JSON or isinstance(held, UnionType)


def unmixed(context: Type | None) -> Type | None:
    """The context for operands, which are computed on before the result converts."""
    return None if is_mixed(context) else context


def has_text_form(type: Type) -> bool:
    return type.has_text if isinstance(type, Scalar) else isinstance(type, EnumType)


def exact_decimal(digits: str | int) -> Decimal | None:
    """The number as a Decimal, unless it is too long for one when written in full."""
    number = Decimal(digits)
    _, figures, exponent = number.as_tuple()
    assert isinstance(exponent, int)
    if max(len(figures) + exponent, 1) - min(exponent, 0) > MAX_DECIMAL_DIGITS:
        return None
    return number if number else number.copy_abs()


class Conversions:
    """`unions` has the members of each union."""

    def __init__(self, unions: Mapping[Ref, Collection[Type]]) -> None:
        self._unions = unions

    def members(self, type: Type | None) -> Collection[Type]:
        return self._unions[type.ref] if isinstance(type, UnionType) else ()

    def inside(self, outer: type[Container], context: Type | None) -> Type | None:
        """The context for what a container holds, given the one for the whole."""
        for each in (context, *self.members(context)):
            if isinstance(each, outer):
                return each.item
        is_json = context is JSON and outer is not OptionalOf
        return context if is_json or isinstance(context, Unknown) else None

    def fits(self, actual: Type, wanted: Type) -> bool:
        """Whether every value of one type converts to the other."""
        return self._widened(actual, wanted) is not None

    def convert(self, value: e.Expression, wanted: Type) -> e.Expression | None:
        """`value` with the type `wanted`, if it can have it."""
        if value.type == wanted:
            return value
        if is_unknown(value.type) or is_unknown(wanted):
            return value if self.fits(value.type, wanted) else None
        if rewritten := self._rewritten(value, wanted):
            return rewritten
        members = self.members(wanted)
        if members and value.type not in members:
            member = next(filter(None, (self.convert(value, m) for m in members)), None)
            return member and e.Include(wanted, value.span, member)
        widened = self._widened(value.type, wanted)
        if widened is None:
            return None
        if widened != value.type:
            value = e.Widen(widened, value.span, value)
        return value if widened == wanted else e.Include(wanted, value.span, value)

    def convert_all(
        self, values: Iterable[e.Expression], wanted: Type
    ) -> tuple[e.Expression, ...] | None:
        converted = []
        for value in values:
            if (each := self.convert(value, wanted)) is None:
                return None
            converted.append(each)
        return tuple(converted)

    def hint(self, actual: Type, wanted: Type) -> str | None:
        """How to get from one type to the other, where the language has a way."""
        is_test = wanted is BOOLEAN
        if isinstance(actual, OptionalOf) and (
            self.fits(actual.item, wanted) or is_test
        ):
            return OPEN_IT
        if is_test and (actual is TEXT or isinstance(actual, ListOf | MapOf)):
            return "To ask whether it holds anything, write `size(…) > 0`."
        if is_test and actual == APPROVAL:
            return 'Test `.decision == "approved"`, or add an `on rejected` block.'
        if isinstance(wanted, EnumType) and actual is TEXT:
            return f"Name a member, as in `{wanted}.member`."
        if wanted in self.members(actual):
            return f"Find out with `match`, and name it in `case {wanted} as name`."
        if isinstance(wanted, OptionalOf) and self.fits(actual, wanted.item):
            return "Wrap it in `some(…)`."
        if isinstance(wanted, ListOf) and self.fits(actual, wanted.item):
            return "Put it in a list: `[…]`."
        if wanted is TEXT and has_text_form(actual):
            return "Convert it with `text(…)`."
        if actual is FLOAT and wanted is INT:
            return "Divide two Ints with `//`, or convert with `int(round(…, 0))`."
        if actual is FLOAT and wanted is DECIMAL:
            return FLOAT_TO_DECIMAL
        if isinstance(actual, Scalar) and isinstance(wanted, Scalar):
            converter = _CONVERTERS.get((actual, wanted))
            return converter and f"Convert it with `{converter}`."
        return None

    def _widened(self, actual: Type, wanted: Type) -> Type | None:
        """`wanted`, but with the member in place of a union. None if nothing fits.

        Values never change, so a container converts when what it holds does.
        """
        if (
            actual == wanted
            or isinstance(actual, Unknown)
            or isinstance(wanted, Unknown)
        ):
            return wanted
        if isinstance(actual, Container) and isinstance(wanted, type(actual)):
            item = self._widened(actual.item, wanted.item)
            return item and type(actual)(item)
        if actual in (members := self.members(wanted)):
            return actual
        if members:
            return next(filter(None, (self._widened(actual, m) for m in members)), None)
        if wanted is JSON:
            while isinstance(actual, ListOf | MapOf):
                actual = actual.item
            return JSON if actual in _JSON_SCALARS else None
        return wanted if actual is INT and wanted in (FLOAT, DECIMAL) else None

    def _rewritten(self, value: e.Expression, wanted: Type) -> e.Expression | None:
        """What is written out part by part is converted part by part."""
        convert = self.convert
        if isinstance(value, e.Literal):
            return _number_as(value, wanted)
        if isinstance(value, e.Conditional):
            sides = self.convert_all((value.then, value.otherwise), wanted)
            if sides is None:
                return None
            return replace(value, type=wanted, then=sides[0], otherwise=sides[1])
        is_inexact = innermost(value.type) is FLOAT and innermost(wanted) is DECIMAL
        if is_inexact and (exact := self._made_exact(value, wanted)):
            return exact
        if not (isinstance(wanted, Container) and isinstance(value.type, type(wanted))):
            return None
        match value:
            case e.Absent() if self.fits(value.type, wanted):
                return e.Absent(wanted, value.span)
            case e.BuiltIn(name="some"):
                if inner := self.convert_all(value.arguments, wanted.item):
                    return replace(value, type=wanted, arguments=inner)
            case e.ListLiteral():
                if (items := self.convert_all(value.items, wanted.item)) is not None:
                    return e.ListLiteral(wanted, value.span, items)
            case e.MapLiteral():
                given = (pair.value for pair in value.pairs)
                if (items := self.convert_all(given, wanted.item)) is not None:
                    pairs = map(e.Pair, (pair.key for pair in value.pairs), items)
                    return e.MapLiteral(wanted, value.span, tuple(pairs))
            case e.Comprehension():
                if element := convert(value.element, wanted.item):
                    return replace(value, type=wanted, element=element)
            case e.MapComprehension():
                if element := convert(value.pair.value, wanted.item):
                    return replace(
                        value, type=wanted, pair=e.Pair(value.pair.key, element)
                    )
        return None

    def _made_exact(self, value: e.Expression, wanted: Type) -> e.Expression | None:
        """Arithmetic that is in Floats only because of its literals, in Decimals."""
        match value:
            case e.Widen():
                return self.convert(value.value, wanted)
            case e.Unary():
                if operand := self.convert(value.operand, wanted):
                    return replace(value, type=wanted, operand=operand)
            case e.Binary(left=left, right=right):
                has_literal = isinstance(left, e.Literal) or isinstance(
                    right, e.Literal
                )
                if (has_literal or left.type is FLOAT) and (
                    sides := self.convert_all((left, right), wanted)
                ):
                    return replace(value, type=wanted, left=sides[0], right=sides[1])
            case e.BuiltIn(name=name) if name in (*_KEEP_THEIR_TYPE, "sum"):
                each = ListOf(wanted) if name == "sum" else wanted
                if arguments := self.convert_all(value.arguments, each):
                    return replace(value, type=wanted, arguments=arguments)
        return None


def _number_as(literal: e.Literal, wanted: Type) -> e.Literal | None:
    number = literal.value
    if literal.type is INT and isinstance(number, int):
        if wanted is FLOAT and abs(number) <= sys.float_info.max:
            return e.Literal(FLOAT, literal.span, float(number), str(number))
        literal = replace(literal, digits=str(number))
    if wanted is DECIMAL and literal.digits:
        exact = exact_decimal(literal.digits)
        return None if exact is None else e.Literal(DECIMAL, literal.span, exact)
    return None
