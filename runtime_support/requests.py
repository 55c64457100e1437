"""What a person is asked, and what they can say."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import force_setattr


class Approve(msgspec.Struct, frozen=True, kw_only=True):
    """The host vouches for `by` and `roles`: take them from its authentication."""

    by: str
    roles: Sequence[str] = ()
    comment: str | None = None
    # Corrections of the request's `editable` arguments, by path. JSON-shaped.
    edits: Mapping[str, Any] | None = None


class Reject(msgspec.Struct, frozen=True, kw_only=True):
    by: str
    roles: Sequence[str] = ()
    comment: str | None = None


class Answer(msgspec.Struct, frozen=True):
    """`value` is JSON-shaped. An answer that is Text may be given as `text`."""

    value: Any = None
    by: str | None = None
    roles: Sequence[str] = ()
    text: str | None = None

    def __post_init__(self) -> None:
        if self.value is None:
            force_setattr(self, "value", self.text)
        elif isinstance(self.value, str):
            force_setattr(self, "text", self.value)


Response: TypeAlias = Approve | Reject | Answer
RequestKind: TypeAlias = Literal["approve", "review", "ask"]


class Decider(NamedTuple):
    """A person, as their host knows them."""

    id: str
    roles: Collection[str] = ()


class Settlement(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a request ended, or one approval of the several that it needs."""

    decision: Literal["approved", "edited", "rejected", "expired", "answered"]
    at: str  # ISO 8601, in UTC
    by: str | None = None
    roles: tuple[str, ...] = ()
    text: str | None = None  # a decision's comment, or an answer that is Text
    value: Any = None  # the edits, or a typed answer
    also_by: tuple[str, ...] = ()  # those who had approved already
    deadline: datetime | None = None  # the request's, which outlives an edit


class HumanRequest(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    run_id: str
    position: str
    kind: RequestKind
    # JSON-shaped: the step's context, the prompt of an `ask`, or a call's arguments.
    context: Any
    tool: str | None = None  # the gated tool or skill, qualified
    summary: Any = None  # a gate's `with context`, JSON-shaped
    # The JSON Schema of a typed answer; else of `context`, if that has named parts.
    schema: dict[str, Any] | None = None
    role: str | None = None
    person: str | None = None  # the only one who may decide
    excluded: tuple[str, ...] = ()  # those whom `distinct_from` rules out
    approvers: int = 1  # how many different people must approve
    approvals: tuple[Settlement, ...] = ()  # those so far
    editable: tuple[str, ...] = ()  # paths in the arguments
    opened: datetime | None = None
    deadline: datetime | None = None
    labels: dict[str, str] = {}
    source: str | None = None
    # Why the last response of a `human=` callable to this request was refused.
    refusal: str | None = None

    def overdue(self, now: float) -> bool:
        return self.deadline is not None and now >= self.deadline.timestamp()
