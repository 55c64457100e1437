"""The built-in functions. `text` has a file of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, assert_never

from tbc.check import expressions as e
from tbc.check.types import DECIMAL, FILE, FLOAT, INT, TEXT, OptionalOf, Type
from tbc.emit import python as py
from tbc.emit.analysis import path_of
from tbc.emit.python import Code
from tbc.emit.text import text_of

if TYPE_CHECKING:
    from tbc.emit.expressions import Expressions

_SUMS: Final[dict[Type, str]] = {
    FLOAT: "tb.total",
    DECIMAL: "tb.sum_decimals",
}


def built_in(code: Expressions, node: e.BuiltIn) -> Code:
    call, name, first = code.scope.call, node.name, node.arguments[0]

    def function(python: str) -> Code:
        return call(python, *map(code.items, node.arguments))

    def method(python: str) -> Code:
        owner, *others = map(code.items, node.arguments)
        return py.call(py.attribute(owner, python), *others)

    match name:
        case "text":
            return text_of(code, first)
        case "int" | "float" | "decimal":
            return function(f"tb.to_{name}")
        case "round":
            return function("tb.rounded")
        case "date":
            return function("tb.parse_date") if first.type == TEXT else method("date")
        case "timestamp":
            return function("tb.parse_timestamp")
        case "seconds" | "minutes" | "hours" | "days":
            return function(f"tb.{name}")
        case "some":
            value = code.stored(first)
            return (
                call("tb.Some", value) if isinstance(first.type, OptionalOf) else value
            )
        case "or_else":
            return _or_else(code, *node.arguments)
        case "abs":
            return method("copy_abs") if node.type == DECIMAL else function("abs")
        case "min" | "max":
            return function(name)
        case "size" if first.type == FILE:
            return call("len", py.attribute(code.value(first), "data"))
        case "size":
            return function("len")
        case "sum" if node.type != INT:
            return function(_SUMS[node.type])
        case "sum" | "any" | "all":
            return call(name, code.counted(first))
        case "concat" | "sort" | "unique" | "keys" | "values" | "join" | "split":
            return function(f"tb.{name}")
        case "lower" | "upper" | "trim":
            return call("tb.sized", method("strip" if name == "trim" else name))
        case "starts_with" | "ends_with":
            return method(name.replace("_", ""))
        case _:
            assert_never(name)


def _or_else(code: Expressions, optional: e.Expression, other: e.Expression) -> Code:
    first, second = code.typed(optional), code.stored(other)
    is_nested = isinstance(other.type, OptionalOf)
    if is_nested:
        second = code.scope.call("tb.Some", second)
    is_empty = isinstance(other, e.ListLiteral) and not other.items
    if is_empty or path_of(other) or isinstance(other, e.Literal | e.EnumMember):
        chosen = code.scope.call("tb.or_else", first, second)
    else:
        chosen = code.scope.call("tb.or_compute", first, py.deferred(second))
    return py.attribute(chosen, "value") if is_nested else chosen
