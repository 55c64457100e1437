"""How a host gives each run its `context`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from inspect import isasyncgenfunction
from typing import TypeAlias

from ..errors import SetupError
from ..running.callables import as_async, said_by
from .records import RunSummary
from .store import OpenContext

ContextSource: TypeAlias = Callable[[RunSummary], object]


def context_opener(source: ContextSource) -> OpenContext:
    """A function gives the context. An async generator yields it, then cleans up."""
    if not callable(source):
        raise SetupError("context takes a function from a run to its context")

    async def given(run: RunSummary) -> AsyncIterator[object]:
        yield await as_async(source)(run)

    opener = asynccontextmanager(source if isasyncgenfunction(source) else given)

    @asynccontextmanager
    async def opened(run: RunSummary) -> AsyncIterator[object]:
        try:
            async with opener(run) as context:
                yield context
        except SystemExit as error:  # it would end the worker
            raise SetupError(f"the context raised {said_by(error)}") from error

    return opened
