"""A run's events as server-sent events. They come from the store, so any process can
serve them, and a client goes on from the last id that it saw."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ..durable.encoding import encode
from ..durable.records import ENDED, RunSummary
from ..errors import StoreError, UnknownRun
from .wire import PRIVATE, whole_number

if TYPE_CHECKING:
    from ..durable.store import Store

EVENT_STREAM = "text/event-stream"
# A client then connects again, and so a credential that was revoked stops working.
_LONGEST_STREAM_SECONDS = 300
_SECONDS_OF_SILENCE = 15  # proxies drop a connection that is quiet for much longer
_SHORTEST_NAP, _LONGEST_NAP = 0.01, 0.25


class EventStreams:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.closing = False

    async def follow(self, request: Request, run: RunSummary) -> Response:
        if (last := request.headers.get("last-event-id")) is None:
            after = whole_number("after", request.query_params.get("after", "0"))
        else:
            after = whole_number("Last-Event-ID", last)
            if run.status in ENDED and not await self._store.events(run.id, after):
                return Response(None, 204, PRIVATE)  # an EventSource stops for good
        headers = {**PRIVATE, "x-accel-buffering": "no"}
        return StreamingResponse(self._text(run.id, after), 200, headers, EVENT_STREAM)

    async def _text(self, run_id: str, after: int) -> AsyncIterator[str]:
        opened = spoke = time.monotonic()
        status, nap = None, _SHORTEST_NAP
        while True:
            try:
                # In this order, so that a status never overtakes its events.
                run = await self._store.summary(run_id)
                events = await self._store.events(run_id, after)
            except (UnknownRun, StoreError):
                return  # the client connects again, and is told why
            text = "".join(
                f"id: {e.sequence}\nevent: {e.kind}\ndata: {encode(e)}\n\n"
                for e in events
            )
            after = events[-1].sequence if events else after
            if run.status != status:
                status = run.status
                text += f"event: status\ndata: {encode({'status': status})}\n\n"
            now = time.monotonic()
            if text or now - spoke >= _SECONDS_OF_SILENCE:
                spoke, nap = now, _SHORTEST_NAP
                yield text or ":\n\n"
            too_old = now - opened >= _LONGEST_STREAM_SECONDS
            if status in ENDED or self.closing or too_old:
                return
            await asyncio.sleep(nap)
            nap = min(nap * 2, _LONGEST_NAP)
