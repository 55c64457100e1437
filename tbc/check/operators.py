"""The types that each operator takes and gives."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.conversions import (
    FLOAT_TO_DECIMAL,
    OPEN_IT,
    has_text_form,
    is_unknown,
    unmixed,
)
from tbc.check.phrases import told_apart
from tbc.check.types import (
    BOOLEAN,
    DATE,
    DECIMAL,
    DURATION,
    FLOAT,
    INT,
    JSON,
    NUMBERS,
    TEXT,
    TIMESTAMP,
    UNKNOWN,
    ListOf,
    MapOf,
    OptionalOf,
    Scalar,
    Type,
    UnionType,
)
from tbc.diagnostics import Edit, Remark
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

SIGNED = (*NUMBERS, DURATION)

_ARITHMETIC = ("+", "-", "*", "/")
_DIVISION = ("/", "//", "%")
_ORDER = ("<", "<=", ">", ">=")
_EQUALITY = ("==", "!=")
_MEMBERSHIP = ("in", "not in")
_TIMES = (DATE, TIMESTAMP, DURATION)
_ON_TIMES: dict[tuple[Type, str, Type], Type] = {
    **{(time, sign, DURATION): time for time in _TIMES for sign in "+-"},
    **{(DURATION, "+", time): time for time in _TIMES},
    **{(time, "-", time): DURATION for time in _TIMES},
}
_TAKES = {
    "+": "two numbers, or a time and a Duration",
    "-": "two numbers, two like times, or a time and a Duration",
    **dict.fromkeys(("*", "/"), "two numbers"),
    **dict.fromkeys(_ORDER, "two numbers, Dates, Timestamps or Durations"),
    **dict.fromkeys(_EQUALITY, "two values of one type, and never an Optional"),
    **dict.fromkeys(_MEMBERSHIP, "an item and a List, a key and a Map, or two Texts"),
    **dict.fromkeys(("//", "%"), "two Ints"),
    "++": "two Texts",
}


def unary(values: Values, node: nodes.Unary, context: Type | None) -> e.Expression:
    operand = values.infer(node.operand, unmixed(context))
    if operand.type in ((BOOLEAN,) if node.operator == "not" else SIGNED):
        return e.Unary(operand.type, node.span, node.operator, operand)
    if node.operator == "-":
        return values.refuse(operand, "a number or a Duration")
    if not is_unknown(operand.type):
        values.report.add(
            Code.OPERANDS,
            node.span,
            f"`not` takes a Boolean, but this is {operand.type}",
            hint="`not` binds tighter than a comparison: write `not (a == b)`.",
        )
    return e.Invalid(UNKNOWN, node.span)


def binary(values: Values, node: nodes.Binary, context: Type | None) -> e.Expression:
    operator = node.operator
    if operator in ("and", "or"):
        left = values.expect(node.left, BOOLEAN)
        right = values.expect(node.right, BOOLEAN)
        return e.Binary(BOOLEAN, node.span, operator, left, right)
    if operator in _MEMBERSHIP:
        return _membership(values, node)

    is_comparison = operator in _ORDER or operator in _EQUALITY
    left, right = values.side_by_side(
        (node.left, node.right), None if is_comparison else unmixed(context)
    )
    if left.type != right.type:
        left = _beside(values, left, right.type, operator)
        right = _beside(values, right, left.type, operator)
    result = _result(operator, left.type, right.type)
    if result is None:
        _refuse(values, node, left, right)
        return e.Invalid(BOOLEAN if is_comparison else UNKNOWN, node.span)
    if operator in _DIVISION and isinstance(right, e.Literal) and right.value == 0:
        values.report.add(Code.ZERO_DIVISOR, right.span, "This divides by zero")
    if result is DATE:
        _refuse_part_of_a_day(values, right if left.type is DATE else left)
    if result in NUMBERS and left.type != right.type:
        left, right = values.convert(left, result), values.convert(right, result)
    return e.Binary(result, node.span, operator, left, right)


def _beside(
    values: Values, value: e.Expression, other: Type, operator: str
) -> e.Expression:
    """In `price * 1.2` and `prices == [1, 2]`, a literal takes the other's type."""
    is_written_out = isinstance(value, e.ListLiteral | e.MapLiteral)
    is_wider = other is JSON or isinstance(other, UnionType)
    if (value.type is FLOAT and other is DECIMAL) or (
        operator in _EQUALITY and (is_written_out or is_wider)
    ):
        return values.conversions.convert(value, other) or value
    return value


def _result(operator: str, left: Type, right: Type) -> Type | None:
    are_numbers = left in NUMBERS and right in NUMBERS
    are_numbers = are_numbers and (left is right or INT in (left, right))
    if operator in _ARITHMETIC and are_numbers:
        widest = right if left is INT else left
        return FLOAT if widest is INT and operator == "/" else widest
    is_ordered = left is right and isinstance(left, Scalar) and left.is_ordered
    if operator in _ORDER and (are_numbers or is_ordered):
        return BOOLEAN
    if operator in _EQUALITY and (are_numbers or left == right):
        return None if isinstance(left, OptionalOf) else BOOLEAN
    if operator in ("//", "%") and left is right is INT:
        return INT
    if operator == "++" and left is right is TEXT:
        return TEXT
    return _ON_TIMES.get((left, operator, right))


def _membership(values: Values, node: nodes.Binary) -> e.Expression:
    convert = values.conversions.convert
    left = values.infer(node.left)
    is_empty_map = isinstance(node.right, nodes.MapLiteral) and not node.right.pairs
    right = values.infer(node.right, (MapOf if is_empty_map else ListOf)(left.type))
    item: e.Expression | None = None
    if right.type is TEXT or isinstance(right.type, MapOf):
        item = convert(left, TEXT)
    elif isinstance(right.type, ListOf) and not isinstance(right.type.item, OptionalOf):
        item = convert(left, right.type.item)
        may_widen = item is None and not isinstance(left.type, OptionalOf)
        if may_widen and (wider := convert(right, ListOf(left.type))):
            item, right = left, wider
    if item is None:
        _refuse(values, node, left, right)
        return e.Invalid(BOOLEAN, node.span)
    return e.Binary(BOOLEAN, node.span, node.operator, item, right)


def _refuse_part_of_a_day(values: Values, duration: e.Expression) -> None:
    length = duration.value if isinstance(duration, e.Literal) else None
    if isinstance(length, datetime.timedelta) and length % datetime.timedelta(days=1):
        message, hint = "A Date moves by whole days", "Use a Timestamp, or `days(…)`."
        values.report.add(Code.OUT_OF_RANGE, duration.span, message, hint=hint)


def _refuse(
    values: Values, node: nodes.Binary, left: e.Expression, right: e.Expression
) -> None:
    operator, types = node.operator, (left.type, right.type)
    if any(map(is_unknown, types)):
        return
    joins_text = operator == "+" and types == (TEXT, TEXT)
    names = told_apart(*types) if left.type != right.type else (str(left.type),) * 2
    values.report.add(
        Code.OPERANDS,
        node.operator_span,
        f"`{operator}` takes {_TAKES[operator]}, but has {names[0]} and {names[1]}",
        Remark(left.span, names[0]),
        Remark(right.span, names[1]),
        hint=(
            "Join Text with `++`."
            if joins_text
            else _hint(values, operator, left, right)
        ),
        edit=Edit(node.operator_span, "++") if joins_text else None,
    )


def _hint(
    values: Values, operator: str, left: e.Expression, right: e.Expression
) -> str | None:
    types = left.type, right.type
    if any(isinstance(type, OptionalOf) for type in types):
        return OPEN_IT
    if operator in ("+", "++") and all(isinstance(type, ListOf) for type in types):
        return "Join lists with `concat(a, b)`."
    if operator == "+" and TEXT in types:
        return "Join Text with `++`, and convert other values with `text(…)`."
    if operator == "++" and all(map(has_text_form, types)):
        return "Convert other values with `text(…)`."
    if {*types} == {FLOAT, DECIMAL}:
        return FLOAT_TO_DECIMAL
    if {*types} == {DATE, TIMESTAMP}:
        return "Take the Timestamp's day with `date(…)`."
    if {*types} & {*_TIMES} and {*types} & {*NUMBERS}:
        return (
            "Make a Duration with `days(…)`, `hours(…)`, `minutes(…)` or `seconds(…)`."
        )
    if isinstance(left, e.Binary) and {left.operator, operator} <= {*_ORDER, "=="}:
        return "Comparisons do not chain. Write `a < b and b < c`."
    if operator in (*_ORDER, *_EQUALITY) and TEXT in types:
        other = right.type if left.type is TEXT else left.type
        if other not in (TEXT, BOOLEAN):
            return values.conversions.hint(TEXT, other)
    return None
