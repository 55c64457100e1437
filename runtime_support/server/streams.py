"""A run's events as server-sent events. They come from the store, so any process can
serve them, and a client goes on from the last id that it saw."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ..durable.encoding import encode
from ..durable.records import ENDED, RunSummary, Status
from ..durable.store import Store
from ..errors import StoreError, UnknownRun
from .live import Follower, LiveEvents
from .wire import PRIVATE, whole_number

EVENT_STREAM = "text/event-stream"
# A client then connects again, and so a credential that was revoked stops working.
_LONGEST_STREAM_SECONDS = 300
_SECONDS_OF_SILENCE = 15  # proxies drop a connection that is quiet for much longer
_SHORTEST_NAP, _LONGEST_NAP, _LONGEST_NAP_AT_REST = 0.01, 0.25, 1.0
_EVENTS_A_READ = 200  # all that a reader holds, however slow it is


class EventStreams:
    def __init__(self, store: Store) -> None:
        self.live = LiveEvents()
        self.closing = False
        self.open = 0
        self._store = store

    def close(self) -> None:
        self.closing = True
        self.live.wake_all()

    async def follow(self, request: Request, run: RunSummary) -> Response:
        if (last := request.headers.get("last-event-id")) is None:
            after = whole_number("after", request.query_params.get("after", "0"))
        else:
            after = whole_number("Last-Event-ID", last)
            if run.status in ENDED and not await self._store.events(run.id, after, 1):
                return Response(None, 204, PRIVATE)  # an EventSource stops for good
        headers = {**PRIVATE, "x-accel-buffering": "no"}
        return StreamingResponse(self._text(run.id, after), 200, headers, EVENT_STREAM)

    async def _text(self, run_id: str, after: int) -> AsyncIterator[str]:
        self.open += 1
        try:
            # The client connects again, and is then told what is wrong.
            with (
                self.live.following(run_id) as follower,
                suppress(UnknownRun, StoreError),
            ):
                reader = _Reader(self._store, run_id, after, follower)
                opened = spoke = time.monotonic()
                while True:
                    text, now = await reader.next_text(), time.monotonic()
                    if text or now - spoke >= _SECONDS_OF_SILENCE:
                        spoke = now
                        yield text or ":\n\n"
                    too_old = now - opened >= _LONGEST_STREAM_SECONDS
                    if reader.status in ENDED or self.closing or too_old:
                        return
                    await reader.rest()
        finally:
            self.open -= 1


class _Reader:
    def __init__(
        self, store: Store, run_id: str, after: int, follower: Follower
    ) -> None:
        self.status: Status | None = None
        self._store = store
        self._run_id = run_id
        self._after = after
        self._follower = follower
        self._nap = _SHORTEST_NAP
        self._next_read = 0.0

    async def next_text(self) -> str:
        stored = await self._stored() if time.monotonic() >= self._next_read else ""
        pieces = self._follower.pieces
        live = "".join(f"event: {p.kind}\ndata: {encode(p)}\n\n" for p in pieces)
        pieces.clear()
        return live + stored

    async def _stored(self) -> str:
        # In this order, so that a status never overtakes its events.
        run = await self._store.summary(self._run_id)
        events = await self._store.events(self._run_id, self._after, _EVENTS_A_READ)
        text = "".join(
            f"id: {e.sequence}\nevent: {e.kind}\ndata: {encode(e)}\n\n" for e in events
        )
        self._after = events[-1].sequence if events else self._after
        if len(events) == _EVENTS_A_READ:
            return text
        if run.status != self.status:
            self.status = run.status
            text += f"event: status\ndata: {encode({'status': run.status})}\n\n"
        moving = run.status in ("accepted", "running")
        longest = _LONGEST_NAP if moving else _LONGEST_NAP_AT_REST
        self._nap = _SHORTEST_NAP if text else min(self._nap * 2, longest)
        self._next_read = time.monotonic() + self._nap
        return text

    async def rest(self) -> None:
        """Until the next read is due, or there are pieces to send."""
        follower = self._follower
        follower.woken.clear()
        if follower.has_new_events:  # it is in the store with the run's next commit
            follower.has_new_events, self._nap = False, _SHORTEST_NAP
            self._next_read = min(self._next_read, time.monotonic() + _SHORTEST_NAP)
        if not follower.pieces and (seconds := self._next_read - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await follower.woken.wait()
