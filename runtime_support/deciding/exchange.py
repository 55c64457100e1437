"""One turn's request and reply: the runtime's side of the Provider seam."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

import msgspec

from ..provider import Json, Message, Prices, ToolCall, ToolSpec

Count = Annotated[int, msgspec.Meta(ge=0)]


class TurnRequest:
    """A `provider.Request`. Making one costs the same however long the run is."""

    __slots__ = (
        "agent",
        "attempt",
        "conversation",
        "inputs",
        "instructions",
        "length",
        "memo",
        "on_text",
        "tools",
    )

    def __init__(
        self,
        agent: str,
        instructions: str,
        inputs: dict[str, Json],
        conversation: list[Message],
        tools: Sequence[ToolSpec],
        attempt: int,
        memo: dict[str, object],
        on_text: Callable[[str], None] | None = None,
    ) -> None:
        self.agent = agent
        self.instructions = instructions
        self.inputs = inputs
        self.conversation = conversation  # goes on growing after this turn
        self.length = len(conversation)
        self.tools = tools
        self.attempt = attempt
        self.memo = memo
        self.on_text = on_text

    @property
    def messages(self) -> Sequence[Message]:
        return self.conversation[: self.length]

    def __repr__(self) -> str:
        return (
            f"Request(agent={self.agent!r}, instructions={self.instructions!r}, "
            f"messages={self.messages!r}, tools={self.tools!r})"
        )


class Used(msgspec.Struct, frozen=True, omit_defaults=True):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0

    def cost(self, prices: Prices) -> float:
        read = prices.input if prices.cache_read is None else prices.cache_read
        write = prices.input if prices.cache_write is None else prices.cache_write
        cached = self.cache_read * read + self.cache_write * write
        return (self.input * prices.input + self.output * prices.output + cached) / 1e6


UNREPORTED = Used()


class CheckedReply(msgspec.Struct, omit_defaults=True):
    """A `provider.Reply` that has been checked and priced."""

    text: str = ""
    calls: list[ToolCall] = []
    finish: Literal["done", "cut_off", "refused"] = "done"
    tokens: Used = UNREPORTED
    model: str | None = None
    opaque: Any = None  # JSON-shaped
    cost: float = 0.0
