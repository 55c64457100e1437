"""Stand-ins for a model and for time, so that a test needs neither.

model = Scripted([Call("LookUp", {"id": "7"}), Give("shipped")])
assert await track(Runtime(handlers=[look_up], provider=model), id="7") == "shipped"
"""

from __future__ import annotations

import asyncio
import inspect
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, TypeAlias

import msgspec

from .deciding.menu import GIVE, GIVE_UP
from .errors import ProviderError, SetupError
from .provider import Prices, Reply, Request, Tokens, ToolCall
from .running.clock import Clock
from .values import json_text, to_json

if TYPE_CHECKING:
    from .durable.records import StoredRun
    from .durable.replaying import Replayed

__all__ = ["Call", "Fail", "FakeClock", "Give", "GiveUp", "Scripted", "replay"]


# With these two bases, mypy infers a useful type for a list of moves.
class Step(msgspec.Struct, frozen=True):
    """A choice, or a failure."""


class Choice(Step, frozen=True):
    """One call in a reply."""


class Call(Choice, frozen=True):
    """Choose a capability. Text in place of the arguments is sent as it is."""

    name: str
    arguments: Mapping[str, object] | str = {}

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise SetupError(f"Call takes a name, in quotes, not {self.name!r}")


class Give(Choice, frozen=True):
    result: object = None


class GiveUp(Choice, frozen=True):
    reason: str = "it cannot be done"


class Fail(Step, frozen=True):
    """A `provider` failure. With `retry_after`, in seconds, the loop asks again."""

    message: str = "the model is unavailable"
    retry_after: float | None = None


# Text is a reply in prose, and a list is several calls in one reply.
Move: TypeAlias = Step | str | Sequence[Choice] | Reply
Player: TypeAlias = Callable[[Request], Move | Awaitable[Move]]


class Scripted:
    """A provider that plays one move a turn, and keeps the `requests` it got.

    A function in place of the list plays every turn. That suits `parallel`, where
    branches take their turns in no fixed order.
    """

    def __init__(
        self,
        script: Iterable[Move | Player] | Player,
        *,
        tokens: Tokens | None = None,
        prices: Prices | None = None,
    ) -> None:
        """`tokens` is what each reply says that it used."""
        if isinstance(script, Step | str | dict):
            raise SetupError(f"Scripted takes a list of moves: write [{script!r}]")
        self._player = script if callable(script) else None
        self._moves = deque(() if callable(script) else script)
        self._tokens: Tokens = tokens or {}
        self.prices = prices
        self.requests: list[Request] = []

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        turn = len(self.requests)
        if not (self._player or self._moves):
            raise SetupError(f"the script ran out at turn {turn}")
        step = self._player or self._moves.popleft()
        # A fault in a test must not pass for a failure that `on failure` handles.
        try:
            played = step(request) if callable(step) else step
            move = await played if inspect.isawaitable(played) else played
            if not isinstance(move, Fail):
                return {"tokens": self._tokens, **_reply(move, turn)}
        except (ProviderError, SetupError):
            raise
        except Exception as error:
            raise SetupError(f"turn {turn} of the script raised {error!r}") from error
        raise ProviderError(move.message, retry_after=move.retry_after)


def _reply(move: Move, turn: int) -> Reply:
    if isinstance(move, dict):
        return move
    if isinstance(move, str):
        return {"text": move}
    choices = move if isinstance(move, Sequence) else [move]
    return {"calls": [_call(c, f"call_{turn}_{n}") for n, c in enumerate(choices)]}


def _call(choice: object, call_id: str) -> ToolCall:
    arguments: object
    match choice:
        case Call(name, arguments):
            pass
        case Give(result):
            name, arguments = GIVE, {"result": result}
        case GiveUp(reason):
            name, arguments = GIVE_UP, {"reason": reason}
        case _:
            raise TypeError(f"{choice!r} is not a move")
    text = arguments if isinstance(arguments, str) else json_text(to_json(arguments))
    return {"id": call_id, "name": name, "arguments": text}


class FakeClock(Clock):
    """Moves only when it is advanced or slept on. Pass it as `Runtime(clock=...)`."""

    def __init__(self, now: datetime | float | None = None) -> None:
        if isinstance(now, datetime):
            now = now.timestamp()
        self._now = float(int(time.time())) if now is None else now
        self.sleeps: list[float] = []

    def advance(self, seconds: timedelta | float) -> None:
        if isinstance(seconds, timedelta):
            seconds = seconds.total_seconds()
        self._now += seconds

    def now(self) -> float:
        return self._now

    def monotonic(self) -> float:
        return self._now

    async def sleep(self, seconds: float) -> None:
        self.sleeps.append(seconds)
        self.advance(seconds)
        await asyncio.sleep(0)


async def replay(run: StoredRun | str | os.PathLike[str]) -> Replayed:
    """Run an exported or stored run again on today's code, or raise `Diverged`."""
    from .durable import replaying

    return await replaying.replay(run)
