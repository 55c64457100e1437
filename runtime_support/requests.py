"""What a person is asked, and what they can say."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, TypeAlias

import msgspec


class Approve(msgspec.Struct, frozen=True, kw_only=True):
    """The host vouches for `by` and `roles`: take them from its authentication."""

    by: str
    roles: Sequence[str] = ()
    comment: str | None = None


class Reject(msgspec.Struct, frozen=True, kw_only=True):
    by: str
    roles: Sequence[str] = ()
    comment: str | None = None


class Answer(msgspec.Struct, frozen=True):
    text: str
    by: str | None = None


Response: TypeAlias = Approve | Reject | Answer
RequestKind: TypeAlias = Literal["approve", "review", "ask"]


class HumanRequest(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    run_id: str
    position: str
    kind: RequestKind
    # JSON-shaped: the step's context, the prompt of an `ask`, or a tool's arguments.
    context: Any
    tool: str | None = None  # the gated tool, qualified
    role: str | None = None
    excluded: tuple[str, ...] = ()  # those whom `distinct_from` rules out
    deadline: datetime | None = None
    labels: dict[str, str] = {}
    source: str | None = None
    # Why the last response of a `human=` callable to this request was refused.
    refusal: str | None = None

    def overdue(self, now: float) -> bool:
        return self.deadline is not None and now >= self.deadline.timestamp()


class Settlement(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    decision: Literal["approved", "rejected", "expired", "answered"]
    at: str  # ISO 8601, in UTC
    by: str | None = None
    roles: tuple[str, ...] = ()
    text: str | None = None  # a decision's comment, or the answer
