"""A workflow's history as an append-only log, which is written by compare-and-set.

A writer signals an entry with the next number, and reads on to see whose entry got that
number. So writes are serial, whoever makes them, and none needs a worker.
"""

import asyncio
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace
from temporalio.api.history.v1 import HistoryEvent

from ..durable.driver.storage import Blob
from ..durable.encoding import decode, encode
from ..errors import StoreError
from . import keywords, wire
from .connection import Connection, Execution, Gone, decoding, parts_of
from .parts import Parts
from .wire import Archive, Entry, Parted, ServerLimits, Standing, Start, pack, unpack

U = TypeVar("U")

CANCELLED = "cancelled through tbc"
_MOST_ENTRIES = 2000  # a server takes 10,000 signals for one history


def time_of(event: HistoryEvent) -> float:
    return event.event_time.ToNanoseconds() / 1e9


class KeptBlob(msgspec.Struct, frozen=True, omit_defaults=True):
    digest: str
    data: bytes | Parted
    parent: str | None = None


class Log(Generic[U]):
    """A subclass says what the updates mean. Any number of tasks may read one."""

    update_type: type[U]

    def __init__(
        self, server: Connection, workflow_id: str, limits: ServerLimits
    ) -> None:
        self.server = server
        self.execution = Execution(workflow_id)
        self.first_execution = ""  # tells it from a later workflow with this id
        self.limits = limits
        self.parts = Parts(server, workflow_id)
        self.parted: set[Parted] = set()
        self.blobs: dict[str, KeptBlob] = {}
        self.closed: float | None = None  # when
        self.is_long = False
        self.is_listed = False  # the workflow has seen each entry, and set its memo
        self.writing = asyncio.Lock()
        self.written = 0.0  # when this process last wrote it
        self.size = 0  # roughly, in memory
        self.last_event = 0
        self._page = b""
        self._pages_read = 0
        self._reading = asyncio.Lock()
        self._earlier: set[Execution] = set()
        self._tokens: list[str] = []
        self._unarchived: list[Entry] = []
        self._sent: dict[str, U] = {}  # by token, so that none is fetched back

    def apply(self, update: U) -> None:
        raise NotImplementedError

    def cut_off(self, reason: str) -> None:
        """The workflow was ended from outside."""

    @property
    def length(self) -> int:
        return len(self._tokens)

    def has(self, entry: Entry) -> bool:
        return self._tokens[entry.number : entry.number + 1] == [entry.token]

    @property
    def is_half_full(self) -> bool:
        return not self.closed and 2 * self.last_event > self.limits.history_events

    @property
    def is_full(self) -> bool:
        """For one that cannot count on a worker to continue it as new."""
        return self.length >= _MOST_ENTRIES or self.limits.is_long(
            self.last_event, self.size
        )

    def refuse_closed(self) -> None:
        if self.closed:
            raise StoreError(f"{self.execution.workflow_id} was closed in Temporal")

    # Reading.

    async def reach(self, execution: Execution, event_id: int) -> None:
        if execution != self.execution and execution not in self._earlier:
            self._turn_to(execution)
        while self.last_event < (event_id if execution == self.execution else 1):
            await self.advance()

    async def advance(self) -> None:
        """Read the next page, waiting a while if there is none. Safe to cancel."""
        pages_read = self._pages_read
        async with self._reading:
            if pages_read == self._pages_read:  # or another task has done so
                await self._read_page()
                self._pages_read += 1

    async def _read_page(self) -> None:
        execution = self.execution
        page = await self.server.page(execution, self._page, wait=True)
        with decoding(execution.workflow_id):
            for event, value in page.events:  # taking an entry twice is harmless
                if self.execution == execution:
                    await self._read(event, value)
                if self.execution == execution:
                    self.last_event = max(self.last_event, event.event_id)
        if self.execution == execution and page.next:
            self._page = page.next

    def _turn_to(self, execution: Execution) -> None:
        self._earlier.add(self.execution)
        self.execution, self.is_long = execution, False
        self.last_event, self._page = 0, b""

    async def _read(self, event: HistoryEvent, value: Any) -> None:
        kind, details = parts_of(event)
        match kind:
            case "workflow_execution_started":
                await self._begin(unpack(value, Start))
            case "workflow_execution_signaled" if details.signal_name == wire.APPEND:
                await self._take(unpack(value, Entry))
                self.is_listed = False
            case "workflow_task_completed":
                self.is_listed = True
            case "workflow_task_started":
                self.is_long = details.suggest_continue_as_new or self.limits.is_long(
                    event.event_id, details.history_size_bytes
                )
            case "workflow_execution_continued_as_new":
                run_id = details.new_execution_run_id
                self._turn_to(self.execution._replace(run_id=run_id))
            case "workflow_execution_completed" | "workflow_execution_failed":
                self.closed = time_of(event)
            case "workflow_execution_canceled":
                self.cut_off(CANCELLED)
                self.closed = time_of(event)
            case "workflow_execution_terminated" | "workflow_execution_timed_out":
                self.cut_off(getattr(details, "reason", "it timed out"))
                self.closed = time_of(event)

    async def _begin(self, start: Start) -> None:
        self.limits = start.limits
        for archive in start.archives:
            self.parted.add(archive.entries)
            if archive.end > self.length:
                for entry in decode(await self.parts.get(archive.entries), list[Entry]):
                    await self._take(entry)
        for entry in start.entries:
            await self._take(entry)
        archived = start.archives[-1].end if start.archives else 0
        self._unarchived = [e for e in self._unarchived if e.number >= archived]

    async def _take(self, entry: Entry) -> None:
        if entry.number != self.length:
            return
        update = self._sent.get(entry.token)
        if update is None and entry.parted:
            update = decode(await self.parts.get(entry.parted), self.update_type)
        elif update is None:
            update = msgspec.convert(entry.update, self.update_type)
        if entry.number == self.length:
            self.apply(update)
            self._tokens.append(entry.token)
            self._unarchived.append(entry)
            self.size += wire.size(entry)
            if entry.parted:
                self.parted.add(entry.parted)
                self.size += entry.parted.parts * self.limits.part_bytes

    # Writing.

    async def entry(self, update: U, standing: Standing) -> Entry:
        entry, data = self.inline_entry(update, standing), encode(update).encode()
        if len(data) <= self.limits.inline_bytes:
            return entry
        parted = await self.parts.put(data, self.limits.part_bytes)
        return replace(entry, update=None, parted=parted)

    def inline_entry(self, update: U, standing: Standing) -> Entry:
        return Entry(self.length, os.urandom(8).hex(), standing, update)

    async def append(self, update: U, standing: Standing) -> bool:
        """Whether it was added. It is not if the log has grown meanwhile, or closed."""
        entry = await self.entry(update, standing)
        self._sent[entry.token] = update
        try:
            while self.length == entry.number and not self.closed:
                await self.server.patiently(partial(self._offer, entry))
        except Gone:  # it has been erased
            self.closed = time.time()
        finally:
            del self._sent[entry.token]
        if self.closed:
            await self.parts.discard_all_but(self.parted)
        self.written = time.time()
        return self.has(entry)

    async def _offer(self, entry: Entry) -> None:
        before = execution, *_ = self.execution, entry.number, None
        with suppress(Gone):  # then reading on finds how it closed
            await self.server.signal(execution, wire.APPEND, pack(entry))
        while (self.execution, self.length, self.closed) == before:
            await self.advance()

    async def create(self, kind: str, first: Entry, **options: Any) -> Execution | None:
        """None if there is such a workflow already."""

        async def start(with_keywords: bool) -> Execution | None:
            standing = first.standing
            standing = standing if with_keywords else replace(standing, keywords=None)
            return await self.server.start(
                kind,
                self.execution.workflow_id,
                pack(Start(self.limits, standing, [], [first])),
                memo={wire.LISTING: pack(standing.listing)},
                search_attributes=keywords.attributes(standing.keywords),
                **options,
            )

        return await self.server.with_keywords_if_known(start)

    async def archive(self) -> Archive:
        """Keep the entries of this history outside it, so that it can continue."""
        end, data = self.length, encode(self._unarchived).encode()
        return Archive(end, await self.parts.put(data, self.limits.part_bytes))

    # The driver's blobs: files, and the links of conversations.

    async def stow(self, blobs: Iterable[Blob]) -> list[KeptBlob]:
        """Those that are new here, as an update can hold them."""
        kept: dict[str, KeptBlob] = {}
        for blob in blobs:
            if blob.digest not in self.blobs and blob.digest not in kept:
                data: bytes | Parted = blob.data
                if 2 * len(blob.data) > self.limits.inline_bytes:
                    data = await self.parts.put(blob.data, self.limits.part_bytes)
                kept[blob.digest] = KeptBlob(blob.digest, data, blob.parent)
        return list(kept.values())

    def keep(self, blobs: Sequence[KeptBlob]) -> None:
        self.blobs |= {blob.digest: blob for blob in blobs}
        self.parted.update(b.data for b in blobs if isinstance(b.data, Parted))

    async def blob(self, digest: str) -> bytes:
        data = self.blobs[digest].data
        return data if isinstance(data, bytes) else await self.parts.get(data)
