"""Hears that the web server is stopping, which ASGI gives an app no way to learn."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_SECONDS_TO_STOP_LISTENING = 0.25  # sooner, a client could connect again


@contextmanager
def after_a_stop_signal(then: Callable[[], None]) -> Iterator[None]:
    """The handlers that are set still get the signal, and no other is added."""
    loop = asyncio.get_running_loop()
    stops = signal.SIGINT, signal.SIGTERM
    may_handle = threading.current_thread() is threading.main_thread()
    theirs: dict[int, Callable[[int, FrameType | None], object]] = {
        number: handler
        for number in stops
        if may_handle and callable(handler := signal.getsignal(number))
        if handler is not signal.default_int_handler
    }

    def ours(number: int, frame: FrameType | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(loop.call_later, _SECONDS_TO_STOP_LISTENING, then)
        theirs[number](number, frame)

    for number in theirs:
        signal.signal(number, ours)
    try:
        yield
    finally:
        for number in theirs:
            if signal.getsignal(number) is ours:
                signal.signal(number, theirs[number])
