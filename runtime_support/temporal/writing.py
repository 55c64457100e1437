"""Writes to runs. Those that wait for one run together share an entry."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import Any, NamedTuple, TypeVar

from ..durable.driver.storage import Blob
from .format_1 import Format1Log
from .logs import Logs
from .run_log import Draft, RunLog, RunUpdate

T = TypeVar("T")

_CONVERSION_NAP = 0.25
_SHORTEST_NAP, _LONGEST_NAP = 0.02, 0.5


class _Job(NamedTuple):
    edit: Callable[[Draft], Any]
    blobs: Sequence[Blob]
    after: Callable[[], Awaitable[bool]] | None
    outcome: asyncio.Future[Any]


class Writer:
    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self._queues: dict[tuple[object, str], list[_Job]] = {}  # by loop and run
        self._tasks: set[asyncio.Task[None]] = set()

    async def writable(self, run_id: str) -> RunLog | None:
        """The run's log, in today's format unless it has closed."""
        while isinstance(log := await self._logs.run(run_id), Format1Log):
            if log.closed:
                break
            if not await self._logs.convert(log):
                await asyncio.sleep(_CONVERSION_NAP)
        return log

    def submit(
        self,
        run_id: str,
        edit: Callable[[Draft], T],
        blobs: Sequence[Blob] = (),
        *,
        after: Callable[[], Awaitable[bool]] | None = None,
        log: RunLog | None = None,
    ) -> asyncio.Future[T | None]:
        """What `edit` gave on the draft that was stored, or None if there is no run.

        Edits are made in the order of these calls, each `after` its own errand, which
        may call it off. `log` is one that is known to be up to date, or nearly.
        """
        loop = asyncio.get_running_loop()
        job = _Job(edit, blobs, after, loop.create_future())
        if (key := (loop, run_id)) not in self._queues:
            self._queues[key] = []
            task = loop.create_task(self._drain(key, log), context=Context())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._queues[key].append(job)
        return job.outcome

    async def finish(self) -> None:
        loop = asyncio.get_running_loop()
        if tasks := [task for task in [*self._tasks] if task.get_loop() is loop]:
            await asyncio.wait(tasks)

    async def _drain(self, key: tuple[object, str], log: RunLog | None) -> None:
        try:
            while jobs := self._queues[key]:
                self._queues[key] = []
                try:
                    outcomes = await self._commit(key[1], log, jobs)
                except Exception as error:  # nobody may be left waiting
                    outcomes = [error] * len(jobs)
                for job, outcome in zip(jobs, outcomes, strict=True):
                    if job.outcome.done():
                        continue
                    if isinstance(outcome, Exception):
                        job.outcome.set_exception(outcome)
                    else:
                        job.outcome.set_result(outcome)
        finally:
            del self._queues[key]

    async def _commit(
        self, run_id: str, log: RunLog | None, jobs: list[_Job]
    ) -> list[object]:
        is_drivers, nap = log is not None, _SHORTEST_NAP
        if (log := log or await self.writable(run_id)) is None:
            return [None] * len(jobs)
        patiently = self._logs.server.patiently
        wanted = [job.after is None or await patiently(job.after) for job in jobs]
        blobs = await log.stow(blob for job in jobs for blob in job.blobs)
        while True:
            draft = Draft(log)
            outcomes = [
                job.edit(draft) if is_wanted else None
                for job, is_wanted in zip(jobs, wanted, strict=True)
            ]
            if draft.is_over or draft.update == RunUpdate():
                return outcomes
            draft.update.blobs = blobs
            if await log.append(draft.update, draft.standing()):
                return outcomes
            # An entry that loses stays in the history, and the driver must not starve.
            if not is_drivers:
                await asyncio.sleep(
                    random.uniform(0, nap := min(2 * nap, _LONGEST_NAP))
                )
                await self._logs.run(run_id)
