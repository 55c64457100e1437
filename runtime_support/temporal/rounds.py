"""What a worker looks for by itself, since no workflow would hand it over."""

import asyncio
import logging
import time
from contextlib import suppress
from math import inf

from ..durable.code import build_id
from ..errors import StoreError, UnknownRun
from . import housekeeping, listing, wire
from .attempts import Attempts
from .connection import several_at_once
from .format_1 import Format1Log
from .logs import INDEX_LAG
from .run_log import Draft, RunLog

_SHORTEST_NAP, _LONGEST_NAP = 2.0, 30.0
_SECONDS_A_TIDYING = 600

_log = logging.getLogger(__name__)


class Rounds:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._storage = attempts.storage
        self._logs = attempts.storage.logs
        self._looked = 0.0
        self._held: set[str] = set()  # the workflows of runs that this code may fit
        self._seen: set[str] = set()  # the executions that the last look found

    async def keep_making(self) -> None:
        """Most often just after a deploy, as the index takes few queries a second."""
        nap, tidied = _SHORTEST_NAP, -inf
        while True:
            try:
                await self._wake_held_runs()
                await self.convert_old_runs(listing.OPEN)
                if time.monotonic() > tidied + _SECONDS_A_TIDYING:
                    await self.tidy_up()
                    tidied = time.monotonic()
            except Exception as error:
                traced = None if isinstance(error, StoreError) else error
                _log.error("cannot look for runs to drive: %s", error, exc_info=traced)
            await asyncio.sleep(_SHORTEST_NAP if self._held else nap)
            nap = min(nap * 1.05, _LONGEST_NAP)

    async def tidy_up(self) -> None:
        """Do what must be done before Temporal deletes the runs that have closed."""
        logs, attempts = self._logs, self._attempts
        for log in await housekeeping.ended_from_outside(logs):
            await attempts.runner.wind_up(attempts.setup, log.summary.id)
            await housekeeping.release(logs, log)
        await housekeeping.keep_totals(logs)
        await housekeeping.close_shelves(logs, time.time())

    async def convert_old_runs(
        self, which: str = "ExecutionStatus IN ('Running', 'Terminated')"
    ) -> None:
        """One that was terminated may be one whose conversion was cut short."""
        old = listing.query(self._logs, which, types=(wire.FORMAT_1_RUN,))
        found = [each.id async for each in self._logs.server.search(old)]
        await several_at_once(map(self._convert, found))

    async def _convert(self, workflow_id: str) -> None:
        try:
            log = await self._logs.read(RunLog, workflow_id)
            if isinstance(log, Format1Log) and not log.closed:
                await self._logs.convert(log)
        except StoreError as error:
            _log.error("cannot convert %s: %s", workflow_id, error)

    async def _wake_held_runs(self) -> None:
        """Any worker may get the attempt, so each is woken until one that fits has."""
        logs, now = self._logs, time.time()
        since = f"StartTime > {listing.instant(max(self._looked - INDEX_LAG, 0))}"
        held = listing.query(logs, listing.OPEN, since, types=(wire.HELD_RUN,))
        recent = {each.run_id: each.id async for each in logs.server.search(held)}
        self._held.update(recent[run] for run in recent.keys() - self._seen)
        self._seen, self._looked = set(recent), now
        for workflow_id in list(self._held):
            log = await logs.read(RunLog, workflow_id)
            with suppress(UnknownRun):  # erased just now
                if log and log.head.status == "held" and await self._fits(log):
                    await self._storage.writer.submit(log.summary.id, _wake)
                    continue
            self._held.discard(workflow_id)

    async def _fits(self, log: RunLog) -> bool:
        if build_id() in log.head.refused_by:
            return False
        return not await self._attempts.misfit(log.summary.id, accept_changes=False)


def _wake(draft: Draft) -> None:
    if draft.head.status == "held":
        draft.set(wake=0)
