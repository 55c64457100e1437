"""Which types fit which. Int widens to Float, and nothing else converts."""

import sys

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check.types import (
    APPROVAL,
    BOOLEAN,
    DATE,
    FLOAT,
    INT,
    TEXT,
    EnumType,
    ListOf,
    OptionalOf,
    Scalar,
    Type,
    Unknown,
)

OPEN_IT = "It may be absent. Open it with `if present … as name`."


def is_unknown(type: Type) -> bool:
    """Whether an error was already reported about any part of `type`."""
    while isinstance(type, ListOf | OptionalOf):
        type = type.item
    return isinstance(type, Unknown)


def inside(outer: type[ListOf | OptionalOf], context: Type | None) -> Type | None:
    """The context for what a list or an Optional holds, given the one for the whole."""
    if isinstance(context, outer):
        return context.item
    return context if isinstance(context, Unknown) else None


def fits(actual: Type, wanted: Type) -> bool:
    """Values are immutable, so a List or Optional widens when what it holds does."""
    if actual == wanted or isinstance(actual, Unknown) or isinstance(wanted, Unknown):
        return True
    match actual, wanted:
        case (ListOf(inner), ListOf(outer)) | (OptionalOf(inner), OptionalOf(outer)):
            return fits(inner, outer)
    return actual is INT and wanted is FLOAT


def widen(value: e.Expression, wanted: Type) -> e.Expression:
    """`value`, which fits `wanted`, with that type."""
    if value.type == wanted or is_unknown(value.type) or is_unknown(wanted):
        return value
    match value, wanted:
        case e.Literal(value=int(number)), _ if abs(number) <= sys.float_info.max:
            return e.Literal(wanted, value.span, float(number))
        case e.Absent(), _:
            return e.Absent(wanted, value.span)
        case e.ListLiteral(items=items), ListOf(item):
            items = tuple(widen(each, item) for each in items)
            return e.ListLiteral(wanted, value.span, items)
        case e.Comprehension() as each, ListOf(item):
            return replace(each, type=wanted, element=widen(each.element, item))
        case e.BuiltIn(name="some", arguments=(inner,)), OptionalOf(item):
            return e.BuiltIn(wanted, value.span, "some", (widen(inner, item),))
    return e.Widen(wanted, value.span, value)


def conversion_hint(actual: Type, wanted: Type) -> str | None:
    """How to get from one type to the other, where the language has a way."""
    is_test = wanted is BOOLEAN
    if isinstance(actual, OptionalOf) and (fits(actual.item, wanted) or is_test):
        return OPEN_IT
    if is_test and (actual is TEXT or isinstance(actual, ListOf)):
        return "To ask whether it holds anything, write `size(…) > 0`."
    if is_test and actual == APPROVAL:
        return 'Test `.decision == "approved"`, or add an `on rejected` block.'
    if isinstance(wanted, EnumType) and actual is TEXT:
        return f"Name a member, as in `{wanted}.member`."
    if isinstance(wanted, OptionalOf) and fits(actual, wanted.item):
        return "Wrap it in `some(…)`."
    if isinstance(wanted, ListOf) and fits(actual, wanted.item):
        return "Put it in a list: `[…]`."
    if wanted is TEXT and has_text_form(actual):
        return "Convert it with `text(…)`."
    if wanted is DATE and actual is TEXT:
        return "Convert it with `date(…)`."
    if wanted is INT and actual is FLOAT:
        return "A Float never becomes an Int. To divide two Ints, use `//`."
    return None


def has_text_form(type: Type) -> bool:
    return isinstance(type, Scalar | EnumType)
