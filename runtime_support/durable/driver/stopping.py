"""Ends an attempt between its effects, for a shutdown."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_TO_END = 1.0


class GracefulStop:
    """Once requested, the tool calls and turns under way finish, and no other begins.

    Then the attempt is cancelled, at a point where no outcome is in doubt. A call is
    held before the journal hears of it, so the next attempt makes it as a new one.
    As a context manager, it stands around one tool call or turn.
    """

    def __init__(self) -> None:
        self.requested = False
        self._task: asyncio.Task[object] | None = None
        self._under_way = 0
        self._holding = False

    @property
    def must_wait(self) -> bool:
        """Whether an effect has to `hold` before it begins."""
        return self.requested

    def request(self) -> None:
        self.requested = True
        self._stop_if_idle()

    @contextmanager
    def around_attempt(self) -> Iterator[None]:
        """What the attempt's task does afterwards is cleaning up."""
        self._task = asyncio.current_task()
        self._stop_if_idle()
        try:
            yield
        finally:
            self._task = None

    async def hold(self) -> None:
        """Wait to be cancelled, instead of beginning an effect."""
        self._holding = True
        self._stop_if_idle()
        await asyncio.Event().wait()

    def __enter__(self) -> None:
        self._under_way += 1

    def __exit__(self, *exception: object) -> None:
        self._under_way -= 1
        if self.requested:
            self._stop_if_idle()

    def _stop_if_idle(self) -> None:
        if self.requested and not self._under_way:
            # With no call held it is about to end by itself, or else is only waiting.
            delay = 0 if self._holding else _SECONDS_TO_END
            asyncio.get_running_loop().call_later(delay, self._stop)

    def _stop(self) -> None:
        if (task := self._task) and not task.cancelling():
            task.cancel()
