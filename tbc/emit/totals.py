"""Names the total that a rule opens with, as a person would.

calls = tb.calls(rt, "desk.Pay", _PayCall)
total = tb.sum_decimals([c.amount for c in tb.counted(calls)])
if tb.add_decimals(total, amount) > 100:

Only what a statement computes first is moved above it, so no order changes.
"""

from msgspec.structs import replace

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.expressions import Expression
from tbc.emit.analysis import path_of

_NAMES = {"sum": "total", "size": "count"}


def with_totals_named(node: s.Check | s.Fail | s.Give) -> list[s.Statement]:
    binds: list[s.Statement] = []

    def named(name: str, value: Expression) -> Expression:
        local = e.Local(name, value.type, value.span, is_implicit=True)
        binds.append(s.Bind(node.span, local, value))
        return e.LocalValue(value.type, value.span, local)

    def shortened(value: Expression) -> Expression:
        match value:
            case e.Binary(left=left, right=right):
                is_plain = isinstance(left, e.Literal) or path_of(left)
                if is_plain and value.operator not in ("and", "or"):
                    return replace(value, right=shortened(right))
                return replace(value, left=shortened(left))
            case e.BuiltIn(arguments=(e.Comprehension() as items,)):
                first, *others = items.loops
                if isinstance(past := first.source, e.PastCalls):
                    log = named("completed" if past.entry.completed else "calls", past)
                    items = replace(items, loops=(replace(first, source=log), *others))
                value = replace(value, arguments=(items,))
                return (
                    named(_NAMES[value.name], value) if value.name in _NAMES else value
                )
        return value

    if isinstance(node, s.Check):
        node = replace(node, condition=shortened(node.condition))
    elif isinstance(node, s.Give) and isinstance(node.value, e.Binary):
        node = replace(node, value=shortened(node.value))
    return [*binds, node]
