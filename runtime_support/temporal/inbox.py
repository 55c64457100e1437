"""The requests to people, across runs. Only deciding one needs a worker."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import chain

from ..errors import DecisionRefused, UnknownRun
from ..requests import HumanRequest, Response
from ..running.judging import judge
from . import listing, wire
from .chronicle import Chronicle
from .connection import Connection, RunClosed
from .following import Followers

_READ_AT_ONCE = 16

_Opened = list[tuple[float, HumanRequest]]


class Inbox:
    def __init__(self, connection: Connection, followers: Followers) -> None:
        self._connection = connection
        self._followers = followers

    @asynccontextmanager
    async def _located(self, request_id: str) -> AsyncIterator[tuple[Chronicle, str]]:
        run_id, _, position = str(request_id).rpartition(":")
        try:
            async with self._followers.of(run_id) as follower:
                yield follower.run, position
        except UnknownRun:
            raise DecisionRefused(f"the store has no request {request_id!r}") from None

    async def decide(self, request_id: str, response: Response) -> None:
        """Judged here against what the person saw, and again by the workflow."""
        async with self._located(request_id) as (run, position):
            request = run.ledger.request(position).still_open()
            decision = wire.Decision(position, judge(request, response, time.time()))
            try:
                await self._connection.update(run, wire.DECIDE, decision)
            except RunClosed:
                raise DecisionRefused(f"the run of {request_id} has ended") from None

    async def request(self, request_id: str) -> HumanRequest:
        async with self._located(request_id) as (run, position):
            return run.ledger.request(position).request

    async def requests(
        self, labels: Mapping[str, str], run_id: str | None
    ) -> list[HumanRequest]:
        found = await (self._of_all(labels) if run_id is None else self._of(run_id))
        now = time.time()
        return [
            request
            for _, request in sorted(found, key=lambda pair: pair[0])
            if labels.items() <= request.labels.items() and not request.overdue(now)
        ]

    async def _of(self, run_id: str) -> _Opened:
        async with self._followers.of(run_id) as follower:
            run = follower.run
            return [(run.opened[r.position], r) for r in run.ledger.open_requests]

    async def _of_all(self, labels: Mapping[str, str]) -> _Opened:
        slots = asyncio.Semaphore(_READ_AT_ONCE)

        async def unless_deleted(run_id: str) -> _Opened:
            async with slots:
                with suppress(UnknownRun):
                    return await self._of(run_id)
            return []

        # The index may not have the newest yet, and a caller expects to see its own.
        ids = dict.fromkeys(self._followers.recent)
        async for run in listing.runs(self._connection, labels, only_open=True):
            ids[run.id] = None
        return list(chain(*await asyncio.gather(*map(unless_deleted, ids))))
