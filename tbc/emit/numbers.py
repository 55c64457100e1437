"""Arithmetic: where Python's own operators are exactly right, and what to call if not.

Python differs from the language in four ways. It floors `//` and `%`; it lets a Float
become infinite; it raises its own errors on a zero divisor or an Int too large to
widen; and it multiplies Ints until memory runs out.

A function is written with bare operators, inside one `try` that turns Python's errors
into business failures and costs nothing until then. Other bodies call helpers, because
a `try` there would also catch what the host's code raises.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.expressions import Expression
from tbc.check.program import Constant
from tbc.check.types import FLOAT, INT, RecordType
from tbc.emit import python as py
from tbc.emit.analysis import is_path, root_of
from tbc.emit.python import Code

if TYPE_CHECKING:
    from tbc.emit.expressions import Expressions


class Numbers:
    def __init__(self, expressions: Expressions) -> None:
        self._code = expressions
        self._frame = expressions.frame
        self._scope = expressions.frame.scope

    def arithmetic(self, node: e.Binary) -> Code:
        if node.operator in ("//", "%"):
            return self._truncating(node)
        left = self._operand(node.left, beside=node.right)
        right = self._operand(node.right, beside=node.left)
        if node.operator == "/" and not self._divides_safely(node):
            if not self._frame.try_guard("ArithmeticError"):
                return self._scope.call("tb.divide", left, right)
        elif node.operator == "*" and node.type == INT and self._may_explode(node):
            return self._scope.call("tb.multiply", left, right)
        return py.binary(left, node.operator, right)

    def divisibility(self, node: e.Binary) -> Code | None:
        """`n % 2 == 0`, where flooring and truncating agree."""
        left = node.left
        if not (isinstance(left, e.Binary) and left.operator == "%"):
            return None
        if node.operator not in ("==", "!=") or self._known(node.right) != 0:
            return None
        if not self._known(left.right):
            return None
        value = self._code.value
        remainder = py.binary(value(left.left), "%", value(left.right))
        return py.binary(remainder, node.operator, value(node.right))

    def widened(self, integer: Expression) -> Code:
        widen = "float" if self._python_may_widen(integer) else "tb.widen"
        return self._scope.call(widen, self._code.value(integer))

    def may_be_infinite(self, node: Expression) -> bool:
        """Stored Floats are finite, so only fresh arithmetic can overflow."""
        if isinstance(node, e.Unary):
            return self.may_be_infinite(node.operand)
        if (
            not isinstance(node, e.Binary)
            or node.type != FLOAT
            or node.left.type == INT
        ):
            return False
        if self.may_be_infinite(node.left) or self.may_be_infinite(node.right):
            return True
        left, right = self._known(node.left), self._known(node.right)
        known = [abs(each) for each in (left, right) if each is not None]
        match node.operator:
            case "/":
                return right is None or abs(right) < 1
            case "*":
                return not known or min(known) > 1
            case _:  # Less than half a step of the largest Float is rounded away.
                return not known or min(known) > 1e290

    def is_small(self, integer: Expression) -> bool:
        """Whether an Int can surely be widened and printed."""
        if isinstance(integer, e.BuiltIn) and integer.name == "size":
            return True
        return all(n is not None and abs(n) < 1e308 for n in self._bounds(integer))

    def _operand(self, node: Expression, beside: Expression) -> Code:
        # Next to a Float, Python does the widening itself.
        if isinstance(node, e.Widen) and not isinstance(beside, e.Widen):
            node = node.value if self._python_may_widen(node.value) else node
        return self._code.value(node)

    def _python_may_widen(self, integer: Expression) -> bool:
        return self.is_small(integer) or self._frame.try_guard("ArithmeticError")

    def _divides_safely(self, node: e.Binary) -> bool:
        fits = node.left.type == FLOAT or self.is_small(node.left)
        return fits and bool(self._known(node.right))

    def _may_explode(self, node: e.Binary) -> bool:
        """Whether repeating this product could double an Int's length each time."""
        factors = (node.left, node.right)
        if any(self.is_small(each) for each in factors):
            return False
        if not self._frame.is_function or self._frame.is_recursive:
            return True
        if self._code.in_comprehension:
            return False  # Here a call for each item would halve the speed.
        left, right = (self._path_from_parameter(each) for each in factors)
        return left == right

    def _path_from_parameter(self, node: Expression) -> str | None:
        root = root_of(node)
        if isinstance(root, e.LocalValue) and root.local.is_parameter:
            return py.text_of(self._code.value(node))
        return None

    def _truncating(self, node: e.Binary) -> Code:
        helper = "tb.quotient" if node.operator == "//" else "tb.remainder"
        left, right = self._code.value(node.left), self._code.value(node.right)
        if (self._known(node.right) or 0) > 0:
            if self._is_natural(node.left):
                return py.binary(left, node.operator, right)
            if self._code.is_hot and (is_path(node.left) or self._code.may_assign):
                tested = left
                if not is_path(node.left):
                    variable = self._frame.temporary("n")
                    left, tested = py.name(variable), py.walrus(variable, left)
                return py.choice(
                    py.binary(left, node.operator, right),
                    py.binary(tested, ">=", py.constant(0)),
                    self._scope.call(helper, left, right),
                )
        return self._scope.call(helper, left, right)

    def _is_natural(self, node: Expression) -> bool:
        """Whether an Int is surely not negative."""
        if isinstance(node, e.Binary) and node.operator != "-":
            return self._is_natural(node.left) and self._is_natural(node.right)
        if isinstance(node, e.BuiltIn):
            return node.name == "size"
        lowest, _ = self._bounds(node)
        return lowest is not None and lowest >= 0

    def _bounds(self, node: Expression) -> tuple[float | None, float | None]:
        if isinstance(node, e.FieldAccess) and isinstance(node.value.type, RecordType):
            fields = self._scope.linker.fields(node.value.type.ref)
            if field := fields.get(node.field):
                return field.min, field.max
        known = self._known(node)
        return known, known

    def _known(self, node: Expression) -> float | None:
        """The value of a literal or constant number."""
        if isinstance(node, e.Widen):
            node = node.value
        if isinstance(node, e.ConstantValue):
            constant = self._scope.program[node.ref]
            assert isinstance(constant, Constant)
            node = constant.value
        if isinstance(node, e.Literal) and isinstance(node.value, int | float):
            return node.value
        return None
