"""A function's call, which may have a line of its own or stand where it is used.

bind large = Over(cents)        if Over(cents)
if large
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.walk import evaluated_by, operands, within


def folded(node: s.Call, others: Collection[e.Local]) -> e.FunctionCall | None:
    """The call as an expression, if that has the same value wherever it stands.

    One that reads any of the `others` is not folded, so nothing grows by doubling.
    """
    if node.kind != "function" or node.into is None:
        return None
    for each in within(evaluated_by(node)):
        is_folded = isinstance(each, e.LocalValue) and each.local in others
        if is_folded or isinstance(each, e.Now | e.PastCalls):
            return None
    return e.FunctionCall(node.into.type, node.span, node.target, node.arguments)


def surely_reads(node: s.Statement, local: e.Local) -> bool:
    """Whether a statement cannot go on to act without reading `local`."""
    first: Sequence[e.Expression] = ()
    if isinstance(node, s.Call):
        first = [each.value for each in node.arguments]
    elif isinstance(node, s.If | s.Check | s.Match | s.MatchUnion | s.Give):
        first = evaluated_by(node)[:1]
    return any(
        isinstance(each, e.LocalValue) and each.local is local
        for value in first
        for each in _always_computed(value)
    )


def _always_computed(node: e.Expression) -> Iterator[e.Expression]:
    yield node
    match node:
        case e.Binary(operator="and" | "or"):
            parts = operands(node)[:1]
        case e.Binary() | e.Unary() | e.FieldAccess() | e.Widen() | e.FunctionCall():
            parts = operands(node)
        case _:
            parts = ()
    for part in parts:
        yield from _always_computed(part)
