"""What a worker looks for by itself, since no workflow would hand it over."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf

from ..durable.code import build_id
from ..errors import StoreError, UnknownRun
from . import index, shelves, totals, wire
from .attempts import Attempts
from .connection import Away, several_at_once
from .format_1 import Format1Log
from .run_log import Draft, Listing, RunLog

_SHORTEST_NAP, _LONGEST_NAP = 2.0, 30.0
_SECONDS_A_TIDYING = 600

_log = logging.getLogger(__name__)


@contextmanager
def _logging_failure_to(what: str) -> Iterator[None]:
    """One run that cannot be read must hold up no other."""
    try:
        yield
    except Exception as error:
        traced = None if isinstance(error, StoreError) else error
        _log.error("cannot %s: %s", what, error, exc_info=traced)


class Rounds:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._storage = attempts.storage
        self._logs = attempts.storage.logs
        self._server = attempts.storage.logs.server
        self._looked = 0.0
        self._held: set[str] = set()  # the workflows of runs that this code may fit
        self._seen: set[str] = set()  # the executions that the last look found

    async def keep_making(self) -> None:
        """Most often just after a deploy, as the index takes few queries a second."""
        nap, tidied = _SHORTEST_NAP, -inf
        while True:
            with _logging_failure_to("look for runs to drive"):
                await self.wake_held_runs()
                await self.convert_old_runs(index.OPEN)
                if time.monotonic() > tidied + _SECONDS_A_TIDYING:
                    await self.tidy_up()
                    tidied = time.monotonic()
            await asyncio.sleep(_SHORTEST_NAP if self._held else nap)
            nap = min(nap * 1.05, _LONGEST_NAP)

    async def _workflows(self, types: tuple[str, ...], *tests: str) -> list[str]:
        found = index.search(self._server, index.own(self._server, *types), *tests)
        return [each.id async for each in found]

    async def tidy_up(self) -> None:
        """Do what must be done before Temporal deletes the runs that have closed."""
        since = f"CloseTime > {index.instant((await totals.kept(self._logs)).until)}"
        types = wire.RUN, wire.HELD_RUN
        for each in await self._workflows(types, since, index.ENDED_FROM_OUTSIDE):
            with _logging_failure_to(f"wind up {each}"):
                await self._wind_up(each)
        await totals.add_closed_runs(self._logs)
        await shelves.close_unused(self._logs, time.time())

    async def _wind_up(self, workflow_id: str) -> None:
        log, attempts = await self._logs.read(RunLog, workflow_id), self._attempts
        if log and log.closed and not log.head.sealed:
            await attempts.runner.wind_up(attempts.setup, log.summary.id)
            await self._logs.release(log)

    async def convert_old_runs(
        self, which: str = "ExecutionStatus IN ('Running', 'Terminated')"
    ) -> None:
        """One that was terminated may be one whose conversion was cut short."""
        old = await self._workflows((wire.FORMAT_1_RUN,), which)
        await several_at_once(map(self._convert, old))

    async def _convert(self, workflow_id: str) -> None:
        with _logging_failure_to(f"convert {workflow_id}"):
            log = await self._logs.read(RunLog, workflow_id)
            if isinstance(log, Format1Log) and not log.closed:
                await self._logs.convert(log)

    async def wake_held_runs(self) -> None:
        """Any worker may get the attempt, so each is woken until one that fits has."""
        now, seen = time.time(), set()
        since = f"StartTime > {index.instant(max(self._looked - index.LAG, 0))}"
        held = index.own(self._server, wire.HELD_RUN), index.OPEN, since
        async for each in index.search(self._server, *held):
            seen.add(each.run_id)
            if each.run_id not in self._seen:
                with _logging_failure_to(f"read {each.id}"):
                    if (
                        build_id()
                        not in (await index.listing(each, Listing)).refused_by
                    ):
                        self._held.add(each.id)
        self._seen, self._looked = seen, now
        await several_at_once(map(self._wake_if_it_fits, list(self._held)))

    async def _wake_if_it_fits(self, workflow_id: str) -> None:
        """An `UnknownRun` was erased just now."""
        with _logging_failure_to(f"wake {workflow_id}"), suppress(UnknownRun):
            try:
                log = await self._logs.read(RunLog, workflow_id)
                if log and log.head.status == "held" and await self._fits(log):
                    await self._storage.writer.submit(log.summary.id, _wake)
                    return
            except Away:
                return
        self._held.discard(workflow_id)

    async def _fits(self, log: RunLog) -> bool:
        if build_id() in log.head.refused_by:
            return False
        return not await self._attempts.misfit(log.summary.id, accept_changes=False)


def _wake(draft: Draft) -> None:
    if draft.head.status == "held":
        draft.set(wake=0)
