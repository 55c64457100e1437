"""A run as its log has it, and the draft in which a writer changes that."""

import time
from collections import ChainMap
from collections.abc import Iterable
from math import inf

import msgspec
from msgspec.structs import replace

from ..durable.driver.storage import (
    Change,
    JournalRow,
    Outcome,
    RequestRow,
    RunRow,
    SessionRow,
)
from ..durable.encoding import encode
from ..durable.records import ENDED, Commit, RunSummary, Status, Totals
from ..durable.stored_errors import StoredError
from ..errors import StoreError
from . import keywords, wire
from .connection import Connection
from .log import CANCELLED, KeptBlob, Log
from .wire import ServerLimits, Standing

# With these two, a listing stays under half of Temporal Cloud's 40 KB for a memo.
MOST_LABEL_BYTES = 8192
_MOST_TAGS = 512
# Whoever cancels or prunes a run closes it. A worker does so only if they have not.
_SECONDS_TO_CLOSE = 60


class Order(msgspec.Struct, frozen=True):
    """A caller's `resume`. A worker carries it out, since it knows the handlers."""

    retry: bool
    accept_changes: bool


class Head(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a run stands."""

    status: Status
    updated: float
    # When a worker should drive it or, once it has ended, see whether it can close.
    wake: float | None = None
    totals: Totals | None = None
    reason: str | None = None
    refused_by: tuple[str, ...] = ()
    build: str | None = None  # the last to drive it, which surely fits it
    driven: bool = False  # an attempt has written, and has not left it at rest
    order: Order | None = None
    trouble: StoredError | None = None  # why a worker could not take it up
    awaited: bool = False  # by a caller, who is told of an outage at once
    # What a caller wants of its events, beside what the journal keeps.
    payloads: bool = False
    pieces: bool = False
    sealed: bool = False  # its workflow is about to close

    def is_due(self, now: float) -> bool:
        return self.wake is not None and self.wake <= now


class KeptRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    row: RequestRow
    opened: float


class RunUpdate(msgspec.Struct, omit_defaults=True):
    """What one entry changes. The rules were its writer's, so a reader has none."""

    new: RunSummary | None = None
    head: Head | None = None
    rows: list[JournalRow] = []
    requests: dict[str, KeptRequest] = {}
    withdrawn: dict[str, float] = {}
    hidden: dict[str, float | None] = {}  # notices, until then or for good
    blobs: list[KeptBlob] = []
    shelf: str | None = None  # the workflow that has the blobs that it began with
    traced: str | None = None  # the events in full, beside those of the rows
    session: SessionRow | None = None  # as the run's end leaves it


class Listing(msgspec.Struct, frozen=True, omit_defaults=True):
    """A run's memo: enough to list it, and to know whose requests are worth reading."""

    run: RunSummary
    wake: float | None = None
    totals: Totals | None = None
    open_requests: int = 0
    asked: tuple[float, float] = (0, 0)  # when the oldest and the newest were opened
    tags: list[str] | None = None  # of its open requests, hashed; None if too many
    notice: float | None = None  # when one of them is next to be told of
    refused_by: tuple[str, ...] = ()
    lacks_labels: bool = False  # they are too large for a memo
    shelf: str | None = None

    def row(self) -> RunRow:
        return RunRow(**self.run.summary_fields(), wake=self.wake)

    def may_have(self, tags: Iterable[str]) -> bool:
        wanted = map(keywords.digest, tags)
        return self.tags is None or not set(self.tags).isdisjoint(wanted)


class RunLog(Log[RunUpdate]):
    update_type = RunUpdate
    summary: RunSummary
    head: Head
    session: SessionRow | None = None
    shelf: str | None = None

    def __init__(
        self, server: Connection, workflow_id: str, limits: ServerLimits
    ) -> None:
        super().__init__(server, workflow_id, limits)
        self.rows: list[JournalRow] = []
        self.requests: dict[str, KeptRequest] = {}  # oldest first
        self.hidden: dict[str, float | None] = {}
        self.trace: list[str] = []  # lists of events, as JSON
        self.delivered = 0  # how many of those this process's callers have had

    def apply(self, update: RunUpdate) -> None:
        if update.new:
            self.summary, self.shelf = update.new, update.shelf
        if update.head:
            self.head = update.head
        self.rows += update.rows
        self.requests |= update.requests
        for request_id, when in update.withdrawn.items():
            self.requests[request_id] = _withdrawn(self.requests[request_id], when)
        self.hidden |= update.hidden
        self.session = update.session or self.session
        self.keep(update.blobs)
        in_rows = (row.events for row in update.rows)
        self.trace += in_rows if update.traced is None else [update.traced]

    def cut_off(self, reason: str) -> None:
        draft = Draft(self)
        # Only a cancelled run's session can be given its part by someone else.
        if reason == CANCELLED or self.summary.session:
            draft.cancel(self.head.updated)
        elif self.head.status not in ENDED:
            message = f"run {self.summary.id} was terminated in Temporal: {reason}"
            draft.fail(StoreError(message))
        draft.set(driven=False, order=None)
        self.apply(draft.update)

    @property
    def is_over(self) -> bool:
        """Nothing more can be written."""
        head = self.head
        return bool(self.closed) or head.sealed or head.status in ("done", "stopped")

    def row(self) -> RunRow:
        head = self.head
        summary = _as_of(self.summary, head).summary_fields()
        wake = None if head.status in ENDED else head.wake
        return RunRow(**summary, wake=wake, commits=len(self.rows))

    def open_requests(self, now: float = -inf) -> list[KeptRequest]:
        return [each for each in self.requests.values() if _is_open(each.row, now)]


def _as_of(summary: RunSummary, head: Head) -> RunSummary:
    return replace(
        summary, status=head.status, updated=head.updated, reason=head.reason
    )


def _is_open(row: RequestRow, now: float) -> bool:
    return row.state == "open" and (row.deadline is None or row.deadline > now)


def _withdrawn(kept: KeptRequest, now: float) -> KeptRequest:
    return replace(kept, row=replace(kept.row, state="withdrawn", closed=now))


class Draft:
    """The next update of a log. Each method does as `Storage` says."""

    def __init__(self, log: RunLog, new: RunSummary | None = None) -> None:
        self.log = log
        self.update = RunUpdate(new)
        self.summary = new or log.summary
        self._requests = ChainMap[str, KeptRequest]({}, log.requests)
        if new:
            self.update.head = Head(status=new.status, updated=new.updated)

    @property
    def head(self) -> Head:
        return self.update.head or self.log.head

    @property
    def commits(self) -> int:
        return len(self.log.rows) + len(self.update.rows)

    @property
    def is_over(self) -> bool:
        return not self.update.new and self.log.is_over

    def set(self, **fields: object) -> None:
        if (head := replace(self.head, **fields)) != self.head:
            self.update.head = head

    def write(self, change: Change) -> Outcome:
        if self.is_over or change.commits not in (None, self.commits):
            return "lost"
        rest, head, now = change.rest, self.head, change.now
        self.update.rows += [change.row] if change.row else []
        if rest and rest.totals:
            self.set(totals=rest.totals)
        if head.status == "cancelled":
            if rest:
                self.set(wake=0, driven=False)
            return "cancelled"
        for row in change.opened:
            self._open(row, now)
        self._withdraw(change.withdrawn, now)
        decided = any(self._requests[i].row.state == "settled" for i in change.awaited)
        if rest and not decided:
            self._leave(rest.status, now, rest.wake)
            self.set(driven=False)
            if rest.refused_by:
                refused_by = tuple(dict.fromkeys((*head.refused_by, rest.refused_by)))
                self.set(reason=rest.reason, refused_by=refused_by)
        elif not head.driven:
            self._leave("running", now, 0)
            self.set(driven=True)
        return "decided" if decided else "written"

    def _leave(self, status: Status, now: float, wake: float | None = None) -> None:
        if status in ENDED or wake != 0:  # it has come to rest
            self.set(awaited=False)
        if status in ENDED:
            wake = 0
            self._withdraw(list(self._requests), now)
        self.set(status=status, updated=now, wake=wake)
        self.set(reason=None, refused_by=(), trouble=None)

    def fail(self, error: StoreError) -> None:
        changes = encode(Commit(error=StoredError.of(error)))
        last_event = self.log.rows[-1].last_event
        self.update.rows.append(JournalRow(self.commits, last_event, "[]", changes))
        self._leave("failed", self.head.updated)

    def cancel(self, now: float, idle_at: int | None = None) -> Status:
        if idle_at is not None:
            status, wake = self.head.status, self.head.wake
            row = replace(
                self.log.row(), status=status, wake=wake, commits=self.commits
            )
            if not row.is_idle_at(idle_at, now):
                return status
        if not self.is_over and self.head.status != "cancelled":
            self._leave("cancelled", now)
            self.set(order=None, wake=time.time() + _SECONDS_TO_CLOSE)
        return self.head.status

    def give_order(self, order: Order) -> None:
        self.set(order=order, wake=0, trouble=None)

    def refuse_order(self, why: StoredError) -> None:
        self.set(order=None, trouble=why)
        if self.head.status in ("unknown", "held"):
            self.set(wake=None)

    def seal(self, as_of: float) -> bool:
        """Refuse all further writes to a run that has ended, unless it has moved on."""
        head = self.head
        if head.driven or head.order or head.updated != as_of:
            return False
        self.set(sealed=True, wake=time.time() + _SECONDS_TO_CLOSE)
        return True

    def revise(self, row: RequestRow) -> bool:
        known = self._requests.get(row.id)
        if not known or (known.row.state, known.row.version) != (
            "open",
            row.version - 1,
        ):
            return False
        self._put(KeptRequest(row, known.opened))
        if row.state == "settled" and self.head.status == "paused":
            self.set(wake=0)
        return True

    def take_notices(self, now: float, until: float, limit: int) -> list[RequestRow]:
        if self.log.is_half_full:
            return []
        hidden = self.log.hidden | self.update.hidden
        rows = [
            kept.row
            for kept in self.log.open_requests(now)
            if (ends := hidden.get(kept.row.id, 0)) is not None and ends <= now
        ][:limit]
        self.update.hidden |= {row.id: until for row in rows}
        return rows

    def _open(self, row: RequestRow, now: float) -> None:
        known = self._requests.get(row.id)
        if known is None:
            self._put(KeptRequest(row, now))
        elif known.row.state == "withdrawn":
            self._put(KeptRequest(replace(known.row, state="open", closed=None), now))

    def _put(self, kept: KeptRequest) -> None:
        self._requests[kept.row.id] = self.update.requests[kept.row.id] = kept
        self.update.withdrawn.pop(kept.row.id, None)

    def _withdraw(self, request_ids: Iterable[str], now: float) -> None:
        for request_id in request_ids:
            known = self._requests.get(request_id)
            if known and known.row.state == "open":
                self._requests[request_id] = _withdrawn(known, now)
                self.update.withdrawn[request_id] = now

    def standing(self, *, relist: bool = False) -> Standing:
        update, head = self.update, self.head
        changed = update.head or update.requests or update.withdrawn or update.hidden
        if not (changed or relist):
            return Standing(head.wake, head.status == "held")
        listing = self.listing()
        # No search is for the status `done`, so that saves the index a write.
        found_by = None if head.status == "done" else self._keywords(listing)
        return Standing(head.wake, head.status == "held", listing, found_by)

    def _waiting(self) -> list[KeptRequest]:
        return [each for each in self._requests.values() if each.row.state == "open"]

    def listing(self, *, whole: bool = False) -> Listing:
        waiting, hidden = self._waiting(), self.log.hidden | self.update.hidden
        tags, times = _tags(waiting), [kept.opened for kept in waiting]
        notices = (hidden.get(kept.row.id, 0) for kept in waiting)
        run = _as_of(self.summary, self.head)
        too_large = not whole and wire.size([run.labels, run.reason]) > MOST_LABEL_BYTES
        return Listing(
            run=replace(run, labels={}, reason=None) if too_large else run,
            wake=None if run.status in ENDED else self.head.wake,
            totals=self.head.totals,
            open_requests=len(waiting),
            asked=(min(times, default=0), max(times, default=0)),
            tags=(
                sorted(map(keywords.digest, tags)) if len(tags) <= _MOST_TAGS else None
            ),
            notice=min((when for when in notices if when is not None), default=None),
            refused_by=self.head.refused_by,
            lacks_labels=too_large,
            shelf=self.update.shelf or self.log.shelf,
        )

    def _keywords(self, listing: Listing) -> list[str]:
        run, hidden = self.summary, self.log.server.hides_payloads
        marks = {
            keywords.of("session", run.session): run.session is not None,
            keywords.ONE_REQUEST: listing.open_requests == 1,
            keywords.SEVERAL_REQUESTS: listing.open_requests > 1,
            keywords.UNNOTICED: listing.notice is not None,
            keywords.SHELVED: listing.shelf is not None,
        }
        return [
            keywords.of_status(self.head.status),
            keywords.of("entry", run.entry),
            *keywords.of_labels(run.labels, hidden),
            *keywords.of_private("tag", _tags(self._waiting()), hidden),
            *(keyword for keyword, applies in marks.items() if applies),
        ]


def _tags(requests: Iterable[KeptRequest]) -> set[str]:
    return {tag for kept in requests for tag in kept.row.tags}
