"""The `with` lines of `ask`, of a human step and of a gate."""

from __future__ import annotations

from typing import cast, get_args

from tbc.check import expressions as e
from tbc.check.arguments import pair
from tbc.check.clauses import Clauses
from tbc.check.counts import count_of
from tbc.check.definitions import Shape, Slot
from tbc.check.phrases import listing
from tbc.check.statements import DistinctFrom, Gate
from tbc.check.types import INT, TEXT, UNKNOWN
from tbc.check.values import Values
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

MAX_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000
MAX_APPROVERS = 100

_WHO = {"role": Slot(TEXT), "person": Slot(TEXT)}
ASK = Shape("ask", {"prompt": Slot(TEXT), **_WHO}, ("prompt",))
GATE = Shape(
    "human.approve",
    {
        "context": Slot(UNKNOWN),
        **_WHO,
        "approvers": Slot(INT),
        "timeout_ms": Slot(INT),
        "distinct_from": Slot(TEXT),
    },
    (),
)


class Lines:
    """The lines among `clauses` that `shape` knows. Each is checked when asked for."""

    def __init__(self, values: Values, clauses: Clauses, shape: Shape) -> None:
        self._values = values
        self._report = values.report
        self._given: dict[str, nodes.Expression] = {}
        for line, _ in pair(values.scope, clauses.all(nodes.With), shape, clauses.span):
            name = line.name.text
            if name in shape.slots and name not in self._given:
                self._given[name] = line.value
            else:
                values.infer(line.value, UNKNOWN)

    def context(self) -> e.Expression | None:
        node = self._given.get("context")
        return self._values.infer(node) if node else None

    def text(self, name: str) -> e.Expression | None:
        node = self._given.get(name)
        if (
            name in _WHO
            and isinstance(node, nodes.TextLiteral)
            and not node.value.strip()
        ):
            message = f"A {name} cannot be blank"
            hint = f"Name a {name}, or remove the line to let anyone decide."
            self._report.add(Code.BLANK, node.span, message, hint=hint)
        return self._values.expect(node, TEXT) if node else None

    def gate(self, span: Span) -> Gate:
        role, person = self.text("role"), self.text("person")
        timeout_ms = self._count("timeout_ms", MAX_TIMEOUT_MS, ", which is 30 days")
        approvers = self._count("approvers", MAX_APPROVERS) or 1
        barred = self._distinct_from()
        if person and approvers > 1:
            message = f"One person cannot be {approvers} approvers"
            self._report.add(Code.UNDECIDABLE, person.span, message)
        elif isinstance(person, e.Initiator) and "initiator" in (barred or ""):
            message = "Only the initiator may decide, and `distinct_from` bars them"
            self._report.add(Code.UNDECIDABLE, person.span, message)
        return Gate(span, role, timeout_ms, barred, person, approvers)

    def _count(self, name: str, most: int, why: str = "") -> int | None:
        node = self._given.get(name)
        return count_of(self._values, name, node, most, why) if node else None

    def _distinct_from(self) -> DistinctFrom | None:
        if (node := self._given.get("distinct_from")) is None:
            return None
        choices = get_args(DistinctFrom)
        is_text = isinstance(node, nodes.TextLiteral)
        if isinstance(node, nodes.TextLiteral) and node.value in choices:
            return cast(DistinctFrom, node.value)
        quoted = listing((f'"{choice}"' for choice in choices), "or")
        code = Code.UNKNOWN_WORD if is_text else Code.NOT_CONSTANT
        self._report.add(code, node.span, f"`distinct_from` is written as {quoted}")
        return None
