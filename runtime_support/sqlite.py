"""Durable runs in one SQLite file.

rt = Runtime(handlers=[...], store=SqliteStore("runs.db"))
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from sqlite3 import Connection
from typing import TYPE_CHECKING, Literal, Self, TypeVar, get_args

from .durable import request_table, run_table
from .durable.database import Database
from .durable.driver import Driver
from .durable.encoding import encode
from .durable.locks import RunLocks
from .durable.pins import Pin
from .durable.records import Commit, RunSummary, Status, StoredRun
from .errors import RunConflict, SetupError
from .hosting import checks

if TYPE_CHECKING:
    from .declared.declarations import Declaration
    from .events import AnyEvent
    from .requests import HumanRequest, Response
    from .running.setup import Launch, Setup

__all__ = ["RunSummary", "SqliteStore", "StoredRun"]

T = TypeVar("T")
Update = Callable[[RunSummary], RunSummary]
Admission = Literal["accepted", "repeated", "over_limit"]

_PRUNED_A_COMMIT = 500
_FILE_SUFFIXES = ("", "-wal", "-shm", "-locks")


class SqliteStore:
    """Any number of threads and processes on one machine may share the file.

    It is opened on first use, and made then if it is missing, unless `create` is false.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise SetupError("a store needs a file: with no store, runs are in memory")
        self.path = os.path.realpath(path)
        self._database = Database(self.path, create)
        self._locks = RunLocks(f"{self.path}-locks")
        self._driver = Driver(self._database, self._locks)

    def __repr__(self) -> str:
        return f"SqliteStore({self.path!r})"

    # For operators.

    async def runs(
        self,
        *,
        status: Status | None = None,
        entry: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[RunSummary]:
        """Newest first. For the next page, pass the last run's id as `before`."""
        if status is not None and status not in get_args(Status):
            known = ", ".join(get_args(Status))
            raise SetupError(f"status: {status!r} is not one of {known}")
        wanted = checks.labels(labels or {})
        named = None if entry is None else checks.text("entry", entry)
        stored: tuple[Status, ...] = (status,) if status else ()
        if status == "interrupted":
            stored += ("running",)

        def job(db: Connection, update: Update) -> list[RunSummary]:
            found = run_table.summaries(db, stored, named, wanted, before)
            current = map(update, found)
            return _first(limit, (r for r in current if status in (None, r.status)))

        return await self._read_runs(job)

    async def summary(self, run_id: str) -> RunSummary:
        def job(db: Connection, update: Update) -> RunSummary:
            return update(run_table.summary(db, run_table.head(db, run_id).key))

        return await self._read_runs(job)

    async def run(self, run_id: str) -> StoredRun:
        """All that is stored of a run. Reading it imports none of its code."""

        def job(db: Connection, update: Update) -> StoredRun:
            update(run := run_table.load(db, run_id))
            return run

        return await self._read_runs(job)

    async def events(self, run_id: str, after: int = 0) -> list[AnyEvent]:
        """The run's stored events whose `sequence` is greater than `after`."""
        return await self._database.read(lambda db: run_table.events(db, run_id, after))

    async def export(self, run_id: str, path: str | os.PathLike[str]) -> None:
        """Write a run to a JSON file, for `replay`."""
        if os.path.realpath(path) in (self.path + s for s in _FILE_SUFFIXES):
            raise SetupError(f"{path} is the store itself: export to another file")
        (await self.run(run_id)).save(path)

    async def prune(self, *, before: float) -> int:
        """Delete the runs that ended before this time, and say how many."""
        pruned = last = 0

        def job(db: Connection, after: int) -> tuple[int, int]:
            ended = run_table.ended(db, before, after, _PRUNED_A_COMMIT)
            free = [key for key, run_id in ended if not self._locks.is_held(run_id)]
            for key in free:
                run_table.delete(db, key)
            return len(free), ended[-1][0] if ended else 0

        while True:
            count, last = await self._database.write(partial(job, after=last))
            pruned += count
            if not last:
                return pruned

    # For a server.

    async def admit(
        self,
        launch: Launch,
        *,
        now: float,
        trigger: str | None = None,
        max_runs_per_day: int | None = None,
    ) -> Admission:
        """Store a run's first record without driving it. A repeat is not counted."""
        pin = Pin.of(launch)
        row = run_table.Row(0, 0, "[]", encode(Commit(pin=pin)))

        def job(db: Connection) -> Admission:
            if known := run_table.find(db, pin.id):
                run_table.first_pin(db, known.key).refuse_other(pin)
                return "repeated"
            most = max_runs_per_day
            if trigger and not run_table.count_admission(db, trigger, now, most):
                return "over_limit"
            head = run_table.create(db, pin, "accepted", now, trigger)
            run_table.append(db, head.key, row)
            return "accepted"

        return await self._database.write(job)

    async def due(self, now: float, limit: int | None = None) -> list[RunSummary]:
        """Runs that can go on: accepted, interrupted, decided or past a deadline."""

        def job(db: Connection, update: Update) -> list[RunSummary]:
            waking = run_table.due(db, now)
            free = (run for run in waking if not self._locks.is_held(run.id))
            return _first(limit, (r for r in free if update(r).status != "running"))

        return await self._read_runs(job)

    async def advance(self, setup: Setup, entry: Declaration, run_id: str) -> None:
        """Drive a due run. Unlike `resume`, it leaves one that has failed meanwhile."""
        await self._driver.advance(setup, entry, run_id)

    # For `Runtime`.

    async def start(self, setup: Setup, launch: Launch) -> object:
        return await self._driver.start(setup, launch)

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        *,
        retry: bool,
        accept_changes: bool,
    ) -> object:
        return await self._driver.resume(setup, entry, run_id, retry, accept_changes)

    async def decide(self, setup: Setup, request_id: str, response: Response) -> None:
        now = (
            setup.config.clock.now
        )  # read when the decision has its turn to be written
        await self._database.write(
            lambda db: request_table.decide(db, request_id, response, now())
        )

    async def requests(
        self, setup: Setup, labels: Mapping[str, str], run_id: str | None
    ) -> Sequence[HumanRequest]:
        def job(db: Connection) -> list[HumanRequest]:
            run = None if run_id is None else run_table.head(db, run_id).key
            return request_table.inbox(db, labels, run, setup.config.clock.now())

        return await self._database.read(job)

    async def request(self, setup: Setup, request_id: str) -> HumanRequest:
        stored = await self._database.read(lambda db: request_table.get(db, request_id))
        return stored.request

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        await self._driver.supply(setup, run_id, position, result)

    async def cancel(self, setup: Setup, run_id: str) -> None:
        def job(db: Connection) -> None:
            key, status = run_table.head(db, run_id)
            if status in ("done", "stopped"):
                raise RunConflict(f"run {run_id} has ended: it is {status}")
            run_table.set_status(db, key, "cancelled", setup.config.clock.now(), None)

        await self._database.write(job)

    async def aclose(self) -> None:
        await self._database.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _read_runs(self, job: Callable[[Connection, Update], T]) -> T:
        """A killed owner cannot say that its run was interrupted, but its lock does."""
        unlocked: set[str] = set()
        suspects: set[str] = set()

        def update(run: RunSummary) -> RunSummary:
            if run.status == "running" and not self._locks.is_held(run.id):
                unlocked.add(run.id)
                if run.id in suspects:
                    run.status = "interrupted"
            return run

        result = await self._database.read(lambda db: job(db, update))
        if not unlocked:
            return result
        # An owner may just have finished between the read and the look at its lock.
        suspects |= unlocked
        return await self._database.read(lambda db: job(db, update))


def _first(limit: int | None, runs: Iterable[RunSummary]) -> list[RunSummary]:
    if limit is not None and limit < 0:
        raise SetupError(f"limit cannot be negative, and is {limit}")
    return list(islice(runs, limit))
