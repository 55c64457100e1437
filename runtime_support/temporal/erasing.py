"""Deletes runs and sessions, with all the workflows that exist only for them."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from typing import Any

from ..durable.driver.storage import RunFilter, RunRow
from ..durable.records import Erased
from ..errors import StoreError
from . import index, listing, shelves, totals, wire
from .bulletins import Board, board_id
from .connection import Connection, Execution, several_at_once
from .listing import Found
from .log import Log
from .logs import Logs
from .parts import Incomplete, queue_of
from .run_log import Draft, RunLog
from .sessions import SessionListing, Sessions
from .shared_logs import SessionLog, Shelf
from .writing import Writer

_Kinds = dict[str, type[Log[Any]]]  # by workflow id

# The server deletes in the background, and a closed workflow only after a while.
_DELETING_SECONDS = 300


async def prune(logs: Logs, writer: Writer, chosen: Sequence[RunRow]) -> int:
    async def sealed(row: RunRow) -> Found | None:
        session = row.session and await Sessions(logs).row(row.session)
        if session and session.open_run == row.id:
            return None
        seal = partial(Draft.seal, as_of=row.updated)
        log = await writer.writable(row.id)
        is_sealed = await writer.submit(row.id, seal, log=log)
        return Found.of(log) if log and is_sealed else None

    runs = [found for found in await several_at_once(map(sealed, chosen)) if found]
    await _delete(logs, runs, {})
    return len(runs)


async def erase(logs: Logs, labels: Mapping[str, str], session: str | None) -> Erased:
    wanted = RunFilter(labels=labels, session=session)
    listed = listing.current(logs, *listing.tests_for(wanted))
    runs = [found async for found in listed if listing.fits(found.listing.run, wanted)]
    named = {found.listing.run.session for found in runs} | {session}
    sessions = await _sessions(logs, labels, session is None, filter(None, named))
    shared: _Kinds = dict.fromkeys(sessions, SessionLog)
    if session is None:
        shared |= {found.listing.shelf: Shelf for found in runs if found.listing.shelf}
        shared |= {each: Shelf async for each in shelves.with_labels(logs, labels)}
    await _delete(logs, runs, shared)
    return Erased(len(runs), len(sessions))


async def _sessions(
    logs: Logs, labels: Mapping[str, str], search: bool, named: Iterable[str]
) -> list[str]:
    """The workflows of the sessions that have these labels."""
    candidates = set(map(Sessions(logs).workflow_id, named))
    if search:
        tests = index.own(logs.server, wire.SESSION), *listing.label_tests(labels)
        async for each in index.search(logs.server, *tests):
            listed = (await index.listing(each, SessionListing)).labels
            if listed is None or listing.has_labels(listed, labels):
                candidates.add(each.id)

    async def if_wanted(workflow_id: str) -> str | None:
        with suppress(Incomplete):  # an earlier erase had begun on it
            log = await logs.read(SessionLog, workflow_id)
            if not (log and log.row and listing.has_labels(log.row.labels, labels)):
                return None
        return workflow_id

    return list(filter(None, await several_at_once(map(if_wanted, candidates))))


async def _delete(logs: Logs, runs: Sequence[Found], shared: _Kinds) -> None:
    """What finds the rest goes last, so that one which is cut short can be repeated."""
    await totals.retire(logs, runs)
    server = logs.server
    boards: _Kinds = {board_id(logs, found.listing.run.id): Board for found in runs}
    owners = shared | {found.execution.workflow_id: RunLog for found in runs}
    dependants: set[Execution] = set()

    async def latest(workflow_id: str, kind: type[Log[Any]]) -> Execution | None:
        with suppress(Incomplete):
            if (log := await logs.read(kind, workflow_id)) is None:
                return None
            dependants.update(map(Execution, log.parts.ids(log.parted)))
            return log.execution
        return Execution(workflow_id)

    async def add_claim(found: Found) -> None:
        run_id = found.listing.run.id
        if await logs.claimed(run_id) == found.execution.workflow_id:
            dependants.add(Execution(logs.claim_id(run_id)))

    read = await several_at_once(starmap(latest, (boards | owners).items()))
    last = [execution for execution in read if execution]
    await several_at_once(map(add_claim, runs))
    parts = partial(index.executions, server, "TaskQueue", [*map(queue_of, owners)])
    histories = await index.executions(server, "WorkflowId", (id for id, _ in last))
    doomed = [*dependants, *await parts(), *histories.difference(last), *last]
    await _delete_all(server, doomed)
    for workflow_id, _ in last:
        logs.forget(workflow_id)
    reopened = await several_at_once(starmap(latest, boards.items()))
    meanwhile = (await parts()).union(filter(None, reopened)).difference(doomed)
    await _delete_all(server, [*meanwhile])
    await _until_unlisted(server, histories)


async def _delete_all(server: Connection, executions: Sequence[Execution]) -> None:
    await several_at_once(map(server.delete, executions))
    give_up = time.monotonic() + _DELETING_SECONDS
    for execution in executions:
        while await server.describe(*execution):
            if time.monotonic() > give_up:
                name = execution.workflow_id
                raise StoreError(f"{server.name} has yet to delete {name}")
            await asyncio.sleep(0.2)


async def _until_unlisted(server: Connection, executions: set[Execution]) -> None:
    """The index has a copy of each summary, which the server deletes last."""
    give_up, ids = time.monotonic() + index.LAG, {id for id, _ in executions}
    while executions & await index.executions(server, "WorkflowId", ids):
        if time.monotonic() > give_up:
            return
        await asyncio.sleep(0.2)
