"""`Storage` on PostgreSQL."""

import asyncio
import logging
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from msgspec.structs import asdict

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
from ..durable.driver.threads import LinkPool, Temporary, WriteQueue
from ..durable.encoding import decode, encode
from ..durable.records import OPEN, Bulletin, Counts, Erased, Status, Totals
from . import queries, schema
from .claims import Claim, Claims
from .links import Link, Server, Values, fetch
from .queries import run_row
from .waking import Waker
from .writing import Job, Writer, label_pairs

_CONNECTIONS = 4  # for all but the commits, the leases and listening
# Nobody can use a table while it is rewritten, and this much takes a few seconds.
_MOST_BYTES_REWRITTEN = 256 << 20

_log = logging.getLogger(__name__)


class PostgresStorage(Storage):
    def __init__(self, server: Server, direct: Server) -> None:
        self._lost_after = timedelta(seconds=server.lost_after)
        self._pool = pool = LinkPool(server.name, _CONNECTIONS, partial(Link, server))
        self._writes = WriteQueue[Job](server.name, Writer(server))
        self._claims = Claims(server)
        self._waker = Waker(direct, partial(_rows, pool))
        for part in (self._claims.close, self._waker.close, pool.close_links):
            weakref.finalize(self, part)
        weakref.finalize(self, self._writes.close_links)

    async def _rows(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        return await _rows(self._pool, query, {"lost_after": self._lost_after} | values)

    async def builds(self, first_use: str | None = None) -> Sequence[str]:
        if first_use:
            await self._rows(queries.FIRST_USE, id=first_use)
            return [build for [build] in await self._rows(queries.BUILDS)]

        def without_waiting(link: Link) -> list[tuple[Any, ...]]:
            """A probe of readiness asks this, and wants its answer now."""
            with suppress(Temporary):  # the connection may be from before a restart
                return link.once(lambda db: fetch(db, queries.BUILDS))
            return link.once(lambda db: fetch(db, queries.BUILDS))

        return [build for [build] in await self._pool.run(without_waiting)]

    async def claim(self, run_id: str, *, new: bool = False) -> bool:
        if (claim := self._claims.add(run_id)) is None:
            return False
        if new:  # its first change claims it
            return True
        claim.in_database, won = True, False
        try:
            alone = len(self._claims.held) == 1
            job = Job(claim, "claim")
            outcome: Outcome = await self._writes.submit(job, alone=alone)
            won = outcome == "written"
            claim.in_database = won
        finally:
            if not won:
                self.release(run_id)
        return won

    def is_fresh(self, run_id: str) -> bool:
        return self._claims.is_fresh(run_id)

    def release(self, run_id: str) -> None:
        claim = self._claims.held.pop(run_id)
        if claim.in_database:  # if this fails, the lease runs out
            alone = not self._claims.held
            releasing = self._writes.submit(Job(claim, "release"), alone=alone)
            releasing.add_done_callback(asyncio.Future.exception)

    def write(self, change: Change, *, alone: bool = False) -> asyncio.Future[Outcome]:
        # A run that is stored for a worker has no driver, whoever else has its id.
        admitted = change.new and change.new.status == "accepted"
        claim = Claim(change.run_id) if admitted else self._claims.held[change.run_id]
        return self._writes.submit(Job(claim, change), alone=alone)

    async def due(self, now: float, build: str | None, limit: int) -> Due:
        self._waker.looking()
        rows = await self._rows(queries.DUE, now=now, build=build, limit=limit)
        return Due([run_row(row) for row in rows if row[0]], rows[0][-1])

    async def wait(self, seconds: float) -> None:
        await self._waker.wait(seconds)

    async def cancel(
        self, run_id: str, now: float, idle_at: int | None
    ) -> Status | None:
        rows = await self._rows(queries.CANCEL, id=run_id, now=now, idle_at=idle_at)
        status: Status | None = rows[0][0] if rows else None
        return status

    async def run(self, run_id: str) -> RunRow | None:
        return next(map(run_row, await self._rows(queries.RUN, id=run_id)), None)

    async def runs(self, wanted: RunFilter) -> Sequence[RunRow]:
        query, pairs = queries.runs(wanted), label_pairs(wanted.labels)
        return list(
            map(run_row, await self._rows(query, pairs=pairs, **asdict(wanted)))
        )

    async def load(self, run_id: str, rows: int | None = None) -> Loaded | None:
        for found in await self._rows(queries.LOAD, id=run_id, rows=rows):
            journal = decode(found[-2], list[JournalRow])
            return Loaded(run_row(found), journal, decode(found[-1], list[RequestRow]))
        return None

    async def event_rows(
        self, run_id: str, after: int, limit: int | None
    ) -> Sequence[str] | None:
        rows = await self._rows(queries.EVENTS, id=run_id, after=after, limit=limit)
        return list(rows[0][0]) if rows else None

    async def _requests(self, query: str, **values: object) -> list[RequestRow]:
        return [RequestRow(*row) for row in await self._rows(query, **values)]

    async def request(self, request_id: str) -> RequestRow | None:
        return next(iter(await self._requests(queries.REQUEST, id=request_id)), None)

    async def revise(self, request: RequestRow, holding: Holding) -> bool:
        values = asdict(request) | {"holding": encode(holding)}
        return await self._rows(queries.REVISE, **values) == [(True,)]

    async def inbox(
        self,
        tags: Sequence[str],
        now: float,
        after: str | None,
        limit: int | None,
        run_id: str | None,
    ) -> Sequence[RequestRow]:
        return await self._requests(
            queries.INBOX, tags=list(tags), now=now, after=after, limit=limit
        )

    async def take_notices(
        self, now: float, until: float, limit: int
    ) -> Sequence[RequestRow]:
        query = queries.TAKE_NOTICES
        return await self._requests(query, now=now, until=until, limit=limit)

    async def noticed(self, request_id: str) -> None:
        await self._rows(queries.NOTICED, id=request_id)

    async def session(self, session_id: str) -> SessionRow | None:
        for version, labels, *rest in await self._rows(queries.SESSION, id=session_id):
            return SessionRow(
                session_id, version, decode(labels, dict[str, str]), *rest
            )
        return None

    async def blobs(self, scope: Scope, digests: Sequence[str]) -> Mapping[str, bytes]:
        rows = await self._rows(queries.BLOBS, digests=list(digests))
        return {row[0]: row[1] for row in rows}

    async def chain(self, scope: Scope, last: str) -> Sequence[bytes]:
        return [data for [data] in await self._rows(queries.CHAIN, last=last)]

    async def post(self, bulletin: Bulletin, now: float) -> None:
        await self._rows(queries.POST, now=now, **bulletin._asdict())

    async def bulletins(self, topic: str, now: float, after: int) -> Sequence[Bulletin]:
        rows = await self._rows(queries.BULLETINS, topic=topic, now=now, after=after)
        return [Bulletin(*row) for row in rows]

    async def ended(
        self, before: float, after: str | None, limit: int
    ) -> Sequence[RunRow]:
        query = queries.ENDED_RUNS
        rows = await self._rows(query, before=before, after=after or "", limit=limit)
        return list(map(run_row, rows))

    async def delete(self, chosen: Sequence[RunRow]) -> int:
        ids, commits = [run.id for run in chosen], [run.commits for run in chosen]
        [[deleted]] = await self._rows(queries.DELETE, ids=ids, commits=commits)
        return int(deleted)

    async def erase(self, labels: Mapping[str, str], session: str | None) -> Erased:
        pairs = label_pairs(labels)
        [counts] = await self._rows(queries.ERASE, pairs=pairs, session=session)
        return Erased(*counts)

    async def wipe(self, thoroughly: bool) -> None:
        """Otherwise autovacuum frees the space, without overwriting it."""
        for table in schema.WITH_CONTENT if thoroughly else ():
            [[size]] = await self._rows(queries.SIZE, table=table)
            if size <= _MOST_BYTES_REWRITTEN:
                await _rows(self._pool, queries.rewrite(table), None)
            else:
                _log.warning(
                    "%s is too large to rewrite while it is in use: its erased rows "
                    "leave the disk when it is repacked, or given a VACUUM FULL",
                    table,
                )

    async def totals(self) -> Sequence[tuple[Mapping[str, str], Totals]]:
        rows = await self._rows(queries.TOTALS)
        return [(decode(row[0], dict[str, str]), Totals(*row[1:])) for row in rows]

    async def counts(self, now: float) -> Counts:
        found = {row[0]: row[1] for row in await self._rows(queries.COUNTS, now=now)}
        return Counts({status: found.get(status, 0) for status in OPEN}, found[None])

    async def aclose(self) -> None:
        self._waker.close()
        await self._writes.aclose()
        await self._pool.aclose()
        self._claims.close()


async def _rows(
    pool: LinkPool[Link], query: str, values: Values
) -> list[tuple[Any, ...]]:
    return await pool.run(lambda link: link.rows(query, values))
