"""`run_sync`: an entry called from synchronous code."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import TypeVar

from ..errors import SetupError

R = TypeVar("R")

_starting = threading.Lock()
_THREAD = "tb-run-sync"


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """It lasts, so that calls share connections. A forked worker gets its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop


def run_sync(call: Awaitable[R]) -> R:
    """Wait for `entry(rt, ...)`, or any other method of a runtime or store.

    It runs on another thread's event loop, so the caller may have one of its own, as a
    notebook does. Whatever interrupts the wait, such as Ctrl-C, cancels the call.
    """
    if not inspect.isawaitable(call):
        raise SetupError(f"run_sync takes a call, such as entry(rt), not {call!r}")
    if threading.current_thread().name == _THREAD:
        if isinstance(call, Coroutine):
            call.close()
        raise SetupError("run_sync would wait for itself here: use `await`")
    with _starting:
        loop = _loop(os.getpid())
    outcome: Future[R] = Future()
    tasks: list[asyncio.Future[R]] = []

    def report(task: asyncio.Future[R]) -> None:
        try:
            outcome.set_result(task.result())
        except BaseException as error:
            outcome.set_exception(error)

    def begin() -> None:
        tasks.append(task := asyncio.ensure_future(call))
        task.add_done_callback(report)

    try:
        loop.call_soon_threadsafe(begin)
        outcome.exception()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        outcome.exception()  # a store has yet to record that the run was cut short
        raise
    return outcome.result()
