"""Lists a queue's runs from Temporal's index, whose memos say enough for that."""

import asyncio
from bisect import insort
from collections import Counter
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, suppress
from math import inf
from typing import NamedTuple

from temporalio.client import WorkflowExecution, WorkflowExecutionStatus

from ..durable.driver.storage import RunFilter
from ..durable.records import OPEN, Counts, RunSummary
from . import index, keywords, wire
from .connection import Execution
from .index import AnyKeyword, Test
from .logs import Logs
from .parts import Incomplete
from .run_log import Draft, Listing, RunLog

RUN_TYPES = (wire.RUN, wire.HELD_RUN, wire.FORMAT_1_RUN)
# The server's clock stamps a start and a close, and a caller's a run's creation.
_CLOCK_SKEW = 60
_MOST_RUNS_TALLIED = 300  # then the index's seven counts are quicker
_OWN_DOING = (
    WorkflowExecutionStatus.RUNNING,
    WorkflowExecutionStatus.COMPLETED,
    WorkflowExecutionStatus.FAILED,
)


class Found(NamedTuple):
    execution: Execution
    listing: Listing
    closed: float | None

    @classmethod
    def of(cls, log: RunLog) -> "Found":
        return cls(log.execution, Draft(log).listing(whole=True), log.closed)


async def indexed(logs: Logs, *tests: Test) -> AsyncGenerator[Found, None]:
    """Each run of which an execution passes the tests, as it stands."""
    seen = set()
    async with aclosing(_executions(logs, *tests)) as executions:
        async for each in executions:
            if each.id not in seen and (found := await _found(logs, each)):
                seen.add(each.id)
                yield found


def _executions(logs: Logs, *tests: Test) -> AsyncGenerator[WorkflowExecution, None]:
    # With those that were continued: the index may not show their successors yet.
    return index.search(logs.server, index.own(logs.server, *RUN_TYPES), *tests)


async def _found(logs: Logs, each: WorkflowExecution) -> Found | None:
    execution = Execution(each.id, each.run_id)
    closed = each.close_time.timestamp() if each.close_time else None
    found = None
    if each.workflow_type != wire.FORMAT_1_RUN:
        found = Found(execution, await index.listing(each, Listing), closed)
        if each.status in _OWN_DOING and not found.listing.lacks_labels:
            return found
    with suppress(Incomplete):  # an erase was cut short, and the next must find it
        log = await logs.read(RunLog, each.id)
        found = Found.of(log) if log else None
    if found and closed and found.execution == execution:
        return found._replace(closed=closed)
    return found


async def _fresh(logs: Logs) -> dict[str, Found]:
    """What this process has just written, which the index may not show yet."""
    read = await asyncio.gather(*(logs.read(RunLog, w) for w in logs.fresh_runs()))
    return {log.execution.workflow_id: Found.of(log) for log in read if log}


async def current(logs: Logs, *tests: Test) -> AsyncGenerator[Found, None]:
    """As `indexed`, and all the fresh ones, whether or not they pass."""
    fresh = await _fresh(logs)
    for found in fresh.values():
        yield found
    async with aclosing(indexed(logs, *tests)) as runs:
        async for found in runs:
            if found.execution.workflow_id not in fresh:
                yield found


def has_labels(labels: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels.items()


def label_tests(labels: Mapping[str, str]) -> list[Test]:
    return [AnyKeyword(keywords.to_find("label", [pair])) for pair in labels.items()]


def tests_for(wanted: RunFilter) -> Iterator[Test]:
    yield from label_tests(wanted.labels)
    for kind, name in (("entry", wanted.entry), ("session", wanted.session)):
        if name is not None:
            yield AnyKeyword([keywords.of(kind, name)])
    if wanted.status in OPEN:
        yield from (index.OPEN, AnyKeyword([keywords.of_status(wanted.status)]))
    elif wanted.status not in (None, "done"):
        status = keywords.of_status(wanted.status)
        yield AnyKeyword([status], [index.ENDED_FROM_OUTSIDE])


def fits(run: RunSummary, wanted: RunFilter) -> bool:
    return (
        wanted.status in (None, run.status)
        and wanted.entry in (None, run.entry)
        and wanted.session in (None, run.session)
        and has_labels(run.labels, wanted.labels)
    )


async def newest(logs: Logs, wanted: RunFilter) -> list[Listing]:
    """It stops at the runs that began, or closed, before a full page was created."""
    last = await logs.run(wanted.before) if wanted.before else None
    before = (last.summary.created, last.summary.id) if last else (inf, "")
    fresh = await _fresh(logs)
    seen, page, most = set(fresh), list[Listing](), wanted.limit

    def add(found: Found | None) -> None:
        if found and _age(found.listing) < before and fits(found.listing.run, wanted):
            insort(page, found.listing, key=_age)

    async def look(*more: Test) -> WorkflowExecution | None:
        """Gives the execution that it stopped at."""
        async with aclosing(_executions(logs, *tests_for(wanted), *more)) as listed:
            async for each in listed:
                latest = (each.close_time or each.start_time).timestamp() + _CLOCK_SKEW
                if most and len(page) >= most and latest < page[-most].run.created:
                    return each
                if each.id not in seen:
                    seen.add(each.id)
                    add(await _found(logs, each))
        return None

    for found in fresh.values():
        add(found)
    stopped_at = await look()
    if stopped_at and not stopped_at.close_time and wanted.status not in OPEN:
        await look("ExecutionStatus != 'Running'")
    return page[::-1][:most]


def _age(listing: Listing) -> tuple[float, str]:
    return listing.run.created, listing.run.id


async def counts(logs: Logs) -> Counts:
    """The index counts the runs with one request at most, and the rest are listed."""
    server, statuses, requests = logs.server, Counter[str](), 0
    open_runs = index.own(server, *RUN_TYPES), index.OPEN
    if await index.count(server, *open_runs) <= _MOST_RUNS_TALLIED:
        runs = current(logs, index.OPEN)
    else:
        runs = indexed(logs, index.OPEN, AnyKeyword([keywords.SEVERAL_REQUESTS]))
        plain = f"{keywords.ATTRIBUTE.name} != '{keywords.SEVERAL_REQUESTS}'"
        for status in OPEN:
            keyword = keywords.of_status(status)
            statuses[status] = await index.count_with(
                server, keyword, *open_runs, plain
            )
        requests = await index.count_with(server, keywords.ONE_REQUEST, *open_runs)
    async for found in runs:
        statuses[found.listing.run.status] += 1
        requests += found.listing.open_requests
    return Counts({status: statuses[status] for status in OPEN}, requests)
