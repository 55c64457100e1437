"""Resolved expressions, each with its `type` and `span`. No conversion is implicit."""

from __future__ import annotations

import datetime
import typing
from typing import TypeAlias

from msgspec import Struct

from tbc.check.types import Ref, Type
from tbc.diagnostics import Span


class Local(Struct, eq=False):
    """A parameter or a local name. Two are equal only if they are the same object.

    Only the checker sets `is_read`. A value that a fallback draws on, or that is lent
    to an agent without a signature, counts as read.
    """

    name: str
    type: Type
    span: Span
    is_parameter: bool = False
    is_read: bool = False


class Typed(Struct, frozen=True):
    type: Type
    span: Span


class Literal(Typed, frozen=True):
    """A scalar, whose Python class matches its type.

    `-3` and `date("2024-01-31")` are literals, as is `2` where a Float is wanted (2.0).
    """

    value: str | bool | int | float | datetime.date


class Interpolation(Typed, frozen=True):
    """`f"..."`: plain text, and holes of type Text."""

    parts: tuple[str | Expression, ...]


class LocalValue(Typed, frozen=True):
    local: Local


class ConstantValue(Typed, frozen=True):
    ref: Ref


class EnumMember(Typed, frozen=True):
    enum: Ref
    member: str


class FieldAccess(Typed, frozen=True):
    value: Expression
    field: str


class Widen(Typed, frozen=True):
    """Int to Float, at any depth: `value.type` may be List of Optional of Int.

    List literals, comprehensions and `some` are widened item by item instead.
    """

    value: Expression


class Unary(Typed, frozen=True):
    operator: typing.Literal["not", "-"]
    operand: Expression


BinaryOperator: TypeAlias = typing.Literal[
    "or", "and", "==", "!=", "<", "<=", ">", ">=", "+", "-", "++", "*", "/", "//", "%"
]


class Binary(Typed, frozen=True):
    """Both operands have one type, except in a comparison of an Int with a Float.

    `Int / Int` keeps its Int operands and has the type Float.
    """

    operator: BinaryOperator
    left: Expression
    right: Expression


BuiltInName: TypeAlias = typing.Literal[
    "text", "date", "some", "concat", "join", "sum", "sort", "size"
]


class BuiltIn(Typed, frozen=True):
    name: BuiltInName
    arguments: tuple[Expression, ...]


class Absent(Typed, frozen=True):
    """`none(T)`; its type is Optional of T."""


class Argument(Struct, frozen=True):
    """A value for a parameter or field, already of that one's type."""

    name: str
    value: Expression
    span: Span


class NewRecord(Typed, frozen=True):
    """`record T { ... }`: the fields that were written, in source order."""

    fields: tuple[Argument, ...]


class Copy(Typed, frozen=True):
    value: Expression
    fields: tuple[Argument, ...]


class ListLiteral(Typed, frozen=True):
    items: tuple[Expression, ...]


class Comprehension(Typed, frozen=True):
    """`local` may shadow another local, even one that `source` reads."""

    element: Expression
    local: Local
    source: Expression
    condition: Expression | None


class Invalid(Typed, frozen=True):
    """Stands for an expression after an error. No valid program holds one."""


Expression: TypeAlias = (
    Literal
    | Interpolation
    | LocalValue
    | ConstantValue
    | EnumMember
    | FieldAccess
    | Widen
    | Unary
    | Binary
    | BuiltIn
    | Absent
    | NewRecord
    | Copy
    | ListLiteral
    | Comprehension
    | Invalid
)
