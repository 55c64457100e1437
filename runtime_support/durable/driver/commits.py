"""Gathers what one attempt at a run has done, and commits it row by row.

A row is a snapshot of the whole run, branches included, so a kill at any moment leaves
a state that the run was really in. A failed write counts as a kill.
"""

import asyncio
import time
from collections.abc import Sequence
from itertools import cycle

from ...errors import RunConflict, StoreError, TbError
from ...events import Event
from ...running.budget import Budget
from ...running.clock import Clock
from ..encoding import encode
from ..records import Commit
from .blobs import Packer
from .loading import LoadedRun
from .sessions import SessionChange
from .storage import Change, JournalRow, Outcome, RequestRow, Rest, Storage

# Runs that commit on the event loop's own thread let other tasks in this often. Runs
# that start together thereby find each other, and share their commits from then on.
_COMMITS_A_SLICE = 16
_SECONDS_ONCE_CANCELLED = 5.0
_CONFLICTS: dict[Outcome, str] = {
    "exists": "was started elsewhere just now",
    "session_moved": "was too late: another run of its session has begun",
    "lost": "is no longer this process's to drive: it was taken over, or erased",
}


def conflict(run_id: str, outcome: Outcome) -> RunConflict | None:
    why = _CONFLICTS.get(outcome)
    return RunConflict(f"run {run_id} {why}") if why else None


class DrivenRuns:
    """Those that one store is driving now."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self.slice = cycle(reversed(range(_COMMITS_A_SLICE)))  # how many are left


class Committer:
    def __init__(
        self, storage: Storage, loaded: LoadedRun, clock: Clock, driven: DrivenRuns
    ) -> None:
        self.run = run = loaded.run
        self.chained = loaded.chained
        self.clock = clock
        self.budget: Budget | None = None
        self.packer = Packer(loaded.files)
        # What the next write takes along.
        self.pending = Commit()
        self.events: list[Event] = []
        self.opened: list[RequestRow] = []
        self.withdrawn: list[str] = []
        self.session: SessionChange | None = None

        self.last_event = run.events[-1].sequence if run.events else 0
        self.lanes = set(run.credits)  # those that a commit has told of
        self.cancelled = self.rested = False
        self.fault: TbError | None = None
        self._storage = storage
        self._driven = driven
        self._give_up: float | None = None
        self._writing: asyncio.Future[Outcome] | None = None

    async def commit(self, branch: str = "") -> None:
        """If this is cancelled, the write goes on all the same.

        `branch` is the key of a lane that has siblings to share the commit with.
        """
        row, driven = self._next_row(), self._driven
        alone = not (branch or self.fault) and len(driven.ids) == 1
        more = self.opened or self.withdrawn or self.session or self.packer.digests
        if alone and row.number and not more and self._storage.append(self.run.id, row):
            if next(driven.slice):
                return
            await asyncio.sleep(0)
        else:
            writing = self._write(self._change(row), alone)
            if not writing.done():
                await asyncio.wait([writing])
            elif not next(driven.slice):
                await asyncio.sleep(0)
            self._outcome(writing)
        # If the process froze just now, another may have the run by this time.
        if not self._storage.is_fresh(self.run.id):
            await self.commit(branch)

    async def rest(self, rest: Rest, awaited: Sequence[str] = ()) -> Outcome:
        """Commit how the run is left."""
        change = self.take()
        change.rest, change.awaited = rest, awaited
        return await self._finish(change)

    async def mark(self, rest: Rest | None) -> Outcome:
        """Change how the run rests, or its session, but not its journal."""
        change = self._change()
        change.rest = rest
        return await self._finish(change)

    async def _finish(self, change: Change) -> Outcome:
        writing = self._write(change, alone=len(self._driven.ids) == 1)
        if self.is_writing:
            await self.flush()
        outcome = self._outcome(writing)
        if change.rest and outcome != "decided":
            self.run.status = "cancelled" if self.cancelled else change.rest.status
            self.rested = True
        return outcome

    @property
    def is_writing(self) -> bool:
        return self._writing is not None and not self._writing.done()

    async def flush(self) -> None:
        """Wait for the last write, so that the claim outlasts it.

        A cancellation is raised afterwards: anyio's comes again at every `await`.
        """
        cancellation = None
        while (writing := self._writing) and not writing.done():
            seconds = self._give_up and self._give_up - time.monotonic()
            if seconds is not None and seconds <= 0:
                raise cancellation or StoreError("the store has not answered in time")
            try:
                await asyncio.wait([writing], timeout=seconds)
            except asyncio.CancelledError as error:
                cancellation = cancellation or error
                self.hurry()
        if cancellation:
            raise cancellation

    def hurry(self) -> None:
        """The caller has been cancelled, and will not wait out an outage."""
        self._give_up = self._give_up or time.monotonic() + _SECONDS_ONCE_CANCELLED

    def _write(self, change: Change, alone: bool) -> asyncio.Future[Outcome]:
        if self.fault:
            raise type(self.fault)(self.fault.message)
        writing = self._storage.write(change, alone=alone)
        if not isinstance(writing, asyncio.Future):
            writing = asyncio.ensure_future(writing)
        if not writing.done():
            writing.add_done_callback(self._note)  # its caller may be cancelled
        self._writing = writing
        return writing

    def _note(self, writing: asyncio.Future[Outcome]) -> None:
        if not writing.cancelled() and isinstance(e := writing.exception(), StoreError):
            self.fault = self.fault or e

    def _outcome(self, writing: asyncio.Future[Outcome]) -> Outcome:
        try:
            outcome = writing.result()
        except StoreError as error:
            self.fault = self.fault or error
            raise
        if outcome != "written":
            self.cancelled |= outcome == "cancelled"
            if refusal := conflict(self.run.id, outcome):
                self.fault = self.fault or refusal
                raise self.fault
        return outcome

    def take(self) -> Change:
        """All that is pending, as the journal's next row."""
        return self._change(self._next_row())

    def _next_row(self) -> JournalRow:
        commit, events, run = self.pending, self.events, self.run
        if budget := self.budget:
            if budget.replaying:
                budget.end_replay()
            commit.usage, changed = budget.usage(), budget.changed
            commit.credits |= changed
            self.lanes.update(changed)
            changed.clear()
        if events:
            self.last_event = events[-1].sequence
        number, changes = run.commits, self.packer.pack(commit)
        row = JournalRow(number, self.last_event, encode(events), changes)
        self.pending, run.commits = Commit(), number + 1
        events.clear()
        return row

    def _change(self, row: JournalRow | None = None) -> Change:
        run = self.run
        change = Change(
            run_id=run.id,
            now=self.clock.now(),
            commits=row.number if row else run.commits,
            row=row,
            new=run.summary() if row and not row.number else None,
            blobs=self.packer.take(),
        )
        if self.opened or self.withdrawn:
            change.opened, change.withdrawn = self.opened, self.withdrawn
            self.opened, self.withdrawn = [], []
        if self.session:
            change.session, change.session_blobs = self.session
            self.session = None
        return change
