"""The types that each operator takes and gives."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.conversions import (
    OPEN_IT,
    conversion_hint,
    fits,
    has_text_form,
    is_unknown,
    widen,
)
from tbc.check.phrases import told_apart
from tbc.check.types import (
    BOOLEAN,
    DATE,
    FLOAT,
    INT,
    NUMBERS,
    TEXT,
    UNKNOWN,
    ListOf,
    OptionalOf,
    Type,
)
from tbc.diagnostics import Edit, Label
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

_ARITHMETIC = ("+", "-", "*", "/")
_DIVISION = ("/", "//", "%")
_ORDER = ("<", "<=", ">", ">=")
_EQUALITY = ("==", "!=")
_TAKES = {
    **dict.fromkeys(_ARITHMETIC, "two numbers"),
    **dict.fromkeys(_ORDER, "two numbers or two Dates"),
    **dict.fromkeys(_EQUALITY, "two values of one type, and never an Optional"),
    **dict.fromkeys(("//", "%"), "two Ints"),
    "++": "two Texts",
}


def unary(values: Values, node: nodes.Unary, context: Type | None) -> e.Expression:
    operand = values.infer(node.operand, context)
    if operand.type in ((BOOLEAN,) if node.operator == "not" else NUMBERS):
        return e.Unary(operand.type, node.span, node.operator, operand)
    if node.operator == "-":
        return values.refuse(operand, "a number")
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

    is_comparison = operator in _ORDER or operator in _EQUALITY
    left, right = values.side_by_side(
        (node.left, node.right), None if is_comparison else context
    )
    if operator in _EQUALITY:
        left, right = _as_written(left, right.type), _as_written(right, left.type)
    result = _result(operator, left.type, right.type)
    if result is None:
        if not is_unknown(left.type) and not is_unknown(right.type):
            _refuse(values, node, left, right)
        return e.Invalid(BOOLEAN if is_comparison else UNKNOWN, node.span)
    if operator in _DIVISION and isinstance(right, e.Literal) and right.value == 0:
        values.report.add(Code.ZERO_DIVISOR, right.span, "This divides by zero")
    if not is_comparison and left.type != right.type:
        left, right = widen(left, FLOAT), widen(right, FLOAT)
    return e.Binary(result, node.span, operator, left, right)


def _as_written(value: e.Expression, other: Type) -> e.Expression:
    """In `prices == [1, 2]`, the literal is a List of Float as it is anywhere else."""
    if isinstance(value, e.ListLiteral) and fits(value.type, other):
        return widen(value, other)
    return value


def _result(operator: str, left: Type, right: Type) -> Type | None:
    are_numbers = left in NUMBERS and right in NUMBERS
    if operator in _ARITHMETIC and are_numbers:
        return INT if left is right is INT and operator != "/" else FLOAT
    if operator in _ORDER and (are_numbers or left is right is DATE):
        return BOOLEAN
    if operator in _EQUALITY and (are_numbers or left == right):
        return None if isinstance(left, OptionalOf) else BOOLEAN
    if operator in ("//", "%") and left is right is INT:
        return INT
    return TEXT if operator == "++" and left is right is TEXT else None


def _refuse(
    values: Values, node: nodes.Binary, left: e.Expression, right: e.Expression
) -> None:
    operator, types = node.operator, (left.type, right.type)
    hint = edit = None
    if any(isinstance(type, OptionalOf) for type in types):
        hint = OPEN_IT
    elif operator == "+" and types == (TEXT, TEXT):
        hint, edit = "Join Text with `++`.", Edit(node.operator_span, "++")
    elif operator in ("+", "++") and all(isinstance(type, ListOf) for type in types):
        hint = "Join lists with `concat(a, b)`."
    elif operator == "+" and TEXT in types:
        hint = "Join Text with `++`, and convert other values with `text(…)`."
    elif operator == "++" and all(map(has_text_form, types)):
        hint = "Convert other values with `text(…)`."
    elif isinstance(left, e.Binary) and {left.operator, operator} <= {*_ORDER, "=="}:
        hint = "Comparisons do not chain. Write `a < b and b < c`."
    elif operator in (*_ORDER, *_EQUALITY) and TEXT in types:
        other = right.type if left.type is TEXT else left.type
        hint = conversion_hint(TEXT, other) if other not in (TEXT, BOOLEAN) else None
    names = told_apart(*types) if left.type != right.type else (str(left.type),) * 2
    values.report.add(
        Code.OPERANDS,
        node.operator_span,
        f"`{operator}` takes {_TAKES[operator]}, but has {names[0]} and {names[1]}",
        Label(left.span, names[0]),
        Label(right.span, names[1]),
        hint=hint,
        edit=edit,
    )
