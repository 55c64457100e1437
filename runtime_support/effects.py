"""The Effects seam: all that a run does which is not pure.

This class is the in-memory back end, and just does each thing. A durable back end
overrides the methods to record or to replay. Every effect has a position in the call
tree, which is the same each time the program runs with the same outcomes.

The guards and budgets stand above the seam: an effect's units are reserved before its
method is called. A replay gets them free through `Budget.credits`. So a back end that
finds no record for an effect must raise `Halted` if `frame.lane.halted`.
"""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Mapping
from typing import TYPE_CHECKING

from .clock import Clock
from .deciding.turns import Said, TurnRequest, complete
from .errors import SetupError, TbError
from .running.asking import ask_inline
from .running.callables import as_async
from .running.handling import handle
from .terminal import plain

if TYPE_CHECKING:
    from .events import Event
    from .humans import HumanRequest, Settlement
    from .running.frames import Frame


class Effects:
    # Whether `note` wants events even when the host has no sink.
    keeps_events = False
    # How many events the run had before this attempt.
    earlier_events = 0

    def __init__(self, clock: Clock) -> None:
        self.clock = clock

    def tool(self, frame: Frame) -> Awaitable[object]:
        """The checked result of the tool call that `frame` stands for."""
        return handle(frame)

    def turn(
        self, frame: Frame, position: str, request: TurnRequest
    ) -> Awaitable[Said]:
        """One attempt to get a reply for the agent that `frame` stands for."""
        return complete(frame, position, request)

    async def back_off(self, frame: Frame, after: str, seconds: float) -> None:
        """Wait before trying again the turn that failed at the position `after`."""
        await frame.lane.interruptible(self.clock.sleep(seconds))

    async def human(self, frame: Frame, request: HumanRequest) -> Settlement:
        """How the request was settled. A back end that can store it raises `Paused`."""
        return await frame.lane.away(ask_inline(frame, request))

    async def show(self, frame: Frame, position: str, message: str) -> None:
        if (show := frame.run.settings.show) is None:
            print(plain(message), file=sys.stderr)
            return
        try:
            await as_async(show)(message)
        except Exception as error:
            raise SetupError(f"the `show` callable raised {error!r}") from error

    def failures(self, group: str) -> Mapping[int, TbError]:
        """The branches of a `parallel` that had failed or stopped before a resume."""
        return {}

    async def branch_ended(
        self, group: str, index: int, error: Exception | None
    ) -> None:
        """Called as each branch ends. This is where `failures` come from."""

    async def withdraw(self, group: str) -> None:
        """Close the open requests under a group that failed or stopped."""

    def note(self, event: Event) -> bool:
        """Whether the event is news, and not the replay of an earlier one."""
        return True
