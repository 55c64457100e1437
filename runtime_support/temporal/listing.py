"""Lists a queue's runs from Temporal's index, whose memos say enough for that."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

from temporalio.client import WorkflowExecution, WorkflowExecutionStatus
from temporalio.common import RawValue

from ..durable.driver.storage import RunFilter
from ..durable.records import ENDED, RunSummary
from . import wire
from .logs import Logs
from .run_log import Draft, Listing, RunLog
from .wire import unpack

OPEN = "ExecutionStatus = 'Running'"
_RUN_TYPES = (wire.RUN, wire.HELD_RUN, wire.FORMAT_1_RUN)
# The server's clock stamps a close, and a caller's a start.
_CLOCK_SKEW = 60
_OWN_DOING = (
    WorkflowExecutionStatus.RUNNING,
    WorkflowExecutionStatus.COMPLETED,
    WorkflowExecutionStatus.FAILED,
)


class Found(NamedTuple):
    workflow_id: str
    listing: Listing
    closed: float | None


def instant(seconds: float) -> str:
    return f"'{datetime.fromtimestamp(seconds, UTC).isoformat()}'"


def query(logs: Logs, *tests: str, types: tuple[str, ...] = _RUN_TYPES) -> str:
    named = ", ".join(f"'{kind}'" for kind in types)
    own = f"TaskQueue = '{logs.server.task_queue}'", f"WorkflowType IN ({named})"
    return " AND ".join((*own, *tests))


async def indexed(logs: Logs, *tests: str) -> AsyncGenerator[Found, None]:
    """Each run once: the open ones, and then those that closed last."""
    seen = set()
    wanted = query(logs, "ExecutionStatus != 'ContinuedAsNew'", *tests)
    async with aclosing(logs.server.search(wanted)) as executions:
        async for each in executions:
            if each.id not in seen and (listing := await _listing(logs, each)):
                seen.add(each.id)
                closed = each.close_time.timestamp() if each.close_time else None
                yield Found(each.id, listing, closed)


async def _listing(logs: Logs, found: WorkflowExecution) -> Listing | None:
    if found.workflow_type != wire.FORMAT_1_RUN and found.status in _OWN_DOING:
        memo = await found.memo_value(wire.LISTING, type_hint=RawValue)
        if not (listing := unpack(memo, Listing)).lacks_labels:
            return listing
    log = await logs.read(RunLog, found.id)
    return Draft(log).listing(whole=True) if log else None


async def current(logs: Logs, *tests: str) -> AsyncGenerator[Found, None]:
    """As `indexed`, with what this process has just written in place of the index's."""
    fresh = [log.execution.workflow_id for log in logs.fresh_runs()]
    read = await asyncio.gather(*(logs.read(RunLog, each) for each in fresh))
    for workflow_id, log in zip(fresh, read, strict=True):
        if log:
            yield Found(workflow_id, Draft(log).listing(whole=True), log.closed)
    async with aclosing(indexed(logs, *tests)) as runs:
        async for found in runs:
            if found.workflow_id not in fresh:
                yield found


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


async def newest(logs: Logs, wanted: RunFilter) -> list[Listing]:
    """It stops at the runs that closed before a full page was created."""
    last = await logs.run(wanted.before) if wanted.before else None
    before = (last.summary.created, last.summary.id) if last else (inf, "")
    tests = [OPEN] if wanted.status and wanted.status not in ENDED else []
    page: list[Listing] = []
    async with aclosing(current(logs, *tests)) as runs:
        async for _, listing, closed in runs:
            if closed and wanted.limit and len(page) >= wanted.limit:
                page = sorted(page, key=_age, reverse=True)[: wanted.limit]
                if closed + _CLOCK_SKEW < page[-1].run.created:
                    break
            if _age(listing) < before and _fits(listing.run, wanted):
                page.append(listing)
    return sorted(page, key=_age, reverse=True)[: wanted.limit]


def _age(listing: Listing) -> tuple[float, str]:
    return listing.run.created, listing.run.id


def _fits(run: RunSummary, wanted: RunFilter) -> bool:
    return (
        wanted.status in (None, run.status)
        and wanted.entry in (None, run.entry)
        and wanted.session in (None, run.session)
        and has_labels(run.labels, wanted.labels)
    )
