"""The arguments of a human step, and of a tool's `human.approve`."""

from __future__ import annotations

from typing import cast, get_args

from tbc.check import expressions as e
from tbc.check.arguments import pair
from tbc.check.clauses import Clauses
from tbc.check.data import is_literal
from tbc.check.phrases import listing
from tbc.check.report import opening
from tbc.check.scope import Shape, Slot
from tbc.check.statements import DistinctFrom, Gate
from tbc.check.types import INT, TEXT, UNKNOWN
from tbc.check.values import Values
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

MAX_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000

_GATE = {"role": Slot(TEXT), "timeout_ms": Slot(INT), "distinct_from": Slot(TEXT)}


def tool_gate(values: Values, node: nodes.Human) -> Gate:
    owner, span = "A tool's `human.approve`", opening(node, "human.approve")
    clauses = Clauses(values.report, owner, span, node.clauses, ("with",))
    return _gate(values, node, clauses, Shape("human.approve", _GATE, ()))[0]


def step_gate(
    values: Values, node: nodes.Human, clauses: Clauses
) -> tuple[Gate, e.Expression]:
    """Who may decide and by when, and the context that they are shown."""
    slots = {"context": Slot(UNKNOWN), **_GATE}
    shape = Shape(f"human.{node.kind}", slots, ("context",))
    return _gate(values, node, clauses, shape)


def _gate(
    values: Values, node: nodes.Human, clauses: Clauses, shape: Shape
) -> tuple[Gate, e.Expression]:
    context: e.Expression = e.Invalid(UNKNOWN, node.span)
    role = timeout_ms = distinct_from = None
    for given, _ in pair(values.scope, clauses.all(nodes.With), shape, clauses.span):
        match given.name.text:
            case "context":
                context = values.infer(given.value)
            case "role":
                role = _role(values, given.value)
            case "timeout_ms":
                timeout_ms = _timeout(values, given.value)
            case "distinct_from":
                distinct_from = _distinct_from(values, given.value)
            case _:
                values.infer(given.value, UNKNOWN)
    return Gate(node.span, role, timeout_ms, distinct_from), context


def _role(values: Values, node: nodes.Expression) -> e.Expression:
    if isinstance(node, nodes.TextLiteral) and not node.value.strip():
        hint = "Name a role, or remove the line to let anyone decide."
        values.report.add(Code.BLANK, node.span, "A role cannot be blank", hint=hint)
    return values.expect(node, TEXT)


def _timeout(values: Values, node: nodes.Expression) -> int | None:
    if not is_literal(node) and not isinstance(node, nodes.Constant):
        message = "`timeout_ms` is an Int literal or a constant"
        values.report.add(Code.NOT_CONSTANT, node.span, message)
        return None
    value = values.expect(node, INT)
    if isinstance(value, e.ConstantValue):
        value = values.scope.definitions.constants[value.ref].value
    if not isinstance(value, e.Literal) or not isinstance(value.value, int):
        return None
    if not 0 < value.value <= MAX_TIMEOUT_MS:
        message = f"`timeout_ms` must be from 1 to {MAX_TIMEOUT_MS}, which is 30 days"
        values.report.add(Code.OUT_OF_RANGE, node.span, message)
    return value.value


def _distinct_from(values: Values, node: nodes.Expression) -> DistinctFrom | None:
    choices = get_args(DistinctFrom)
    is_text = isinstance(node, nodes.TextLiteral)
    if isinstance(node, nodes.TextLiteral) and node.value in choices:
        return cast(DistinctFrom, node.value)
    quoted = listing((f'"{choice}"' for choice in choices), "or")
    code = Code.UNKNOWN_WORD if is_text else Code.NOT_CONSTANT
    values.report.add(code, node.span, f"`distinct_from` is written as {quoted}")
    return None
