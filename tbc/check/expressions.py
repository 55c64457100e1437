"""Resolved expressions, each with its `type` and `span`. No conversion is implicit."""

from __future__ import annotations

import datetime
import decimal
import typing
from typing import TypeAlias

from msgspec import Struct

from tbc.check.types import CallEntry, Ref, Type
from tbc.diagnostics import Span

ScalarValue: TypeAlias = (
    str | bool | int | float | decimal.Decimal | datetime.date | datetime.timedelta
)


class Local(Struct, eq=False):
    """A parameter or a local name. Two are equal only if they are the same object.

    Only the checker sets `is_read`. A value that a fallback draws on, or that is lent
    to an agent without a signature, counts as read. One that `is_implicit` holds the
    result of a short call that the source does not name, so its name may be in use.
    """

    name: str
    type: Type
    span: Span
    is_parameter: bool = False
    is_read: bool = False
    is_implicit: bool = False


class Typed(Struct, frozen=True):
    type: Type
    span: Span


class Literal(Typed, frozen=True):
    """A scalar, whose Python class matches its type.

    `-3`, `days(3)` and `date("2024-01-31")` are literals, as is `2` where a Float is
    wanted (2.0). A Timestamp is in UTC. `digits` is a Float as it was written.
    """

    value: ScalarValue
    digits: str | None = None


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
    """Of a record, a call's entry, a File, or a union whose members all have it."""

    value: Expression
    field: str


class Widen(Typed, frozen=True):
    """Int to Float or Decimal, or a JSON-shaped value to Json, at any depth.

    So `value.type` may be List of Optional of Int. Literals of Lists and Maps,
    comprehensions and `some` are widened item by item instead.
    """

    value: Expression


class Include(Typed, frozen=True):
    """A member seen as its union, at any depth. The value itself does not change."""

    value: Expression


class Unary(Typed, frozen=True):
    operator: typing.Literal["not", "-"]
    operand: Expression


BinaryOperator: TypeAlias = typing.Literal[
    "or", "and", "==", "!=", "<", "<=", ">", ">=", "in", "not in",
    "+", "-", "++", "*", "/", "//", "%",
]  # fmt: skip


class Binary(Typed, frozen=True):
    """Both operands have one type, with three exceptions.

    A comparison may have an Int beside a Float or Decimal. `+` and `-` may have a
    Duration beside a Date or Timestamp. The right of `in` is a List, a Map or Text.
    `Int / Int` keeps its Int operands and has the type Float.
    """

    operator: BinaryOperator
    left: Expression
    right: Expression


BuiltInName: TypeAlias = typing.Literal[
    "text", "int", "float", "decimal", "round", "date", "timestamp",
    "seconds", "minutes", "hours", "days",
    "some", "or_else", "abs", "min", "max",
    "size", "concat", "sum", "sort", "unique", "any", "all", "keys", "values",
    "join", "split", "lower", "upper", "trim", "starts_with", "ends_with",
]  # fmt: skip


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


class Pair(Struct, frozen=True):
    key: Expression
    value: Expression


class MapLiteral(Typed, frozen=True):
    """Of two equal keys, the later gives the value."""

    pairs: tuple[Pair, ...]


class Loop(Struct, frozen=True):
    """`for local in source if condition`. `local` may shadow another."""

    local: Local
    source: Expression
    condition: Expression | None


class Comprehension(Typed, frozen=True):
    element: Expression
    loops: tuple[Loop, ...]


class MapComprehension(Typed, frozen=True):
    pair: Pair
    loops: tuple[Loop, ...]


class Index(Typed, frozen=True):
    """Of a List by an Int, or of a Map by Text. Its type is an Optional of the item."""

    value: Expression
    index: Expression


class Conditional(Typed, frozen=True):
    condition: Expression
    then: Expression
    otherwise: Expression


class IsMember(Typed, frozen=True):
    value: Expression
    member: Type


class FunctionCall(Typed, frozen=True):
    """A call inside a larger expression. Every parameter has an argument."""

    target: Ref
    arguments: tuple[Argument, ...]


class RunLabel(Typed, frozen=True):
    """`label("name")`"""

    name: str


class Initiator(Typed, frozen=True):
    pass


class Now(Typed, frozen=True):
    pass


class PastCalls(Typed, frozen=True):
    """`calls(X)` or `completed(X)`: a List of `entry`."""

    entry: CallEntry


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
    | Include
    | Unary
    | Binary
    | BuiltIn
    | Absent
    | NewRecord
    | Copy
    | ListLiteral
    | MapLiteral
    | Comprehension
    | MapComprehension
    | Index
    | Conditional
    | IsMember
    | FunctionCall
    | RunLabel
    | Initiator
    | Now
    | PastCalls
    | Invalid
)
