"""A run's events as server-sent events. They come from the store, so any process can
serve them, and a client goes on from the last id that it saw."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ..cli.entries import entries
from ..cli.relay import Relay, Written, ends_an_answer
from ..durable.encoding import encode
from ..durable.records import ENDED, RunSummary, Status
from ..durable.store import Store
from ..errors import StoreError, UnknownRun
from ..events import Event, Settled
from .live import Follower, LiveEvents
from .principals import Principal
from .wire import PRIVATE, whole_number

EVENT_STREAM = "text/event-stream"
# A client then connects again, and so a credential that was revoked stops working.
_LONGEST_STREAM_SECONDS = 300
_SECONDS_OF_SILENCE = 15  # proxies drop a connection that is quiet for much longer
_SHORTEST_NAP, _LONGEST_NAP, _LONGEST_NAP_AT_REST = 0.01, 0.25, 1.0
_EVENTS_A_READ = 200  # all that a reader holds, however slow it is
# An answer's last words may reach the store after its end does.
_SECONDS_FOR_LAST_WORDS, _LOOKS_FOR_LAST_WORDS = 2.0, 20


class EventStreams:
    def __init__(self, store: Store, now: Callable[[], float], stream: bool) -> None:
        self.live = LiveEvents(Relay(store, now) if stream else None)
        self.closing = False
        self._store = store
        self._now = now
        self._agents = {agent.qualified for agent in entries(["agent"])}

    def close(self) -> None:
        self.closing = True
        self.live.dismiss_all()

    async def follow(
        self, request: Request, run: RunSummary, reader: Principal
    ) -> Response:
        if (last := request.headers.get("last-event-id")) is None:
            after = whole_number("after", request.query_params.get("after", "0"))
        else:
            after = whole_number("Last-Event-ID", last)
            if run.status in ENDED and not await self._store.events(run.id, after, 1):
                return Response(None, 204, PRIVATE)  # an EventSource stops for good
        text = self._text(run, after, is_end_user="read" not in reader.may)
        headers = {**PRIVATE, "x-accel-buffering": "no"}
        return StreamingResponse(text, 200, headers, EVENT_STREAM)

    async def _text(
        self, run: RunSummary, after: int, is_end_user: bool
    ) -> AsyncIterator[str]:
        # The client connects again, and is then told what is wrong.
        with (
            self.live.following(run.id, is_end_user) as follower,
            suppress(UnknownRun, StoreError),
        ):
            relay = self.live.relay if run.entry in self._agents else None
            words = _Words(run.id, follower, relay, self._now)
            reader = _Reader(self._store, words, after, not is_end_user)
            opened = spoke = time.monotonic()
            while True:
                text, now = await reader.next_text(), time.monotonic()
                if text or now - spoke >= _SECONDS_OF_SILENCE:
                    spoke = now
                    yield text or ":\n\n"
                is_over = (
                    reader.status in ENDED or self.closing or follower.is_dismissed
                )
                if is_over or now - opened >= _LONGEST_STREAM_SECONDS:
                    return
                await reader.rest()


class _Words:
    """What the run's agent writes, each piece once, whichever process drives it."""

    def __init__(
        self,
        run_id: str,
        follower: Follower,
        relay: Relay | None,
        now: Callable[[], float],
    ) -> None:
        self.run_id = run_id
        self.follower = follower
        self._relay = relay
        self._now = now
        self._heard: list[Written] = []
        self._number = self._sequence = -1  # of the latest that was heard

    async def listen(self, latest: Event | None) -> None:
        """If the latest stored event has just ended an answer, hear all of that."""
        if self._relay is None or self._relay.so_far(self.run_id):
            return
        until = 0
        if latest and ends_an_answer(latest):
            is_recent = self._now() - latest.time < _SECONDS_FOR_LAST_WORDS
            until = latest.sequence if is_recent else 0
        for _ in range(_LOOKS_FOR_LAST_WORDS):
            self._hear(await self._relay.posted(self.run_id, self._number))
            if not until or self._sequence >= until:
                return
            await asyncio.sleep(_SECONDS_FOR_LAST_WORDS / _LOOKS_FOR_LAST_WORDS)

    def take(self) -> str:
        self._hear([])
        heard, self._heard = self._heard, []
        return "".join(
            _message(
                each.piece.kind,
                {**msgspec.to_builtins(each.piece), "first": each.first},
            )
            for each in heard
            if each.piece
        )

    def _hear(self, posted: list[Written]) -> None:
        # This process's own come first: what it has posted of them is then not news.
        local, self.follower.written = self.follower.written, []
        for each in (*local, *posted):
            if each.number > self._number:
                self._heard.append(each)
                self._number, self._sequence = each.number, each.sequence


def _message(kind: str, data: object) -> str:
    return f"event: {kind}\ndata: {encode(data)}\n\n"


class _Reader:
    def __init__(
        self, store: Store, words: _Words, after: int, shows_names: bool
    ) -> None:
        self.status: Status | None = None
        self._store = store
        self._words = words
        self._after = after
        self._shows_names = shows_names
        self._nap = _SHORTEST_NAP
        self._next_read = 0.0

    async def next_text(self) -> str:
        stored = await self._stored() if time.monotonic() >= self._next_read else ""
        return self._words.take() + stored

    async def _stored(self) -> str:
        # In this order, so that no status overtakes its events, nor they the words.
        run = await self._store.summary(self._words.run_id)
        events = await self._store.events(run.id, self._after, _EVENTS_A_READ)
        moving = run.status in ("accepted", "running")
        if moving or events:
            await self._words.listen(events[-1] if events else None)
        text = "".join(map(self._numbered, events))
        self._after = events[-1].sequence if events else self._after
        if len(events) == _EVENTS_A_READ:
            return text
        if run.status != self.status:
            self.status = run.status
            text += _message("status", {"status": run.status})
        longest = _LONGEST_NAP if moving else _LONGEST_NAP_AT_REST
        self._nap = _SHORTEST_NAP if text else min(self._nap * 2, longest)
        self._next_read = time.monotonic() + self._nap
        return text

    def _numbered(self, event: Event) -> str:
        if isinstance(event, Settled) and not self._shows_names:
            event = replace(
                event, by=None
            )  # a customer is not told who turned them down
        return f"id: {event.sequence}\n{_message(event.kind, event)}"

    async def rest(self) -> None:
        """Until the next read is due, or there are words to send."""
        follower = self._words.follower
        follower.woken.clear()
        if follower.has_new_events:  # it is in the store with the run's next commit
            follower.has_new_events, self._nap = False, _SHORTEST_NAP
            self._next_read = min(self._next_read, time.monotonic() + _SHORTEST_NAP)
        if not follower.written and (seconds := self._next_read - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await follower.woken.wait()
