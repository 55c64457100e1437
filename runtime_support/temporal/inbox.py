"""Open requests across runs. The index says which runs are worth reading."""

from collections.abc import Sequence
from math import inf

from ..durable.driver.storage import RequestRow
from . import listing
from .logs import Logs
from .run_log import KeptRequest, RunLog


def run_of(request_id: str) -> str:
    return request_id.rpartition(":")[0]


def _place(kept: KeptRequest) -> tuple[float, str, list[int]]:
    run_id, _, position = kept.row.id.rpartition(":")
    return kept.opened, run_id, [int(ordinal) for ordinal in position.split(".")]


def of_run(
    log: RunLog, tags: Sequence[str], now: float, after: KeptRequest | None
) -> list[KeptRequest]:
    start = _place(after) if after else (-inf, "", [])
    return [
        kept
        for kept in log.open_requests(now)
        if _place(kept) > start and not set(tags).isdisjoint(kept.row.tags)
    ]


def oldest(found: list[KeptRequest], limit: int | None) -> list[KeptRequest]:
    return sorted(found, key=_place)[:limit]


async def search(
    logs: Logs,
    tags: Sequence[str],
    now: float,
    after: KeptRequest | None,
    limit: int | None,
) -> list[KeptRequest]:
    """It reads runs in the order of their oldest request, until the page is full."""
    runs = [
        (found.listing.oldest_request, found.workflow_id)
        async for found in listing.current(logs, listing.OPEN)
        if found.listing.open_requests and found.listing.may_have(tags)
    ]
    page: list[KeptRequest] = []
    for oldest_request, workflow_id in sorted(runs):
        if limit is not None and len(page) >= limit:
            page = oldest(page, limit)
            if not page or page[-1].opened < oldest_request:
                break
        if log := await logs.read(RunLog, workflow_id):
            page += of_run(log, tags, now, after)
    return oldest(page, limit)


async def find(logs: Logs, request_id: str) -> KeptRequest | None:
    log = await logs.run(run_of(request_id))
    return log.requests.get(request_id) if log else None


def rows(found: list[KeptRequest]) -> list[RequestRow]:
    return [kept.row for kept in found]
