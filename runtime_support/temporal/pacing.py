"""Bounds the tool calls and turns under way: on one worker, and in one run."""

import asyncio
from collections import deque

from ..durable.driver.stopping import GracefulStop


class CallSlots:
    """Unlike a semaphore's, one of these can be taken without an `await`."""

    def __init__(self, most: int) -> None:
        self.free = most
        self._waiting = deque[asyncio.Future[None]]()

    async def until_free(self) -> None:
        loop = asyncio.get_running_loop()
        self._waiting.append(turn := loop.create_future())
        try:
            await turn
        finally:
            loop.call_soon(self._wake_next)  # in case this one leaves the slot

    def give_back(self) -> None:
        self.free += 1
        self._wake_next()

    def _wake_next(self) -> None:
        while self.free and self._waiting:
            if not (turn := self._waiting.popleft()).done():
                return turn.set_result(None)


class PacedStop(GracefulStop):
    """A call waits for its slots as it would for a stop: before it is recorded."""

    def __init__(self, shared: CallSlots, most: int) -> None:
        super().__init__()
        self._slots = CallSlots(most), shared

    @property
    def must_wait(self) -> bool:
        return self.requested or not all(slots.free for slots in self._slots)

    async def hold(self) -> None:
        while self.must_wait:
            if self.requested:
                await super().hold()
            await next(slots for slots in self._slots if not slots.free).until_free()

    def __enter__(self) -> None:
        super().__enter__()
        for slots in self._slots:
            slots.free -= 1

    def __exit__(self, *exception: object) -> None:
        for slots in self._slots:
            slots.give_back()
        super().__exit__(*exception)
