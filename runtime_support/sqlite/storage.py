"""`Storage` on one SQLite file."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from sqlite3 import Connection
from typing import TypeAlias, TypeVar

from ..durable.driver.storage import (
    Change,
    Due,
    Holding,
    JournalRow,
    Loaded,
    Outcome,
    RequestRow,
    RunFilter,
    RunRow,
    Scope,
    SessionRow,
    Storage,
)
from ..durable.driver.threads import LinkPool, WriteQueue
from ..durable.records import OPEN, Bulletin, Counts, Erased, Status, Totals
from ..errors import StoreError
from . import blobs, bulletins, changes, forks, requests, runs
from .links import Job, Reader, Write, Writer
from .locks import RunLocks

T = TypeVar("T")
# Gives a run with the status that it really has.
_Current: TypeAlias = Callable[[RunRow], RunRow]

# How soon what another process has stored is noticed.
_POLL_SECONDS = 0.25
_READERS = 2


class SqliteStorage(Storage):
    def __init__(self, path: str, create: bool) -> None:
        self._path = path
        self._create = create
        self._readers = LinkPool(path, _READERS, partial(Reader, path, create))
        self._writer = Writer(path, create)
        self._writes = WriteQueue[Write](path, self._writer)
        self._locks = RunLocks(f"{path}-locks")
        weakref.finalize(self, self._readers.close_links)
        weakref.finalize(self, self._writes.close_links)
        forks.watch(self)

    @contextmanager
    def disconnected(self) -> Iterator[None]:
        with (
            self._readers.disconnected(),
            self._writes.disconnected(),
            self._locks.mutex,
        ):
            yield

    def forget_parent(self) -> None:
        for part in (self._readers, self._writes, self._locks):
            part.forget_parent()

    def _read(self, job: Job[T], *, at_once: bool = False) -> Awaitable[T]:
        """`at_once` is for one row, when a slow disk would hold up no other run."""
        read = partial(Reader.read, job=job)
        if at_once:
            return self._readers.run_small(partial(Reader.read_at_once, job=job), read)
        return self._readers.run(read)

    def _write(self, job: Job[T], *, alone: bool = False) -> asyncio.Future[T]:
        return self._writes.submit(job, alone=alone)

    async def _read_runs(
        self, job: Callable[[Connection, _Current], T], *, at_once: bool = False
    ) -> T:
        """A killed owner cannot say that its run was interrupted, but its lock does."""
        unlocked: set[str] = set()
        suspects: set[str] = set()

        def current(run: RunRow) -> RunRow:
            if run.status == "running" and not self._locks.is_held(run.id):
                unlocked.add(run.id)
                if run.id in suspects:
                    run.status = "interrupted"
            return run

        result = await self._read(lambda db: job(db, current), at_once=at_once)
        if not unlocked:
            return result
        # An owner may just have finished between the read and the look at its lock.
        suspects |= unlocked
        return await self._read(lambda db: job(db, current))

    def _unclaimed(self, found: Iterable[RunRow]) -> Iterator[RunRow]:
        return (run for run in found if not self._locks.is_held(run.id))

    async def builds(self, first_use: str | None = None) -> Sequence[str]:
        if first_use is None:
            return await self._read(changes.builds)
        return await self._write(partial(changes.builds, first_use=first_use))

    async def claim(self, run_id: str, *, new: bool = False) -> bool:
        try:
            return self._locks.acquire(run_id)
        except OSError as error:
            message = f"cannot lock {self._path}-locks: {error.strerror}"
            raise StoreError(message) from error

    def release(self, run_id: str) -> None:
        self._locks.release(run_id)

    def write(self, change: Change, *, alone: bool = False) -> asyncio.Future[Outcome]:
        return self._writes.submit(change, alone=alone)

    def append(self, run_id: str, row: JournalRow) -> bool:
        return self._writes.at_once(self._writer.append, (run_id, row)) or False

    async def due(self, now: float, build: str | None, limit: int) -> Due:
        def job(db: Connection) -> Due:
            queues = [runs.waking(db, status, now) for status in runs.WAKING]
            queues += [runs.held_for(db, build)] if build else []
            found = [
                r for queue in queues for r in islice(self._unclaimed(queue), limit)
            ]
            for run in found:
                run.status = "interrupted" if run.status == "running" else run.status
            return Due(found, runs.next_wake(db, now))

        return await self._read(job)

    async def wait(self, seconds: float) -> None:
        await asyncio.sleep(min(seconds, _POLL_SECONDS))

    async def cancel(
        self, run_id: str, now: float, idle_at: int | None
    ) -> Status | None:
        return await self._write(lambda db: changes.cancel(db, run_id, now, idle_at))

    async def run(self, run_id: str) -> RunRow | None:
        def job(db: Connection, current: _Current) -> RunRow | None:
            found = runs.find(db, run_id)
            return current(found) if found else None

        held = self._locks.held
        return await self._read_runs(job, at_once=len(held) == (run_id in held))

    async def runs(self, wanted: RunFilter) -> Sequence[RunRow]:
        def job(db: Connection, current: _Current) -> list[RunRow]:
            found: Iterator[RunRow] = map(current, runs.matching(db, wanted))
            if wanted.status in ("running", "interrupted"):
                found = (run for run in found if run.status == wanted.status)
            return list(islice(found, wanted.limit))

        return await self._read_runs(job)

    async def load(self, run_id: str, rows: int | None = None) -> Loaded | None:
        def job(db: Connection, current: _Current) -> Loaded | None:
            if (found := runs.find(db, run_id)) is None:
                return None
            journal = list(islice(runs.journal(db, found.key), rows))
            asked = requests.of_run(db, found.key) if rows is None else ()
            return Loaded(current(found), journal, asked)

        return await self._read_runs(job)

    async def event_rows(
        self, run_id: str, after: int, limit: int | None
    ) -> Sequence[str] | None:
        def job(db: Connection) -> list[str] | None:
            found = runs.find(db, run_id)
            if found is None:
                return None
            return list(islice(runs.events(db, found.key, after), limit))

        return await self._read(job)

    async def request(self, request_id: str) -> RequestRow | None:
        job = partial(requests.get, request_id=request_id)
        return await self._read(job, at_once=not self._locks.held)

    async def revise(self, request: RequestRow, holding: Holding) -> bool:
        def job(db: Connection) -> bool:
            if revised := requests.revise(db, request):
                blobs.hold(db, f"run {request.run_id}", holding)
            return revised

        return await self._write(job)

    async def inbox(
        self,
        tags: Sequence[str],
        now: float,
        after: str | None,
        limit: int | None,
        run_id: str | None,
    ) -> Sequence[RequestRow]:
        return await self._read(lambda db: requests.inbox(db, tags, now, after, limit))

    async def take_notices(
        self, now: float, until: float, limit: int
    ) -> Sequence[RequestRow]:
        def job(db: Connection) -> list[RequestRow]:
            rows = requests.notices(db, now, limit)
            for row in rows:
                requests.set_notice(db, row.id, until)
            return rows

        return await self._write(job)

    async def noticed(self, request_id: str) -> None:
        await self._write(lambda db: requests.set_notice(db, request_id, None))

    async def session(self, session_id: str) -> SessionRow | None:
        job = partial(blobs.session, session_id=session_id)  # for a run, as a rule
        return await self._read(job, at_once=len(self._locks.held) <= 1)

    async def blobs(self, scope: Scope, digests: Sequence[str]) -> Mapping[str, bytes]:
        return await self._read(lambda db: blobs.read(db, digests))

    async def chain(self, scope: Scope, last: str) -> Sequence[bytes]:
        return await self._read(lambda db: blobs.chain(db, last))

    async def post(self, bulletin: Bulletin, now: float) -> None:
        await self._write(lambda db: bulletins.post(db, bulletin, now))

    async def bulletins(self, topic: str, now: float, after: int) -> Sequence[Bulletin]:
        return await self._read(lambda db: bulletins.read(db, topic, now, after))

    async def ended(
        self, before: float, after: str | None, limit: int
    ) -> Sequence[RunRow]:
        return await self._read(
            lambda db: list(
                islice(self._unclaimed(runs.ended(db, before, after)), limit)
            )
        )

    async def delete(self, chosen: Sequence[RunRow]) -> int:
        def job(db: Connection) -> int:
            deleted = 0
            for run in chosen:
                found = runs.find(db, run.id)
                if found and found == run and not self._locks.is_held(run.id):
                    changes.delete(db, found.key, run.id)
                    deleted += 1
            return deleted

        return await self._write(job)

    async def erase(self, labels: Mapping[str, str], session: str | None) -> Erased:
        def job(db: Connection) -> Erased:
            found = list(runs.matching(db, RunFilter(labels=labels, session=session)))
            for run in found:
                changes.delete(db, run.key, run.id)
            return Erased(len(found), blobs.erase_sessions(db, labels, session))

        return await self._write(job)

    async def wipe(self, thoroughly: bool) -> None:
        def job(_: Reader) -> None:
            writer = Writer(self._path, self._create)
            try:
                writer.empty_the_wal()
            finally:
                writer.close()

        await self._readers.run(job)

    async def totals(self) -> Sequence[tuple[Mapping[str, str], Totals]]:
        return await self._read(runs.totals)

    async def counts(self, now: float) -> Counts:
        def job(db: Connection, current: _Current) -> Counts:
            counts = {status: runs.count(db, status) for status in OPEN}
            counts["running"] = 0
            for run in runs.waking(db, "running", 0):
                counts[current(run).status] += 1
            return Counts(counts, requests.count_open(db, now))

        return await self._read_runs(job)

    async def aclose(self) -> None:
        await self._writes.aclose()
        await self._readers.aclose()
        self._locks.close()
