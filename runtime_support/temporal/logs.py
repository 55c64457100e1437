"""Finds a store's logs, and keeps the latest in memory so that each is read once."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from ..durable.driver.storage import is_id
from . import format_1, index, wire
from .connection import Connection, Execution, decoding, several_at_once
from .log import Log
from .run_log import RunLog
from .wire import ServerLimits, Standing, pack, unpack

L = TypeVar("L", bound=Log[Any])

_MOST_KEPT, _MOST_FRESH = 256, 16
_MOST_BYTES_KEPT = 128 << 20


class _Cache:
    """Has each log that is in use, and keeps the latest after that."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.live = WeakValueDictionary[str, Log[Any]]()
        self.latest: dict[str, Log[Any]] = {}

    def add(self, workflow_id: str, log: Log[Any]) -> None:
        self.drop(workflow_id)
        self.live[workflow_id] = self.latest[workflow_id] = log
        size = sum(each.size for each in self.latest.values()) - log.size
        while len(self.latest) > _MOST_KEPT or size > _MOST_BYTES_KEPT:
            size -= self.latest.pop(next(iter(self.latest))).size

    def drop(self, workflow_id: str) -> None:
        self.live.pop(workflow_id, None)
        self.latest.pop(workflow_id, None)


class Logs:
    def __init__(self, server: Connection, limits: ServerLimits, id_space: str) -> None:
        self.server = server
        self.limits = limits
        self._id_space = id_space
        self._thread = threading.local()
        self._trusted = ContextVar[list[RunLog]]("trusted")

    @property
    def _cache(self) -> _Cache:
        """A log belongs to one event loop."""
        cache: _Cache | None = getattr(self._thread, "cache", None)
        if cache is None or cache.loop is not asyncio.get_running_loop():
            cache = self._thread.cache = _Cache()
        return cache

    def shared_id(self, kind: str, name: str) -> str:
        """No run has such an id, since a queue's name holds no space."""
        return f"{kind} {self.server.task_queue}/{name}"

    def own_id(self, run_id: str) -> str:
        return f"{self.server.task_queue}/{run_id}"

    def claim_id(self, run_id: str) -> str:
        return f"{wire.ID_CLAIM} {self._id_space}/{run_id}"

    async def claim(self, run_id: str, own: str | None = None) -> str | None:
        """None if the id was free, or else its workflow, which any queue may have."""
        value = pack(own or self.own_id(run_id))
        while not await self.server.keep(wire.ID_CLAIM, self.claim_id(run_id), value):
            if claimed := await self.claimed(run_id):
                return claimed
        return None

    async def claimed(self, run_id: str) -> str | None:
        claim_id = self.claim_id(run_id)
        value = await self.server.kept(claim_id)
        with decoding(claim_id):
            return unpack(value, str) if value else None

    @contextmanager
    def trusting(self, log: RunLog) -> Iterator[None]:
        """In here the log, which was read just now, is not looked up again.

        That is safe since a write is compare-and-set. It ends while the run is driven,
        when a handler may be watching for a change.
        """
        token = self._trusted.set(trusted := [log])
        try:
            yield
        finally:
            trusted.clear()  # for the tasks that were made in here
            self._trusted.reset(token)

    async def run(self, run_id: str) -> RunLog | None:
        if not is_id(run_id):
            return None
        for trusted in self._trusted.get(()):
            if trusted.summary.id == run_id and not trusted.head.driven:
                return trusted
        if log := await self.read(RunLog, self.own_id(run_id)):
            return log
        claimed = await self.claimed(run_id)
        return await self.read(RunLog, claimed) if claimed else None

    async def started(self, execution: Execution) -> RunLog:
        """The log of a run whose workflow this process has just started."""
        log = await self._reach(RunLog, execution, execution.run_id, 1)
        log.written = time.time()
        return log

    async def read(self, kind: type[L], workflow_id: str) -> L | None:
        """The log as it is now."""
        found = await self.server.describe(workflow_id)
        if found is None:
            self.forget(workflow_id)
            return None
        if found.workflow_type == wire.FORMAT_1_RUN:
            return cast(L, await format_1.read(self.server, found, self.limits))
        execution = Execution(workflow_id, found.run_id)
        first = found.raw_info.first_run_id or found.run_id
        return await self._reach(kind, execution, first, found.history_length)

    async def _reach(
        self, kind: type[L], execution: Execution, first_execution: str, event_id: int
    ) -> L:
        log = self._cache.live.get(execution.workflow_id)
        if not isinstance(log, kind) or log.first_execution != first_execution:
            log = self.blank(kind, execution.workflow_id)
            log.first_execution = first_execution
        self._cache.add(execution.workflow_id, log)
        await log.reach(execution, event_id)
        return log

    async def convert(self, log: format_1.Format1Log) -> bool:
        await self.claim(log.summary.id, log.execution.workflow_id)
        return await log.convert()

    def blank(self, kind: type[L], workflow_id: str) -> L:
        return kind(self.server, workflow_id, self.limits)

    async def amend(
        self,
        kind: type[L],
        workflow_id: str,
        plan: Callable[[L], Any],
        workflow_type: str = wire.REGISTER,
        standing: Standing | None = None,
        **options: Any,
    ) -> L:
        """Add the update that `plan` makes of a shared log, if it makes one.

        It is asked again whenever another writer was first. A missing log is created.
        """
        while True:
            if (log := await self.read(kind, workflow_id)) is None:
                log = self.blank(kind, workflow_id)
                if (update := plan(log)) is None:
                    return log
                first = await log.entry(update, standing or Standing())
                if await log.create(workflow_type, first, **options):
                    log.apply(update)
                    return log
                continue
            async with log.writing:
                if (update := plan(log)) is None or await log.append(
                    update, Standing()
                ):
                    return log
            log.refuse_closed()

    def fresh_runs(self) -> list[str]:
        """Those that this process has written, and that the index may not show yet."""
        since, logs = time.time() - index.LAG, self._cache.latest.values()
        fresh = [log for log in logs if isinstance(log, RunLog) and log.written > since]
        fresh.sort(key=lambda log: log.written)
        return [log.execution.workflow_id for log in fresh[-_MOST_FRESH:]]

    async def release(self, log: Log[Any]) -> None:
        """Close what a workflow kept open, so that its retention period begins."""
        ids = await log.parts.all_ids(log.parted) if log.parted else set()
        if isinstance(log, RunLog):
            ids.add(self.claim_id(log.summary.id))
        await several_at_once(
            self.server.terminate(Execution(each), "its owner has closed")
            for each in ids
        )

    def forget(self, workflow_id: str) -> None:
        self._cache.drop(workflow_id)

    def clear(self) -> None:
        self._cache.latest.clear()
