"""What outlives a run's workflow, and what must go with it."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import starmap
from math import inf
from typing import Any

from temporalio.common import RawValue

from ..durable.encoding import encode
from ..durable.records import Erased, RunSummary, Totals
from ..errors import StoreError
from . import listing, shelves, wire
from .bulletins import Board, board_id
from .connection import Execution, several_at_once
from .log import Log
from .logs import Logs
from .run_log import RunLog
from .sessions import SessionListing, Sessions
from .shared_logs import SessionLog, Shelf, TotalsLog, TotalsUpdate
from .wire import unpack

_Sums = list[tuple[dict[str, str], Totals]]

# A run is added to the totals this long after it closed, when the index surely has it.
_SETTLED_AFTER = 300
# The server deletes in the background, and a closed workflow only after a while.
_DELETING_SECONDS = 300


async def dependants(logs: Logs, log: Log[Any]) -> set[str]:
    """The workflows that exist only for this one: its parts, and its id's claim."""
    ids = await log.parts.all_ids(log.parted) if log.parted else set()
    if isinstance(log, RunLog):
        claim = logs.claim_id(log.summary.id)
        claimed = await logs.server.kept(claim)
        if claimed and unpack(claimed, str) == log.execution.workflow_id:
            ids.add(claim)
    return ids


async def release(logs: Logs, log: Log[Any]) -> None:
    """Close what a workflow kept open, so that its retention period begins."""
    await several_at_once(
        logs.server.terminate(Execution(workflow_id), "its owner has closed")
        for workflow_id in await dependants(logs, log)
    )


async def close_shelves(logs: Logs, now: float) -> None:
    for workflow_id in await shelves.unused(logs, now):
        if shelf := await logs.read(Shelf, workflow_id):
            await release(logs, shelf)
            await logs.server.terminate(shelf.execution, "its runs have closed")


async def ended_from_outside(logs: Logs) -> list[RunLog]:
    """Those runs, since the totals were last kept, that no attempt has closed."""
    since = f"CloseTime > {listing.instant((await _totals_log(logs)).until)}"
    cut_off = "ExecutionStatus IN ('Terminated', 'Canceled')"
    wanted = listing.query(logs, since, cut_off, types=(wire.RUN, wire.HELD_RUN))
    read = [await logs.read(RunLog, w.id) async for w in logs.server.search(wanted)]
    return [log for log in read if log and log.closed and not log.head.sealed]


async def totals(logs: Logs) -> _Sums:
    kept = await _totals_log(logs)
    since = f"CloseTime > {listing.instant(kept.until)}"
    runs = listing.current(logs, f"({listing.OPEN} OR {since})")
    return kept.totals + _sums([found async for found in runs], kept)


async def keep_totals(logs: Logs) -> None:
    """Add up the runs that have closed, before Temporal deletes them."""
    kept, until = await _totals_log(logs), time.time() - _SETTLED_AFTER
    since, length = kept.until, kept.length
    if until < since + _SETTLED_AFTER:
        return
    runs = listing.indexed(
        logs,
        f"CloseTime > {listing.instant(since)}",
        f"CloseTime <= {listing.instant(until)}",
    )
    if sums := _sums([found async for found in runs], kept):
        update = TotalsUpdate(sums, until)
        await logs.amend(
            TotalsLog,
            kept.execution.workflow_id,
            lambda log: update if log.length == length else None,
            wire.TOTALS,
        )


async def _totals_log(logs: Logs) -> TotalsLog:
    workflow_id = logs.shared_id(wire.TOTALS, "all")
    return await logs.read(TotalsLog, workflow_id) or logs.blank(TotalsLog, workflow_id)


def _key(run: RunSummary) -> str:
    """Tells a run from any other, without keeping its id."""
    return sha256(encode([run.id, run.created]).encode()).hexdigest()[:16]


def _sums(runs: Iterable[listing.Found], kept: TotalsLog) -> _Sums:
    """Of those runs that are not in the kept totals yet."""
    sums: dict[tuple[tuple[str, str], ...], Totals] = {}
    for _, each, closed in runs:
        if (closed or inf) > kept.until and _key(each.run) not in kept.erased:
            labels = tuple(sorted(each.run.labels.items()))
            sums[labels] = sums.get(labels, Totals()) + (each.totals or Totals(runs=1))
    return [(dict(labels), total) for labels, total in sums.items()]


async def erase(logs: Logs, labels: Mapping[str, str], session: str | None) -> Erased:
    runs = [
        found
        async for found in listing.current(logs)
        if session in (None, found.listing.run.session)
        and listing.has_labels(found.listing.run.labels, labels)
    ]
    named = {found.listing.run.session for found in runs} | {session}
    sessions = await _sessions(logs, labels, session is None, filter(None, named))
    shared: dict[str, type[Log[Any]]] = dict.fromkeys(sessions, SessionLog)
    if session is None:
        shared |= {found.listing.shelf: Shelf for found in runs if found.listing.shelf}
        shared |= {each: Shelf async for each in shelves.with_labels(logs, labels)}
    await delete(logs, runs, shared)
    return Erased(len(runs), len(sessions))


async def delete(
    logs: Logs, runs: Sequence[listing.Found], shared: Mapping[str, type[Log[Any]]]
) -> None:
    """Keep the runs' totals, and return when the server has deleted all the rest."""

    def plan(log: TotalsLog) -> TotalsUpdate | None:
        sums, keys = _sums(runs, log), [_key(found.listing.run) for found in runs]
        return TotalsUpdate(sums, erased=keys) if sums else None

    await logs.amend(TotalsLog, logs.shared_id(wire.TOTALS, "all"), plan, wire.TOTALS)

    async def remove(workflow_id: str, kind: type[Log[Any]]) -> list[Execution]:
        log = await logs.read(kind, workflow_id)
        return await _delete(logs, log) if log else []

    boards = {board_id(logs, found.listing.run.id): Board for found in runs}
    doomed = {**boards, **{found.workflow_id: RunLog for found in runs}, **shared}
    deleted = await several_at_once(starmap(remove, doomed.items()))
    await _until_gone(logs, [execution for each in deleted for execution in each])


async def _sessions(
    logs: Logs, labels: Mapping[str, str], search: bool, named: Iterable[str]
) -> list[str]:
    """The workflows of the sessions that have these labels."""
    candidates = set(map(Sessions(logs).workflow_id, named))
    if search:
        wanted = listing.query(logs, types=(wire.SESSION,))
        async for each in logs.server.search(wanted):
            memo = await each.memo_value(wire.LISTING, type_hint=RawValue)
            listed = unpack(memo, SessionListing).labels
            if listed is None or listing.has_labels(listed, labels):
                candidates.add(each.id)
    read = [await logs.read(SessionLog, workflow_id) for workflow_id in candidates]
    return [
        log.execution.workflow_id
        for log in read
        if log and log.row and listing.has_labels(log.row.labels, labels)
    ]


async def _delete(logs: Logs, log: Log[Any]) -> list[Execution]:
    server, latest = logs.server, log.execution
    parts = await log.parts.all_ids(log.parted) | await dependants(logs, log)
    quoted = latest.workflow_id.replace("\\", "\\\\").replace("'", "\\'")
    histories = server.search(f"WorkflowId = '{quoted}'")
    earlier = {Execution(each.id, each.run_id) async for each in histories} - {latest}
    executions = [*earlier, latest, *map(Execution, parts)]
    for execution in executions:
        await server.delete(execution)
    logs.forget(latest.workflow_id)
    return executions


async def _until_gone(logs: Logs, executions: list[Execution]) -> None:
    give_up = time.monotonic() + _DELETING_SECONDS
    for execution in executions:
        while await logs.server.describe(*execution):
            if time.monotonic() > give_up:
                name = logs.server.name
                raise StoreError(f"{name} has yet to delete {execution.workflow_id}")
            await asyncio.sleep(0.2)
