"""The `Storage` that the one driver keeps runs in, made of workflows."""

import asyncio
import time
from bisect import bisect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, contextmanager
from datetime import timedelta
from hashlib import sha256
from typing import Any, Literal, TypeVar

import msgspec

from ..durable.code import build_id
from ..durable.driver.storage import (
    SECONDS_A_DAY,
    Blob,
    Change,
    Due,
    Holding,
    Loaded,
    Outcome,
    RequestRow,
    RunFilter,
    RunRow,
    Scope,
    SessionRow,
    Storage,
)
from ..durable.records import (
    ENDED,
    Bulletin,
    Counts,
    Erased,
    RunSummary,
    Status,
    Totals,
)
from ..errors import StoreError
from . import bulletins, erasing, index, keywords, listing, shelves, totals, wire
from .inbox import Inbox, run_of
from .index import AnyKeyword
from .log import Log
from .logs import Logs
from .registers import Registers
from .run_log import Draft, RunLog
from .sessions import Sessions
from .shared_logs import Founding, Shelf
from .wire import Entry
from .writing import Writer

_SECONDS_FOR_ROOM = 60

T = TypeVar("T")
# Adds what only Temporal keeps to the draft of a driver's write.
Rider = Callable[[Draft], None]


class _Attempt(msgspec.Struct):
    rider: Rider
    lost_after: float
    confirmed: float = 0  # when the latest write that has been answered was made


@contextmanager
def _noted(notes: dict[str, T], run_id: str, note: T) -> Iterator[None]:
    notes[run_id] = note
    try:
        yield
    finally:
        if notes.get(run_id) is note:
            del notes[run_id]


def _blobs(change: Change) -> list[Blob]:
    return [*change.blobs.new, *change.session_blobs.new]


class TemporalStorage(Storage):
    """The number of a journal's next row is all the fence that a driver needs."""

    def __init__(self, logs: Logs) -> None:
        self.logs = logs
        self.writer = Writer(logs)
        self.sessions = Sessions(logs)
        self._inbox = Inbox(logs)
        self._registers = Registers(logs)
        self._claimed: dict[str, RunLog | None] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._starts: dict[str, Rider] = {}

    def attempting(
        self, run_id: str, rider: Rider, lost_after: float
    ) -> AbstractContextManager[None]:
        """Around an attempt that Temporal has handed to this process."""
        return _noted(self._attempts, run_id, _Attempt(rider, lost_after))

    def starting(self, run_id: str, rider: Rider) -> AbstractContextManager[None]:
        return _noted(self._starts, run_id, rider)

    # Driving.

    async def builds(self, first_use: str | None = None) -> Sequence[str]:
        return list(await self._registers.add("builds", first_use))

    async def claim(self, run_id: str, *, new: bool = False) -> bool:
        log = await self.writer.writable(run_id)
        # Temporal hands out another attempt only when the last one's worker is lost.
        is_driven = log and log.head.driven and run_id not in self._attempts
        if is_driven or run_id in self._claimed:
            return False
        self._claimed[run_id] = log
        return True

    def is_fresh(self, run_id: str) -> bool:
        """Not if the answer was slow, or this process stood still since."""
        attempt = self._attempts.get(run_id)
        return not attempt or time.time() < attempt.confirmed + attempt.lost_after / 2

    def release(self, run_id: str) -> None:
        del self._claimed[run_id]

    def write(self, change: Change, *, alone: bool = False) -> Awaitable[Outcome]:
        if change.new:
            return asyncio.ensure_future(self._create(change, change.new))
        run_id, row, began = change.run_id, change.session, time.time()
        log, attempt = self._claimed.get(run_id), self._attempts.get(run_id)
        session = row.id if row else log and log.summary.session
        blobs = _blobs(change)
        opens = row if row and row.open_run else None

        async def session_first() -> bool:
            if not (session and (blobs or row)):
                return True
            if row and not await self.sessions.follows(row):
                return False
            return await self.sessions.write(session, blobs, opens)

        def edit(draft: Draft) -> Outcome:
            if draft.is_over and row and not change.row:
                return "cancelled"  # from outside, and its session is being wound up
            if (outcome := draft.write(change)) != "lost":
                if row and not opens:
                    draft.update.session = row
                if attempt:
                    attempt.rider(draft)
            return outcome

        async def session_last(writing: Awaitable[Outcome | None]) -> Outcome:
            outcome = await writing or ("session_moved" if row else "lost")
            if attempt:
                attempt.confirmed = max(attempt.confirmed, began)
            if row and not opens and outcome in ("written", "cancelled"):
                await self.sessions.write(row.id, (), row)
            return outcome

        own = () if session else blobs
        writing = self.writer.submit(run_id, edit, own, after=session_first, log=log)
        return asyncio.ensure_future(session_last(writing))

    async def _create(self, change: Change, new: RunSummary) -> Outcome:
        logs, row = self.logs, change.session
        # A repeat must take no turn in its session, and nothing of its trigger's day.
        if (row or change.runs_a_day is not None) and await logs.run(new.id):
            return "exists"
        if not await self._count(new, change):
            return "over_limit"
        claimed = await logs.claim(new.id)
        if claimed and await logs.read(RunLog, claimed):
            return "exists"
        log = logs.blank(RunLog, claimed or logs.own_id(new.id))
        first = await self._first_entry(log, change, new)
        founding = Founding(log.execution.workflow_id, first, time.time())
        if row and not await self.sessions.write(row.id, _blobs(change), row, founding):
            await log.parts.discard_all_but(set())
            return "exists" if await logs.run(new.id) else "session_moved"
        if execution := await log.create(wire.RUN, first, static_summary=new.entry):
            await logs.started(execution)
            return "written"
        # Another has started it: with this entry if for the session's sake.
        stored = await logs.read(RunLog, founding.workflow_id)
        if stored and stored.has(first):
            return "written"
        await log.parts.discard_all_but(stored.parted if stored else set())
        if stored and stored.closed:  # it had no claim, and this one would stay open
            await logs.release(stored)
        return "exists"

    async def _first_entry(self, log: RunLog, change: Change, new: RunSummary) -> Entry:
        (draft := Draft(log, new)).write(change)
        draft.set(build=build_id())
        if not change.session:
            blobs, update = _blobs(change), draft.update
            update.shelf = await shelves.shelve(self.logs, new.labels, blobs)
            update.blobs = [] if update.shelf else await log.stow(blobs)
        if rider := self._starts.get(new.id):
            rider(draft)
        return await log.entry(draft.update, draft.standing())

    async def _count(self, run: RunSummary, change: Change) -> bool:
        """Whether its trigger may have this run today."""
        if run.trigger is None or (most := change.runs_a_day) is None:
            return True
        name = sha256(run.id.encode()).hexdigest()[:16]
        day = f"{run.trigger}/{int(change.now // SECONDS_A_DAY)}"
        lasts = timedelta(days=2)
        return name in await self._registers.add(f"runs/{day}", name, most, lasts)

    async def due(self, now: float, build: str | None, limit: int) -> Due:
        waking = [row for row in await self._open_runs() if row.wake is not None]
        due = [r for r in waking if (r.wake or 0) <= now and r.status != "running"]
        later = (row.wake for row in waking if row.wake and row.wake > now)
        return Due(due[:limit], min(later, default=None))

    async def wait(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def cancel(
        self, run_id: str, now: float, idle_at: int | None
    ) -> Status | None:
        return await self.writer.submit(
            run_id, lambda draft: draft.cancel(now, idle_at)
        )

    # Runs.

    async def run(self, run_id: str) -> RunRow | None:
        log = await self.logs.run(run_id)
        return log.row() if log else None

    async def runs(self, wanted: RunFilter) -> Sequence[RunRow]:
        return [each.row() for each in await listing.newest(self.logs, wanted)]

    async def _open_runs(self) -> list[RunRow]:
        return [f.listing.row() async for f in listing.current(self.logs, index.OPEN)]

    async def load(self, run_id: str, rows: int | None = None) -> Loaded | None:
        if (log := await self.logs.run(run_id)) is None:
            return None
        requests = [kept.row for kept in log.requests.values()]
        return Loaded(log.row(), log.rows[:rows], requests)

    async def event_rows(
        self, run_id: str, after: int, limit: int | None
    ) -> Sequence[str] | None:
        if (log := await self.logs.run(run_id)) is None:
            return None
        later = log.rows[bisect(log.rows, after, key=lambda row: row.last_event) :]
        return [row.events for row in later if row.events != "[]"][:limit]

    # Requests.

    async def request(self, request_id: str) -> RequestRow | None:
        kept = await self._inbox.find(request_id)
        return kept.row if kept else None

    async def revise(self, request: RequestRow, blobs: Holding) -> bool:
        run_id, give_up = request.run_id, time.monotonic() + _SECONDS_FOR_ROOM

        def edit(draft: Draft) -> bool | Literal["full"]:
            return "full" if draft.log.is_half_full else draft.revise(request)

        # The other half is for the calls under way. Then the workflow continues as new.
        while (revised := await self.writer.submit(run_id, edit, blobs.new)) == "full":
            if time.monotonic() > give_up:
                raise StoreError(
                    f"run {run_id} takes no more decisions until its calls under way "
                    "have finished: its history is too long"
                )
            await asyncio.sleep(0.25)
        return bool(revised)

    async def inbox(
        self,
        tags: Sequence[str],
        now: float,
        after: str | None,
        limit: int | None,
        run_id: str | None,
    ) -> Sequence[RequestRow]:
        return await self._inbox.page(tags, now, after, limit, run_id)

    async def take_notices(
        self, now: float, until: float, limit: int
    ) -> Sequence[RequestRow]:
        taken: list[RequestRow] = []

        def take(draft: Draft) -> list[RequestRow]:
            return draft.take_notices(now, until, limit - len(taken))

        unnoticed = index.OPEN, AnyKeyword([keywords.UNNOTICED])
        async with aclosing(listing.current(self.logs, *unnoticed)) as runs:
            async for _, each, _ in runs:
                if each.notice is not None and each.notice <= now:
                    taken += await self.writer.submit(each.run.id, take) or ()
                if len(taken) >= limit:
                    break
        return taken

    async def noticed(self, request_id: str) -> None:
        await self.writer.submit(
            run_of(request_id),
            lambda draft: draft.update.hidden.update({request_id: None}),
        )

    # Sessions and blobs.

    async def session(self, session_id: str) -> SessionRow | None:
        return await self.sessions.row(session_id)

    async def _holders(self, scope: Scope) -> list[Log[Any]]:
        run = await self.logs.run(scope.run_id) if scope.run_id else None
        session = scope.session or (run.summary.session if run else None)
        shared: Log[Any] | None = await self.sessions.log(session) if session else None
        if run and run.shelf:
            shared = await self.logs.read(Shelf, run.shelf)
        return [log for log in (shared, run) if log]

    async def blobs(self, scope: Scope, digests: Sequence[str]) -> Mapping[str, bytes]:
        return {
            digest: await log.blob(digest)
            for log in await self._holders(scope)
            for digest in digests
            if digest in log.blobs
        }

    async def chain(self, scope: Scope, last: str) -> Sequence[bytes]:
        links: list[bytes] = []
        digest: str | None = last
        for log in await self._holders(scope):
            while digest and digest in log.blobs:
                links.append(await log.blob(digest))
                digest = log.blobs[digest].parent
        return links[::-1]

    # Bulletins.

    async def post(self, bulletin: Bulletin, now: float) -> None:
        await bulletins.post(self.logs, bulletin, now)

    async def bulletins(self, topic: str, now: float, after: int) -> Sequence[Bulletin]:
        return await bulletins.read(self.logs, topic, now, after)

    # Housekeeping.

    async def ended(
        self, before: float, after: str | None, limit: int
    ) -> Sequence[RunRow]:
        """All at once, since each page would cost a listing and a wait to delete."""
        rows = [
            found.listing.row()
            async for found in listing.current(self.logs)
            if (run := found.listing.run).status in ENDED
            and run.updated < before
            and run.id > (after or "")
        ]
        return sorted(rows, key=lambda row: row.id)

    async def delete(self, chosen: Sequence[RunRow]) -> int:
        return await erasing.prune(self.logs, self.writer, chosen)

    async def erase(self, labels: Mapping[str, str], session: str | None) -> Erased:
        return await erasing.erase(self.logs, labels, session)

    async def wipe(self, thoroughly: bool) -> None:
        """The disk is the server's."""

    async def totals(self) -> Sequence[tuple[Mapping[str, str], Totals]]:
        return await totals.read(self.logs)

    async def counts(self, now: float) -> Counts:
        return await listing.counts(self.logs)

    async def aclose(self) -> None:
        await self.writer.finish()
        self.logs.clear()
