"""Passes what an entry agent is writing to the other processes of a store.

Pieces are no part of a run's journal. They go in batches, as bulletins that expire.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextvars import Context
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from .. import events
from ..durable.encoding import decode, encode
from ..durable.records import Bulletin, around
from ..durable.store import Store
from ..errors import StoreError, UnknownRun
from ..running.runs import ENTRY_POSITION

_SECONDS_BETWEEN_POSTS = 0.2
_SECONDS_KEPT = 300
_MOST_RUNS = 4096

_log = logging.getLogger(__name__)


class Written(NamedTuple):
    """A piece, or with none, the end of the agent's attempt."""

    number: int  # from the clock, so it grows also when another process takes over
    sequence: int
    piece: events.Text | events.Reasoning | None = None
    first: bool = False  # of its kind, in this try at a reply


def ends_an_answer(event: events.Event) -> bool:
    return (
        isinstance(event, events.Return)
        and event.position == ENTRY_POSITION
        and event.declared_as == "agent"
    )


class _Reply:
    def __init__(self, position: str) -> None:
        self.position = position
        self.kinds: set[str] = set()
        self.written: list[Written] = []


class Relay:
    """A trace sink, for the runs that this process drives."""

    is_internal = True

    def __init__(self, store: Store, now: Callable[[], float]) -> None:
        self._store = store
        self._now = now
        self._number = 0
        self._replies: dict[str, _Reply] = {}  # under way, by run
        self._unposted: dict[str, list[Written]] = {}
        self._posting: asyncio.Task[None] | None = None

    def __call__(self, event: events.Event) -> Written | None:
        if ends_an_answer(event):
            self._replies.pop(event.run_id, None)
            return self._add(event.run_id, event.sequence)
        if not isinstance(event, events.Text | events.Reasoning):
            return None
        # An inner agent writes for the program, which decides what the caller gets.
        if around(event.position) != ENTRY_POSITION:
            return None
        reply = self._reply_of(event)
        first = event.kind not in reply.kinds
        reply.kinds.add(event.kind)
        reply.written.append(
            written := self._add(event.run_id, event.sequence, event, first)
        )
        return written

    def so_far(self, run_id: str) -> list[Written]:
        """The reply that is being written in this process, if one is."""
        return reply.written if (reply := self._replies.get(run_id)) else []

    async def posted(self, run_id: str, after: int) -> list[Written]:
        """By any process."""
        found = await self._store.bulletins(run_id, self._now(), after)
        return [each for b in found for each in decode(b.text, list[Written])]

    async def flush(self) -> None:
        if self._posting:
            await self._posting

    def _reply_of(self, piece: events.Piece) -> _Reply:
        reply = self._replies.get(piece.run_id)
        if reply is None or reply.position != piece.position:
            reply = self._replies[piece.run_id] = _Reply(piece.position)
            if len(self._replies) > _MOST_RUNS:  # some ended with no word of it here
                del self._replies[next(iter(self._replies))]
        return reply

    def _add(
        self,
        run_id: str,
        sequence: int,
        piece: events.Text | events.Reasoning | None = None,
        first: bool = False,
    ) -> Written:
        self._number = max(self._number + 1, time.time_ns() // 1000)
        written = Written(self._number, sequence, piece, first)
        self._unposted.setdefault(run_id, []).append(written)
        if self._posting is None:
            self._posting = asyncio.create_task(self._post_all(), context=Context())
        return written

    async def _post_all(self) -> None:
        try:
            while self._unposted:
                batches, self._unposted = self._unposted, {}
                await asyncio.gather(*map(self._post, batches, batches.values()))
                await asyncio.sleep(_SECONDS_BETWEEN_POSTS)
        finally:
            self._posting = None

    async def _post(self, run_id: str, batch: list[Written]) -> None:
        text, now = encode(list(_joined(batch))), self._now()
        try:
            await self._store.summary(run_id)
            bulletin = Bulletin(run_id, batch[-1].number, text, now + _SECONDS_KEPT)
            await self._store.post(bulletin, now)
        except UnknownRun:
            pass  # It was erased in the middle of a turn, and nothing of it may stay.
        except StoreError as error:
            _log.warning("some text of run %s is not passed on: %s", run_id, error)


def _joined(batch: list[Written]) -> Iterator[Written]:
    """Each stretch of one passage as one piece, with the number of its last."""

    def passage(written: Written) -> object:
        piece = written.piece
        return (piece.position, piece.kind) if piece else written.number

    for _, stretch in groupby(batch, passage):
        head, *rest = stretch
        if head.piece and rest:
            text = "".join(each.piece.text for each in (head, *rest) if each.piece)
            piece = replace(head.piece, text=text)
            head = head._replace(number=rest[-1].number, piece=piece)
        yield head
