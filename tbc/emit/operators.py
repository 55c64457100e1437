"""Operators: Python's own where they are exactly right, and a helper where not.

Python floors `//` and `%`, rounds Decimals by the host's context, lets a Float become
infinite, raises errors of its own, and multiplies Ints until memory runs out.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, Literal, assert_never

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check.expressions import Expression
from tbc.check.types import DECIMAL, DURATION, FLOAT, INT, JSON, MapOf, OptionalOf
from tbc.check.walk import operands
from tbc.emit import python as py
from tbc.emit.analysis import is_flat
from tbc.emit.decimals import compared, decimal_arithmetic
from tbc.emit.python import Code

if TYPE_CHECKING:
    from tbc.emit.expressions import Expressions

_OPPOSITES: Final[dict[e.BinaryOperator, e.BinaryOperator]] = {
    **{"==": "!=", "!=": "==", "in": "not in", "not in": "in"},
    **{"<": ">=", ">=": "<", ">": "<=", "<=": ">"},
}


def unary(code: Expressions, node: e.Unary) -> Code:
    if node.operator == "not":
        return negation(code, node.operand)
    if node.type == DECIMAL:
        return py.call(py.attribute(code.value(node.operand), "copy_negate"))
    return py.unary("-", code.value(node.operand))


def negation(code: Expressions, node: Expression) -> Code:
    """`a > b` for the opposite of `a <= b`, unless either may be no number at all."""
    if isinstance(node, e.Unary):
        return code.value(node.operand)
    is_comparison = isinstance(node, e.Binary) and node.operator in _OPPOSITES
    if is_comparison and not any(map(may_be_infinite, operands(node))):
        assert isinstance(node, e.Binary)
        return binary(code, replace(node, operator=_OPPOSITES[node.operator]))
    return py.unary("not", code.value(node))


def binary(code: Expressions, node: e.Binary) -> Code:
    operator, left, right = node.operator, node.left, node.right
    match operator:
        case "and" | "or" | "<" | "<=" | ">" | ">=":
            return _plain(code, node)
        case "==" | "!=":
            if is_flat(code.scope.program, left.type):
                return _plain(code, node)
            equal = code.scope.call("tb.equal", code.value(left), code.value(right))
            return equal if operator == "==" else py.unary("not", equal)
        case "in" | "not in":
            is_spelled_out = isinstance(right, e.ListLiteral) and right.items
            is_quick = is_spelled_out and is_flat(code.scope.program, left.type)
            if is_quick or isinstance(right.type, MapOf):
                return py.binary(code.stored(left), operator, code.items(right))
            found = code.scope.call("tb.is_in", code.stored(left), code.items(right))
            return found if operator == "in" else py.unary("not", found)
        case "++":
            return code.built_text(node)
        case "+" | "-" | "*" | "/":
            return _arithmetic(code, node, operator)
        case "//" | "%":
            helper = "tb.quotient" if operator == "//" else "tb.remainder"
            return code.scope.call(helper, code.value(left), code.value(right))
        case _:
            assert_never(operator)


def may_be_infinite(node: Expression) -> bool:
    """Stored Floats are finite, so only fresh arithmetic on them can overflow."""
    if isinstance(node, e.Unary):
        return may_be_infinite(node.operand)
    if isinstance(node, e.Conditional):
        return may_be_infinite(node.then) or may_be_infinite(node.otherwise)
    return isinstance(node, e.Binary) and node.type == node.left.type == FLOAT


def may_be_new_int(node: Expression) -> bool:
    """Whether it may be an Int of any length, whose making no helper has counted."""
    is_some = isinstance(node, e.BuiltIn) and node.name == "some"
    if is_some or isinstance(node, e.Include | e.Conditional):
        return any(map(may_be_new_int, operands(node)))
    if isinstance(node, e.Widen):
        return node.type == JSON and may_be_new_int(node.value)
    if isinstance(node, e.Binary) and node.type == INT:
        return node.operator in ("+", "-") or _has_fixed_factor(node)
    if isinstance(node, e.BuiltIn) and node.name in ("size", "int"):
        return False
    is_made = isinstance(node, e.LocalValue | e.Unary | e.BuiltIn | e.FunctionCall)
    return is_made and node.type in (INT, OptionalOf(INT))


def _has_fixed_factor(node: e.Binary) -> bool:
    is_fixed = (isinstance(x, e.Literal | e.ConstantValue) for x in operands(node))
    return node.operator == "*" and any(is_fixed)


def _arithmetic(
    code: Expressions, node: e.Binary, operator: Literal["+", "-", "*", "/"]
) -> Code:
    left, right = node.left, node.right
    if node.type == DECIMAL:
        return decimal_arithmetic(code, node)
    if DURATION in (left.type, right.type):
        helper = "tb.later" if operator == "+" else "tb.earlier"
        if right.type != DURATION:
            return code.scope.call(helper, by=code.value(left), start=code.value(right))
        return code.scope.call(helper, code.value(left), code.value(right))
    if operator == "*" and node.type == INT and not _has_fixed_factor(node):
        return code.scope.call("tb.multiply", code.value(left), code.value(right))
    # A literal divisor is never zero, and Float division raises nothing else.
    if operator == "/" and not (left.type == FLOAT and isinstance(right, e.Literal)):
        return code.scope.call("tb.divide", code.value(left), code.value(right))
    return _plain(code, node)


def _plain(code: Expressions, node: e.Binary) -> Code:
    left, right = compared(node.left, node.right), compared(node.right, node.left)
    return py.binary(code.value(left), node.operator, code.value(right))
