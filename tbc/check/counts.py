"""A limit, a timeout or a number of approvers: positive, and known when compiling."""

import datetime

from tbc.check import expressions as e
from tbc.check.literals import is_literal
from tbc.check.types import DURATION, INT
from tbc.check.values import Values
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes


def count_of(
    values: Values,
    name: str,
    node: nodes.Expression,
    most: int | None = None,
    why: str = "",
) -> int | None:
    """A `name` in milliseconds also takes a Duration. `why` explains `most`."""
    report, is_time = values.report, name.endswith("_ms")
    if not is_literal(node) and not isinstance(node, nodes.Constant):
        hint = "Write a length of time, as in `days(14)`." if is_time else None
        message = f"`{name}` is a literal or a constant"
        report.add(Code.NOT_CONSTANT, node.span, message, hint=hint)
        return None
    value = values.infer(node)
    if not (is_time and value.type is DURATION):
        value = values.convert(value, INT)
    if isinstance(value, e.ConstantValue):
        value = values.scope.definitions.constants[value.ref].value
    count = value.value if isinstance(value, e.Literal) else None
    if isinstance(count, datetime.timedelta):
        count = count // datetime.timedelta(milliseconds=1)
    if not isinstance(count, int):
        return None
    if count < 1 or (most and count > most):
        allowed = f"from 1 to {most}{why}" if most else "at least 1"
        report.add(Code.OUT_OF_RANGE, node.span, f"`{name}` must be {allowed}")
        return None
    return count
