"""Open requests across runs. The index says which runs are worth reading.

It gives the newest first, and a page wants the oldest. So a long answer is kept: later
requests can only come after those in it, and a run that is read shows what has gone.
"""

import time
from collections.abc import Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

from ..durable.driver.storage import RequestRow
from . import index, keywords, listing
from .connection import AT_ONCE, several_at_once
from .index import AnyKeyword
from .logs import Logs
from .run_log import KeptRequest, RunLog

_LEAST_RUNS_KEPT, _MOST_SEARCHES_KEPT = 100, 32
_SECONDS_KEPT = 600  # in case the index was further behind than it should be


class _Search(NamedTuple):
    began: float
    # By workflow, when its oldest and its newest open request were made. Oldest first.
    runs: dict[str, tuple[float, float]]


class _Wanted(NamedTuple):
    tags: frozenset[str]
    now: float
    after: KeptRequest | None
    limit: int | None

    def of_run(self, log: RunLog) -> list[KeptRequest]:
        start = _place(self.after) if self.after else (-inf, "", [])
        return [
            kept
            for kept in log.open_requests(self.now)
            if _place(kept) > start and not self.tags.isdisjoint(kept.row.tags)
        ]

    def oldest(self, found: list[KeptRequest]) -> list[KeptRequest]:
        return sorted(found, key=_place)[: self.limit]

    def ends_before(self, page: list[KeptRequest], when: float) -> bool:
        return len(page) == self.limit and all(k.opened < when for k in page[-1:])


def run_of(request_id: str) -> str:
    return request_id.rpartition(":")[0]


def _place(kept: KeptRequest) -> tuple[float, str, list[int]]:
    run_id, _, position = kept.row.id.rpartition(":")
    return kept.opened, run_id, [int(ordinal) for ordinal in position.split(".")]


class Inbox:
    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self._searches: dict[frozenset[str], _Search] = {}

    async def find(self, request_id: str) -> KeptRequest | None:
        log = await self._logs.run(run_of(request_id))
        return log.requests.get(request_id) if log else None

    async def page(
        self,
        tags: Sequence[str],
        now: float,
        after: str | None,
        limit: int | None,
        run_id: str | None,
    ) -> list[RequestRow]:
        last = await self.find(after) if after else None
        wanted = _Wanted(frozenset(tags), now, last, limit)
        if run_id and (log := await self._logs.run(run_id)):
            page = wanted.oldest(wanted.of_run(log))
        else:
            page = await self._from_kept_search(wanted) or await self._search(wanted)
        return [kept.row for kept in page]

    async def _from_kept_search(self, wanted: _Wanted) -> list[KeptRequest] | None:
        search = self._searches.get(wanted.tags)
        if not (search and wanted.limit and time.time() < search.began + _SECONDS_KEPT):
            return None
        # If more than this have gone, another search is the quicker way.
        page = await self._read(search, wanted, 2 * wanted.limit + AT_ONCE)
        return page if wanted.ends_before(page, search.began - index.LAG) else None

    async def _search(self, wanted: _Wanted) -> list[KeptRequest]:
        began, tagged = time.time(), AnyKeyword(keywords.to_find("tag", wanted.tags))
        runs = [
            (each.asked, execution.workflow_id)
            async for execution, each, _ in listing.current(
                self._logs, index.OPEN, tagged
            )
            if each.open_requests and each.may_have(wanted.tags)
        ]
        search = _Search(began, {workflow: asked for asked, workflow in sorted(runs)})
        self._searches.pop(wanted.tags, None)
        if len(runs) >= _LEAST_RUNS_KEPT:
            kept = [*self._searches.items(), (wanted.tags, search)]
            self._searches = dict(kept[-_MOST_SEARCHES_KEPT:])
        return await self._read(search, wanted, inf)

    async def _read(
        self, search: _Search, wanted: _Wanted, most_runs: float
    ) -> list[KeptRequest]:
        """The runs' requests until the page is full, or none past `most_runs`."""
        since = wanted.after.opened if wanted.after else -inf
        runs = (run for run in [*search.runs.items()] if run[1][1] >= since)
        page: list[KeptRequest] = []
        while some := list(islice(runs, min(wanted.limit or AT_ONCE, AT_ONCE))):
            if wanted.ends_before(page, some[0][1][0]):
                break
            if (most_runs := most_runs - len(some)) < 0:
                return []
            ids = [workflow_id for workflow_id, _ in some]
            logs = await several_at_once(self._logs.read(RunLog, each) for each in ids)
            for workflow_id, log in zip(ids, logs, strict=True):
                if log and log.open_requests():
                    page += wanted.of_run(log)
                else:
                    search.runs.pop(workflow_id, None)
            page = wanted.oldest(page) if wanted.limit is not None else page
        return wanted.oldest(page)
