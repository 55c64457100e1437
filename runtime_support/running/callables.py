"""Runs the host's callables, plain or async, without blocking the event loop."""

import asyncio
import inspect
import os
import signal
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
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


async def _in_thread(
    function: Callable[..., object], /, *arguments: object, **keywords: object
) -> object:
    def work() -> object:
        try:
            return function(*arguments, **keywords)
        except StopIteration as error:  # a future cannot carry one, and would hang
            raise RuntimeError("StopIteration") from error

    loop = asyncio.get_running_loop()
    result = await loop.run_in_executor(_pool(os.getpid()), copy_context().run, work)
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
