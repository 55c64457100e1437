"""Runs the host's callables, plain or async, without blocking the event loop."""

import asyncio
import inspect
import os
import signal
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import cache, partial
from typing import TypeGuard

from ..errors import TbError

# asyncio's own pool has a few threads a core, which would undercut `max_concurrency`.
_MOST_THREADS = 1024


@cache
def _pool(process: int) -> Executor:
    """One for each process: a forked child would wait on threads that it lacks."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS, "tb-handler")


def is_async(function: object) -> TypeGuard[Callable[..., Awaitable[object]]]:
    candidates = (function, type(function).__call__)
    return any(map(inspect.iscoroutinefunction, candidates))


def as_async(function: Callable[..., object]) -> Callable[..., Awaitable[object]]:
    return function if is_async(function) else partial(_in_thread, function)


def _submit(function: Callable[[], object]) -> Future[object]:
    def work() -> object:
        try:
            return function()
        except StopIteration as error:  # a future cannot carry one, and would hang
            raise RuntimeError("StopIteration") from error

    return _pool(os.getpid()).submit(copy_context().run, work)


async def _in_thread(
    function: Callable[..., object], /, *arguments: object, **keywords: object
) -> object:
    running = _submit(partial(function, *arguments, **keywords))
    result = await asyncio.wrap_future(running)
    return await result if inspect.isawaitable(result) else result


class Rejoining:
    """Attempts at one call of a plain function. A timeout cannot stop its thread, so
    the next attempt waits for that same thread, and starts no second one beside it."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._left_running: Future[object] | None = None

    async def __call__(self, /, **keywords: object) -> object:
        running = self._left_running or _submit(partial(self._function, **keywords))
        self._left_running = None
        try:
            result = await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            self._left_running = None if running.cancel() else running
            raise
        return await result if inspect.isawaitable(result) else result


def is_interruption(error: BaseException) -> bool:
    """Whether Python itself is ending the caller, rather than its callable failing."""
    if isinstance(error, GeneratorExit):
        return error.__traceback__ is None or error.__traceback__.tb_next is None
    # Under `asyncio.run` or a server, Ctrl-C cancels the task instead.
    return (
        isinstance(error, KeyboardInterrupt)
        and not error.args
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


def said_by(error: BaseException) -> str:
    """Its class and text, with no line number to change after an edit to a comment."""
    try:
        text = error.message if isinstance(error, TbError) else str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def wait_asked_by(error: BaseException) -> float | None:
    """Its `retry_after`, if that is a number of seconds."""
    wait = getattr(error, "retry_after", None)
    return wait if isinstance(wait, int | float) and wait >= 0 else None
