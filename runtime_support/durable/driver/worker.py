"""Drives the runs that can go on, a bounded number at a time.

The store is the only queue. A new event, a decision, a deadline and a restart all come
to the same thing: a run that the store says is due.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import Context, copy_context
from math import inf

from ...errors import StoreError
from ...running.clock import SYSTEM_CLOCK, Clock
from ..code import build_id
from ..records import Status
from ..store import Worker
from .advancing import Advancer
from .runner import Runner
from .stopping import GracefulStop
from .storage import RunRow

_SECONDS_AFTER_A_FAULT = 1.0
# A clock that a test controls can jump at any moment.
_SECONDS_ON_ANOTHER_CLOCK = 0.25
_MOST_CALLERS_KEPT = 4096

_log = logging.getLogger(__name__)


class QueueWorker(Worker):
    def __init__(
        self,
        runner: Runner,
        advancer: Advancer,
        clock: Clock,
        max_concurrency: int,
        working: set["QueueWorker"],
    ) -> None:
        """It is in `working` while it runs, so that its store can wake it."""
        self.attempts = Counter[Status]()
        self._runner = runner
        self._advancer = advancer
        self._clock = clock
        self._max_concurrency = max_concurrency
        self._working = working
        self._active: dict[str, tuple[asyncio.Task[None], GracefulStop]] = {}
        self._callers: dict[str, Context] = {}
        self._served = Counter[Status]()
        self._stopping = False
        self._woken = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def active(self) -> int:
        return len(self._active)

    def wake(self) -> None:
        """From any thread."""
        if loop := self._loop:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._woken.set)

    def expect(self, run_id: str) -> None:
        """If this worker drives the run, it is under the caller's span."""
        self._callers.setdefault(run_id, copy_context())
        if len(self._callers) > _MOST_CALLERS_KEPT:  # other processes took those
            self.forget(next(iter(self._callers)))

    def forget(self, run_id: str) -> None:
        self._callers.pop(run_id, None)

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._working.add(self)
        try:
            while not self._stopping:
                self._woken.clear()
                try:
                    await self._wait(await self._start_due())
                except StoreError as error:
                    _log.error("cannot look for runs to drive: %s", error)
                    await asyncio.sleep(_SECONDS_AFTER_A_FAULT)
            await self._idle(None)
        finally:
            self._working.discard(self)
            await self.stop(0)

    async def stop(self, seconds: float) -> None:
        self._stopping = True
        self._woken.set()
        for _, stop in self._active.values():
            stop.request()
        await self._idle(seconds)
        for task, _ in self._active.values():
            if not task.cancelling():
                _log.warning("%s is cut short by the shutdown", task.get_name())
                task.cancel()
        await self._idle(None)

    async def _idle(self, seconds: float | None) -> None:
        if tasks := [task for task, _ in self._active.values()]:
            await asyncio.wait(tasks, timeout=seconds)

    async def _wait(self, seconds: float) -> None:
        if self._woken.is_set() or self.active >= self._max_concurrency:
            await self._woken.wait()
            return
        if self._clock is not SYSTEM_CLOCK:
            seconds = min(seconds, _SECONDS_ON_ANOTHER_CLOCK)
        waits = [
            asyncio.ensure_future(self._woken.wait()),
            asyncio.ensure_future(self._runner.storage.wait(seconds)),
        ]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for waiting in waits:
                waiting.cancel()
            await asyncio.gather(*waits, return_exceptions=True)

    async def _start_due(self) -> float:
        """Gives the seconds until the next run is known to be due."""
        if self.active >= self._max_concurrency:
            return inf
        await self._runner.builds()
        # One that ends during the read may be listed as it was before.
        busy, now = set(self._active), self._clock.now()
        due = await self._runner.storage.due(now, build_id(), self._max_concurrency)
        for run in self._in_turn([run for run in due.runs if run.id not in busy]):
            if not self._stopping:
                self._start(run.id)
        return inf if due.next_wake is None else max(due.next_wake - now, 0.001)

    def _in_turn(self, runs: Sequence[RunRow]) -> Iterator[RunRow]:
        """The statuses take turns, so a backlog of one holds up no other."""
        queues: dict[Status, list[RunRow]] = {}
        for run in reversed(runs):
            queues.setdefault(run.status, []).append(run)
        while queues and self.active < self._max_concurrency:
            status = min(queues, key=self._served.__getitem__)
            self._served[status] = max(self._served.values(), default=0) + 1
            yield queues[status].pop()
            if not queues[status]:
                del queues[status]

    def _start(self, run_id: str) -> None:
        stop, context = GracefulStop(), self._callers.pop(run_id, None)
        driving = self._drive(run_id, stop)
        task = asyncio.create_task(driving, name=f"run {run_id}", context=context)
        self._active[run_id] = task, stop

        def ended(_: object) -> None:
            del self._active[run_id]
            self._woken.set()

        task.add_done_callback(ended)

    async def _drive(self, run_id: str, stop: GracefulStop) -> None:
        try:
            if status := await self._advancer.advance(run_id, stop):
                self.attempts[status] += 1
        except StoreError as error:
            _log.error("cannot drive run %s: %s", run_id, error)
            await asyncio.sleep(_SECONDS_AFTER_A_FAULT)  # it is due again at once
