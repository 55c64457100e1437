"""Tells a worker that another process may have made a run due.

It listens for the writes' notifications. A transaction pooler cannot deliver those, so
behind one the workers choose a lookout, and only that one polls.
"""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ..errors import StoreError
from .functions import CHANNEL
from .links import Connection, Link, Server, Values, is_direct

_POLL_SECONDS = 0.25
_SECONDS_TO_STOP = 0.5
_BE_THE_LOOKOUT = """
UPDATE tbc_lookout SET worker = %(me)s, lease = now() + %(lease)s
WHERE worker = %(me)s OR lease < now() RETURNING worker
"""


class Waker:
    def __init__(
        self,
        server: Server,
        rows: Callable[[str, Values], Awaitable[list[tuple[Any, ...]]]],
    ) -> None:
        self._server = server
        self._lost_after = server.lost_after
        self._rows = rows
        self._stop: threading.Event | None = None
        self._listening = self._heard = self._is_lookout = False
        self._waiting: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}
        self._name = os.urandom(8).hex()
        self._next_election = 0.0

    def looking(self) -> None:
        """What has been heard so far is about to be seen."""
        self._heard = False

    async def wait(self, seconds: float) -> None:
        if self._stop is None:
            stop = self._stop = threading.Event()
            threading.Thread(
                target=self._listen, args=[stop], name="tbc-listen", daemon=True
            ).start()
        # Nobody announces that a process has died with a run.
        seconds = min(seconds, self._lost_after)
        if not self._listening and await self._elect():
            seconds = min(seconds, _POLL_SECONDS)
        self._waiting[woken := asyncio.Event()] = asyncio.get_running_loop()
        try:
            if not self._heard:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await woken.wait()
        finally:
            del self._waiting[woken]

    async def _elect(self) -> bool:
        """A lookout that is too busy to wait, or dead, lets its lease run out."""
        if time.monotonic() >= self._next_election:
            lease = timedelta(seconds=self._lost_after / 2)
            won = await self._rows(_BE_THE_LOOKOUT, {"me": self._name, "lease": lease})
            self._is_lookout = bool(won)
            self._next_election = time.monotonic() + self._lost_after / 5
        return self._is_lookout

    def close(self) -> None:
        stop, self._stop, self._listening = self._stop, None, False
        if stop:
            stop.set()

    def _listen(self, stop: threading.Event) -> None:
        link = Link(self._server)
        while not stop.is_set():
            try:
                link.once(lambda db: self._hear(db, stop))
                break
            except StoreError:
                self._listening = False
                stop.wait(_POLL_SECONDS)
        link.close()

    def _hear(self, db: Connection, stop: threading.Event) -> None:
        if not is_direct(db):
            return
        db.execute(f"LISTEN {CHANNEL}")
        self._listening = True
        self._wake()  # for what came before
        while not stop.is_set():
            for _ in db.notifies(timeout=_SECONDS_TO_STOP):
                self._wake()

    def _wake(self) -> None:
        self._heard = True
        for woken, loop in list(self._waiting.items()):
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(woken.set)
