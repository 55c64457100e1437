"""Resolved statements. Each has its `span`."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct

from tbc.check.expressions import Argument, Expression, Local
from tbc.check.types import Ref, Type
from tbc.diagnostics import Span

CallableKind: TypeAlias = Literal["function", "tool", "skill", "strategy", "agent"]
DistinctFrom: TypeAlias = Literal["initiator", "previous", "initiator_and_previous"]


class Located(Struct, frozen=True):
    span: Span


class Undo(Located, frozen=True):
    """A call of a tool. Its arguments may read the result of what it undoes."""

    target: Ref
    arguments: tuple[Argument, ...]


class Call(Located, frozen=True):
    """Either form. The arguments are those written, in order, and then the defaults.

    `lent` is for an agent with no signature and exactly one capability: the caller's
    locals (not parameters) whose name and type fit that capability's parameters.
    """

    target: Ref
    kind: CallableKind
    arguments: tuple[Argument, ...]
    into: Local | None
    lent: tuple[Argument, ...] = ()
    undo: Undo | None = None


class Bind(Located, frozen=True):
    local: Local
    value: Expression


class Give(Located, frozen=True):
    """`dropped`: the body has no `gives`, so the value is computed and not returned."""

    value: Expression | None
    dropped: bool = False


class Stop(Located, frozen=True):
    pass


class Fail(Located, frozen=True):
    message: Expression


class Check(Located, frozen=True):
    """`check condition`, or with `present`, `check present condition as present`."""

    condition: Expression
    present: Local | None
    message: Expression


class Branch(Located, frozen=True):
    """`if condition`, or with `present`, `if present condition as present`."""

    condition: Expression
    present: Local | None
    body: Block


class If(Located, frozen=True):
    """The `if` and each `else if`, in order. `otherwise` is empty without an `else`."""

    branches: tuple[Branch, ...]
    otherwise: Block


class Case(Located, frozen=True):
    member: str
    body: Block


class Match(Located, frozen=True):
    """On an enum. `otherwise` is empty without an `else`."""

    subject: Expression
    cases: tuple[Case, ...]
    otherwise: Block = ()


class UnionCase(Located, frozen=True):
    member: Type
    local: Local | None
    body: Block


class MatchUnion(Located, frozen=True):
    subject: Expression
    cases: tuple[UnionCase, ...]
    otherwise: Block = ()


class For(Located, frozen=True):
    local: Local
    source: Expression
    body: Block


class While(Located, frozen=True):
    condition: Expression
    body: Block


class Parallel(Located, frozen=True):
    target: Ref
    kind: CallableKind
    local: Local
    source: Expression
    arguments: tuple[Argument, ...]
    max_concurrency: int
    max_items: int
    into: Local


class Show(Located, frozen=True):
    message: Expression


class Ask(Located, frozen=True):
    """The answer has the type of `into`."""

    prompt: Expression
    into: Local
    role: Expression | None = None
    person: Expression | None = None


class Gate(Located, frozen=True):
    """Who may decide, and by when."""

    role: Expression | None = None
    timeout_ms: int | None = None
    distinct_from: DistinctFrom | None = None
    person: Expression | None = None
    approvers: int = 1

    @property
    def excluded(self) -> tuple[str, ...]:
        """Those whom `distinct_from` rules out: `initiator`, `previous` or both."""
        return tuple(self.distinct_from.split("_and_")) if self.distinct_from else ()


class Human(Located, frozen=True):
    """`human.approve` or `human.review`. An absent block is None."""

    kind: Literal["approve", "review"]
    context: Expression
    gate: Gate
    into: Local
    on_rejected: Block | None
    on_expired: Block | None


Statement: TypeAlias = (
    Call
    | Bind
    | Give
    | Stop
    | Fail
    | Check
    | If
    | Match
    | MatchUnion
    | For
    | While
    | Parallel
    | Show
    | Ask
    | Human
)
Block: TypeAlias = tuple[Statement, ...]
