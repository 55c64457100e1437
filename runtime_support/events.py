"""What a trace sink receives.

Fields marked as payloads are `None` unless the host passes `trace_payloads=True`.
"""

from typing import ClassVar, Literal, TypeAlias

import msgspec

Outcome: TypeAlias = Literal[
    "done", "failed", "paused", "stopped", "unknown", "cancelled"
]
FinishReason: TypeAlias = Literal[
    "stop", "tool_call", "length", "content_filter", "error"
]


class Event(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"
):
    kind: ClassVar[str]
    payloads: ClassVar[tuple[str, ...]] = ()

    run_id: str
    sequence: int  # from 1, in the order of emission
    time: float  # seconds since the epoch
    position: str  # in the call tree: "0.2" is inside "0"
    name: str  # the qualified declaration that it is about, or happened in
    source: str | None  # "file.tb:line"


class Call(Event, frozen=True, kw_only=True, tag="call"):
    kind: ClassVar[Literal["call"]] = "call"
    payloads = ("arguments",)
    declared_as: str  # "tool", "skill", "strategy", "agent" or "function"
    undo: bool = False
    arguments: object = None


class Return(Event, frozen=True, kw_only=True, tag="return"):
    kind: ClassVar[Literal["return"]] = "return"
    payloads = ("result", "message")
    declared_as: str
    outcome: Outcome
    seconds: float
    error: str | None = None  # the exception's class
    result: object = None
    message: str | None = None


class Turn(Event, frozen=True, kw_only=True, tag="turn"):
    """One attempt to get a reply from the model."""

    kind: ClassVar[Literal["turn"]] = "turn"
    payloads = ("message",)
    seconds: float
    provider: str | None = None  # its `service`, or its class's name in lower case
    requested_model: str | None = None
    model: str | None = None  # the one that answered
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None  # None if the model has no price
    finish: FinishReason | None = None
    summary: bool = False  # whether it summed up old turns, in place of deciding
    error: str | None = None
    retried: bool = False  # whether another attempt follows this failed one
    message: str | None = None


class Decision(Event, frozen=True, kw_only=True, tag="decision"):
    kind: ClassVar[Literal["decision"]] = "decision"
    payloads = ("arguments",)
    target: str  # a capability, "give" or "give_up"
    automatic: bool = False
    arguments: object = None


class Refusal(Event, frozen=True, kw_only=True, tag="refusal"):
    kind: ClassVar[Literal["refusal"]] = "refusal"
    payloads = ("detail",)
    target: str
    reason: str
    detail: str | None = None  # may quote the refused values


class Wait(Event, frozen=True, kw_only=True, tag="wait"):
    kind: ClassVar[Literal["wait"]] = "wait"
    payloads = ("context",)
    request_id: str
    waits_for: str  # "approve", "review" or "ask"
    role: str | None = None
    context: object = None


class Settled(Event, frozen=True, kw_only=True, tag="settled"):
    kind: ClassVar[Literal["settled"]] = "settled"
    request_id: str
    decision: str  # "approved", "rejected", "expired", "edited" or "answered"
    by: str | None = None


class BudgetSpent(Event, frozen=True, kw_only=True, tag="budget"):
    kind: ClassVar[Literal["budget"]] = "budget"
    limit: str


class Caught(Event, frozen=True, kw_only=True, tag="caught"):
    """An `on failure` took over."""

    kind: ClassVar[Literal["caught"]] = "caught"
    payloads = ("message",)
    family: str
    message: str | None = None


class Show(Event, frozen=True, kw_only=True, tag="show"):
    """A `show`. Its text is no payload: the program wrote it to be seen."""

    kind: ClassVar[Literal["show"]] = "show"
    text: str


class Piece(Event, frozen=True, kw_only=True):
    """Part of what a model is writing, for a host that passes `stream=True`.

    Pieces are provisional: when the position changes, the model has started again.
    """

    text: str


class Text(Piece, frozen=True, kw_only=True, tag="text"):
    """A piece of an agent's Text answer."""

    kind: ClassVar[Literal["text"]] = "text"


class Reasoning(Piece, frozen=True, kw_only=True, tag="reasoning"):
    """A piece of the model's reasoning, which is never part of its answer."""

    kind: ClassVar[Literal["reasoning"]] = "reasoning"


AnyEvent: TypeAlias = (
    Call
    | Return
    | Turn
    | Decision
    | Refusal
    | Wait
    | Settled
    | BudgetSpent
    | Caught
    | Show
    | Text
    | Reasoning
)
