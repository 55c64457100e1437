"""Gathers what one attempt at a run has done, and commits it row by row.

A row is a snapshot of the whole run, branches included, so a kill at any moment leaves
a state that the run was really in. A failed write counts as a kill.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sized
from sqlite3 import Connection
from typing import Any, TypeAlias

from ..errors import RunConflict, StoreError, TbError
from ..events import Event
from ..running.budget import Budget
from . import request_table, run_table
from .database import Database
from .encoding import encode
from .records import Commit, StoredRequest, StoredRun
from .run_table import Head, Row

# More to do in the same transaction, given the run's key.
Also: TypeAlias = Callable[[Connection, int], object]
# A run that commits on the event loop's own thread lets other tasks in this often.
_COMMITS_A_SLICE = 16


class Committer:
    def __init__(
        self,
        database: Database,
        run: StoredRun,
        budget: Budget,
        pending: Commit,
        driven: Sized,
    ) -> None:
        """`driven` holds the runs that the store is driving now."""
        self.budget = budget
        self.pending = pending
        self.events: list[Event] = []
        self.last_event = run.events[-1].sequence if run.events else 0
        self.lanes = set(run.credits)  # those that a commit has told of
        self.rows = run.commits
        self.cancelled = False
        self.fault: TbError | None = None
        self._database = database
        self._run = run
        self._driven = driven

    async def commit(self, also: Also | None = None, *, branch: bool = False) -> Any:
        """What `also` returned. It is skipped if the run has been cancelled."""
        if self.rows % _COMMITS_A_SLICE == _COMMITS_A_SLICE - 1:
            await asyncio.sleep(0)
        if self.fault:
            raise type(self.fault)(self.fault.message)
        row, run, now = self._take(), self._run, self.budget.clock.now()

        def job(db: Connection) -> tuple[Head, object]:
            if row.number == 0:
                head = run_table.create(db, run.pin, "running", now)
            else:
                head = run_table.head_before(db, run.id, row.number)
            run_table.append(db, head.key, row)
            if head.status == "cancelled":
                return head, None
            if head.status != "running":
                run_table.set_status(db, head.key, "running", now, 0)
            return head, also and also(db, head.key)

        alone = not branch and len(self._driven) == 1
        try:
            head, result = await self._database.write(job, alone=alone)
        except (StoreError, RunConflict) as error:
            self.fault = self.fault or error
            raise
        self.cancelled |= head.status == "cancelled"
        return result

    async def request(self, request_id: str) -> StoredRequest:
        """As it stands now: others write to it without the run's lock."""
        return await self._database.read(lambda db: request_table.get(db, request_id))

    def _take(self) -> Row:
        commit, budget = self.pending, self.budget
        budget.end_replay()
        commit.usage = budget.usage()
        commit.credits |= budget.changed
        self.lanes.update(budget.changed)
        row = Row(self.rows, self.last_event, encode(self.events), encode(commit))
        budget.changed.clear()
        self.pending, self.events = Commit(), []
        self.rows += 1
        return row
