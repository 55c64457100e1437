"""`run_sync`: an entry called from synchronous code."""

import asyncio
import os
import threading
from collections.abc import Awaitable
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
    if threading.current_thread().name == _THREAD:
        raise SetupError("run_sync would wait for itself here: use `await`")
    ended = threading.Event()

    async def awaited() -> R:
        try:
            return await call
        finally:
            ended.set()

    with _starting:
        loop = _loop(os.getpid())
    outcome = asyncio.run_coroutine_threadsafe(awaited(), loop)
    try:
        return outcome.result()
    finally:
        if outcome.cancel():
            ended.wait()  # a store has yet to record that the run was cut short
