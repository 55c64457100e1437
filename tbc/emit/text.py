"""`text(…)`, f-strings and `++`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, assert_never

from tbc.check import expressions as e
from tbc.check.expressions import Expression
from tbc.check.program import Enum
from tbc.check.types import DATE, TEXT, EnumType, Scalar, Type
from tbc.emit import literals
from tbc.emit import python as py
from tbc.emit.python import Code

if TYPE_CHECKING:
    from tbc.emit.expressions import Expressions


def text_of(code: Expressions, node: Expression) -> Code:
    call, value, of = code.scope.call, code.value(node), node.type
    if not isinstance(of, Scalar):
        is_str = _is_str(code, of)
        return call("str", value) if is_str else py.attribute(value, "declared_name")
    match of:
        case Scalar.TEXT:
            return value
        case Scalar.BOOLEAN:
            return py.choice(py.constant("true"), value, py.constant("false"))
        case Scalar.DATE:
            return py.call(py.attribute(value, "isoformat"))
        case Scalar.INT | Scalar.FLOAT | Scalar.DECIMAL:
            return call(f"tb.{of.name.lower()}_text", value)
        case Scalar.TIMESTAMP | Scalar.DURATION:
            return call(f"tb.{of.name.lower()}_text", value)
        case Scalar.JSON:
            return call("tb.text_of_json", value)
        case Scalar.FILE:
            raise AssertionError("a File has no text")
        case _:
            assert_never(of)


def interpolation(
    code: Expressions, node: e.Interpolation | e.Binary, *, may_wrap: bool = False
) -> Code:
    """One f-string, or a sum of several around a hole that Python 3.11 refuses."""
    pieces: list[Code] = []
    parts: list[str | literals.Hole] = []
    for part in _pieces_of(node):
        if isinstance(part, str):
            parts.append(part)
            continue
        inner = part
        if isinstance(part, e.BuiltIn) and part.name == "text":
            inner = part.arguments[0] if _is_str(code, part.arguments[0].type) else part
        value = code.value(inner)
        if hole := literals.hole(py.text_of(value)):
            parts.append(hole)
            continue
        if parts:
            pieces.append(py.f_string(parts))
        pieces.append(value if inner.type == TEXT else code.scope.call("str", value))
        parts = []
    if may_wrap and not pieces:
        return py.prose(parts)
    if parts or not pieces:
        pieces.append(py.f_string(parts))
    if len(pieces) > 3:  # A long sum would nest too deeply for Python's compiler.
        return py.call(py.attribute(py.constant(""), "join"), py.list_of(pieces))
    return reduce(lambda left, right: py.binary(left, "+", right), pieces)


def _is_str(code: Expressions, of: Type) -> bool:
    """Whether Python's `str` of a value is its `text`."""
    if isinstance(of, EnumType):
        enum = code.scope.program[of.ref]
        return isinstance(enum, Enum) and not enum.json_names
    return of in (TEXT, DATE)


def _pieces_of(node: str | Expression) -> Iterator[str | Expression]:
    """The plain text and the computed Texts that f-strings and `++` put together."""
    if isinstance(node, e.Interpolation):
        for part in node.parts:
            yield from _pieces_of(part)
    elif isinstance(node, e.Binary):
        yield from _pieces_of(node.left)
        yield from _pieces_of(node.right)
    elif isinstance(node, e.Literal):
        yield str(node.value)
    else:
        yield node
