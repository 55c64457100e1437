"""One turn's request and reply: the runtime's side of the Provider seam."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec

from ..provider import (
    Finish,
    Json,
    KeptMessage,
    Message,
    Prices,
    Shortening,
    ToolCall,
    ToolSpec,
)

Count = Annotated[int, msgspec.Meta(ge=0)]


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where an invocation stands. It follows from the recorded turns alone."""

    inputs_at: int = 0  # the index of the message that holds the agent's inputs
    last_step: bool = False
    shortened: bool = False  # whether the conversation holds a Shortening
    window: int | None = None  # in bytes, once a server has refused a longer request


class TurnRequest(msgspec.Struct, eq=False):
    """A `provider.Request`. Making one costs the same however long the run is."""

    agent: str
    instructions: str
    inputs: dict[str, Json]
    conversation: Sequence[KeptMessage]  # goes on growing after this turn
    tools: Sequence[ToolSpec]
    attempt: int
    memo: dict[str, object]
    length: int = 0
    progress: Progress = Progress()
    on_text: Callable[[str], None] | None = None
    on_reasoning: Callable[[str], None] | None = None

    @property
    def messages(self) -> Sequence[Message]:
        # `shortening.py` makes a new request of one whose conversation has a marker.
        return self.conversation[: self.length]  # type: ignore[return-value]

    @property
    def last_step(self) -> bool:
        return self.progress.last_step

    def __repr__(self) -> str:
        return (
            f"Request(agent={self.agent!r}, instructions={self.instructions!r}, "
            f"messages={self.messages!r}, tools={self.tools!r})"
        )


class Used(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0

    @property
    def read(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def cost(self, prices: Prices) -> float:
        read = prices.input if prices.cache_read is None else prices.cache_read
        write = prices.input if prices.cache_write is None else prices.cache_write
        cached = self.cache_read * read + self.cache_write * write
        return (self.input * prices.input + self.output * prices.output + cached) / 1e6


UNREPORTED = Used()


class CheckedReply(msgspec.Struct, omit_defaults=True, gc=False):
    """A `provider.Reply` that has been checked and priced. It is what a run records."""

    text: str = ""
    calls: list[ToolCall] = []
    finish: Finish = "done"
    tokens: Used = UNREPORTED
    model: str | None = None
    opaque: Any = None  # JSON-shaped
    cost: float | None = None
    # How the conversation was shortened for this turn. With a summary, that was all.
    shortening: Shortening | None = None
    # If it was too long: the size in bytes to fit from now on.
    window: int | None = None
    # The service and model that were asked, if the provider passed the request on.
    passed_to: tuple[str, str | None] | None = None
    # Of the store, if it was stored. A reply of format 1 was read by other rules.
    format: int = 1

    @property
    def is_summary(self) -> bool:
        return bool(self.shortening and self.shortening["text"])
