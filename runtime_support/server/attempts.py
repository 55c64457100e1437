"""One attempt at a stored run, which a shutdown can end between its effects."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from inspect import isasyncgenfunction
from typing import TypeAlias

from ..durable.records import RunSummary
from ..errors import SetupError
from ..running.callables import as_async

ContextSource: TypeAlias = Callable[[RunSummary], object]
OpenContext: TypeAlias = Callable[[RunSummary], AbstractAsyncContextManager[object]]

_SECONDS_TO_END = 1.0


def context_opener(source: ContextSource) -> OpenContext:
    """A function gives the context. An async generator yields it, then cleans up."""
    if not callable(source):
        raise SetupError("context takes a function from a run to its context")
    if isasyncgenfunction(source):
        return asynccontextmanager(source)

    @asynccontextmanager
    async def opened(run: RunSummary) -> AsyncIterator[object]:
        yield await as_async(source)(run)

    return opened


class Brake:
    """Once applied, the tool calls and turns under way finish, and no other begins.

    Then the attempt is cancelled, at a point where no outcome is in doubt. A call is
    held before the journal hears of it, so the next attempt makes it as a new one.
    """

    def __init__(self) -> None:
        self._task: asyncio.Task[object] | None = None
        self._under_way = 0
        self._applied = self._holding = False

    def apply(self) -> None:
        self._applied = True
        self._stop_if_idle()

    @contextmanager
    def fitted(self) -> Iterator[None]:
        """Around the attempt. What its task does afterwards is cleaning up."""
        self._task = asyncio.current_task()
        self._stop_if_idle()
        try:
            yield
        finally:
            self._task = None

    @asynccontextmanager
    async def effect(self) -> AsyncIterator[None]:
        """Around one tool call or turn."""
        if self._applied:
            self._holding = True
            self._stop_if_idle()
            await asyncio.Event().wait()
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
            self._stop_if_idle()

    def _stop_if_idle(self) -> None:
        if self._applied and not self._under_way:
            # With no call held it is about to end by itself, or else is only waiting.
            delay = 0 if self._holding else _SECONDS_TO_END
            asyncio.get_running_loop().call_later(delay, self._stop)

    def _stop(self) -> None:
        if (task := self._task) and not task.cancelling():
            task.cancel()
