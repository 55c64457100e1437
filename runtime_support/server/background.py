"""The server's own work: driving runs and keeping schedules."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextvars import Context
from typing import TypeAlias

from ..cli.exits import contain_exits
from ..durable.store import Worker

Job: TypeAlias = Callable[[], Coroutine[object, object, None]]

_log = logging.getLogger(__package__)


class Background:
    """A worker, and `jobs` that go on beside it until they are cancelled."""

    def __init__(self, new_worker: Callable[[], Worker], jobs: Sequence[Job]) -> None:
        self.worker: Worker | None = None
        self.stopping: asyncio.Task[None] | None = None
        self._new_worker = new_worker
        self._jobs = jobs
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def has_started(self) -> bool:
        return any(not task.done() for task in self._tasks)

    @property
    def has_crashed(self) -> bool:
        return any(map(_crash, self._tasks))

    def start(self) -> None:
        if self.has_started:
            return
        contain_exits()
        self.stopping, self.worker = None, self._new_worker()
        # Empty contexts, or every run would inherit the first request's variables.
        self._tasks = [
            asyncio.create_task(job(), context=Context())
            for job in (self.worker.run, *self._jobs)
        ]
        for task in self._tasks:
            task.add_done_callback(_report_crash)

    def stop(self, seconds: float) -> asyncio.Task[None]:
        self.stopping = self.stopping or asyncio.create_task(self._wind_down(seconds))
        return self.stopping

    async def _wind_down(self, seconds: float) -> None:
        for job in self._tasks[1:]:
            job.cancel()
        if self.worker:
            await self.worker.stop(seconds)
        await asyncio.gather(*self._tasks, return_exceptions=True)


def _crash(task: asyncio.Task[None]) -> BaseException | None:
    return task.exception() if task.done() and not task.cancelled() else None


def _report_crash(task: asyncio.Task[None]) -> None:
    if error := _crash(task):
        _log.critical("the server's own work has failed", exc_info=error)
