"""Arithmetic on Decimals, which Python's operators would round by the host's context.

One operation is a call of its helper. A formula of several is written as it stands, and
computed in a context of our own: `tb.exact(lambda: net * (1 - off) + fee)`.
"""

from __future__ import annotations

from decimal import Decimal
from typing import TYPE_CHECKING, Final, TypeGuard

from tbc.check import expressions as e
from tbc.check.expressions import Expression
from tbc.check.program import Function, Program
from tbc.check.types import DECIMAL, INT
from tbc.check.walk import within
from tbc.emit import python as py
from tbc.emit.python import Code

if TYPE_CHECKING:
    from tbc.emit.expressions import Expressions

_HELPERS: Final = {
    "+": "tb.add_decimals",
    "-": "tb.subtract_decimals",
    "*": "tb.multiply_decimals",
    "/": "tb.divide_decimals",
}


def decimal_arithmetic(code: Expressions, node: e.Binary) -> Code:
    inner = [each for each in (node.left, node.right) if _is_operation(each)]
    if inner and not _recurses(code.scope.program, node):
        return code.scope.call("tb.exact", py.deferred(_formula(code, node)))
    operands = (code.value(_unwidened(each)) for each in (node.left, node.right))
    return code.scope.call(_HELPERS[node.operator], *operands)


def _formula(code: Expressions, node: Expression) -> Code:
    if not _is_operation(node):
        return code.value(_unwidened(node))
    left, right = _formula(code, node.left), _formula(code, node.right)
    if node.operator == "/":  # It alone rounds.
        return code.scope.call(_HELPERS["/"], left, right)
    if all(_unwidened(each).type != DECIMAL for each in (node.left, node.right)):
        left = code.value(node.left)
    return py.binary(left, node.operator, right)


def _is_operation(node: Expression) -> TypeGuard[e.Binary]:
    return isinstance(node, e.Binary) and node.type == DECIMAL


def _unwidened(node: Expression) -> Expression:
    """A short Int will do as it is."""
    match node:
        case e.Widen() if _is_short(node.value):
            return node.value
        case e.Literal(value=Decimal() as number) if not number.as_tuple().exponent:
            return e.Literal(INT, node.span, int(number))
    return node


def compared(node: Expression, other: Expression) -> Expression:
    """One side of a comparison."""
    if (node.type, other.type) == (INT, DECIMAL) and not _is_short(node):
        return e.Widen(DECIMAL, node.span, node)
    return node


def _is_short(node: Expression) -> bool:
    """Python's own conversion of a long Int is slow, and would count as no work."""
    is_size = isinstance(node, e.BuiltIn) and node.name == "size"
    return is_size or isinstance(node, e.Literal | e.ConstantValue)


def _recurses(program: Program, node: Expression) -> bool:
    """Through a `lambda`, Python's stack would not hold the depth that is allowed."""
    called = (
        program[x.target] for x in within([node]) if isinstance(x, e.FunctionCall)
    )
    return any(isinstance(each, Function) and each.recursive for each in called)
