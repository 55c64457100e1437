"""One attempt at one model turn: the runtime's side of the Provider seam."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from ..errors import ProviderError, SetupError, TbError
from ..provider import Json, Message, Prices, ToolCall, ToolSpec
from ..running.lanes import cancellation_behind
from ..values.json_form import to_json

if TYPE_CHECKING:
    from ..running.frames import Frame

Count = Annotated[int, msgspec.Meta(ge=0)]
_BYTES_A_TOKEN = 4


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


_UNREPORTED = Used()


class Said(msgspec.Struct, omit_defaults=True):
    """A `provider.Reply` that has been checked and priced."""

    text: str = ""
    calls: list[ToolCall] = []
    finish: Literal["done", "cut_off", "refused"] = "done"
    tokens: Used = _UNREPORTED
    model: str | None = None
    opaque: Any = None  # JSON-shaped
    cost: float = 0.0


async def complete(frame: Frame, position: str, request: TurnRequest) -> Said:
    provider = frame.run.providers[frame.declaration]
    earlier = sys.exception()
    try:
        said = msgspec.convert(await provider.complete(request), Said)
        if said.opaque is not None:
            said.opaque = to_json(said.opaque)
    except (Exception, asyncio.CancelledError) as error:
        if cancellation := cancellation_behind(error, earlier):
            raise cancellation from None
        failure = _failure(frame, error)
    else:
        if frame.run.budget.counts_tokens and said.tokens == _UNREPORTED:
            said.tokens = _estimate(request, said)
        prices = getattr(provider, "prices", None)
        said.cost = said.tokens.cost(prices) if prices else 0.0
        return said
    # Raised out here, so that Python chains nothing that may hold a secret.
    failure.positions = (position,)
    raise failure


def _estimate(request: TurnRequest, said: Said) -> Used:
    """A limit must hold also for a provider that reports no usage."""
    # Each message is measured once, or a long conversation would take quadratic time.
    measured: Any = request.memo.get(__name__)
    count, sent = measured or (0, len(repr((request.instructions, request.tools))))
    sent += len(repr(request.conversation[count : request.length]))
    request.memo[__name__] = request.length, sent
    received = len(repr((said.text, said.calls)))
    return Used(sent // _BYTES_A_TOKEN, received // _BYTES_A_TOKEN)


def _failure(frame: Frame, error: BaseException) -> TbError:
    agent, secrets = frame.declaration, frame.run.secrets
    family = getattr(error, "family", None)
    text = getattr(error, "message", "") if family else repr(error)
    message = secrets.scrub(f"the provider of {agent!r} failed: {text}")
    failure: TbError
    if family == SetupError.family:
        failure = SetupError(message, source=agent.source)
    else:
        wait = getattr(error, "retry_after", None)
        retry_after = wait if isinstance(wait, int | float) and wait >= 0 else None
        failure = ProviderError(message, retry_after=retry_after, source=agent.source)
    failure.__cause__ = None if secrets.taint(error) else error
    return failure
