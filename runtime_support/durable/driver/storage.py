"""The Storage seam: where the one driver keeps runs.

Data goes in and data comes out, and each method is atomic. A storage keeps journal
rows, requests and blobs as the opaque texts and bytes that it is given. A fault is a
`StoreError`.
"""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

import msgspec

from ..records import Bulletin, Counts, Erased, RequestState, RunSummary, Status, Totals

SECONDS_A_DAY = 86_400


def is_id(given: object) -> bool:
    """Whether anything stored could have this id. A storage is asked for no other."""
    return isinstance(given, str) and given.isprintable()


class RunRow(RunSummary, kw_only=True):
    """One whose status is `running`, and that nobody claims, reads as `interrupted`."""

    wake: float | None = None  # when a worker should drive it
    commits: int = 0  # its journal has at least this many rows

    def is_due(self, now: float) -> bool:
        return self.wake is not None and self.wake <= now

    def is_idle_at(self, commits: int, now: float) -> bool:
        """It is paused after no more commits than these, with no cause to go on."""
        has_stood_still = self.status == "paused" and self.commits <= commits
        return has_stood_still and not self.is_due(now)


class JournalRow(NamedTuple):
    number: int  # from 0
    last_event: int  # the highest `sequence` so far
    events: str
    changes: str


class RequestRow(msgspec.Struct, frozen=True):
    id: str
    run_id: str
    state: RequestState
    deadline: float | None
    request: str
    settlement: str | None = None
    # How many times it has been revised. Withdrawing and reopening do not count.
    version: int = 0
    closed: float | None = None  # when it was withdrawn, while it is
    # What `Storage.inbox` finds it by while it is open. They need not be read back.
    tags: Sequence[str] = ()


class SessionRow(msgspec.Struct, frozen=True):
    id: str
    version: int  # from 1
    labels: dict[str, str]
    open_run: str | None  # the run whose part it does not have yet
    data: str


class Blob(msgspec.Struct, frozen=True):
    """A file, or a link of a chain. It lasts while a run, session or blob holds it."""

    digest: str
    data: bytes
    parent: str | None = None  # the link before, which is also among `holds`
    holds: Sequence[str] = ()


class Holding(msgspec.Struct, frozen=True):
    """The blobs that something now refers to. Those not in `new` must be stored.

    Each of `new` comes after those that it holds, and may be stored already.
    """

    digests: Sequence[str] = ()
    new: Sequence[Blob] = ()


NO_BLOBS = Holding()


class Rest(msgspec.Struct, frozen=True):
    """How a run is left when nobody is driving it."""

    status: Status
    wake: float | None = None
    totals: Totals | None = None  # None keeps them
    # Only with `held`: why, and a build to add to those that cannot continue the run.
    # Any other change of status forgets both.
    reason: str | None = None
    refused_by: str | None = None


class Change(msgspec.Struct, kw_only=True):
    """One step of one run. Only the holder of its claim writes it, unless it is `new`.

    `cancelled` is final: such a run takes the row, blobs, totals and session, and
    keeps its status. A `rest` that is among `ENDED` withdraws all open requests.
    """

    run_id: str
    now: float  # becomes `updated` when the status is set
    commits: int | None  # how many rows the journal must have, if the driver knows
    row: JournalRow | None = None
    new: RunSummary | None = None  # makes the run
    # A new run with a trigger counts for that UTC day, and is refused past this.
    runs_a_day: int | None = None
    rest: Rest | None = None  # with none, the run is `running`, and its wake is 0
    opened: Sequence[RequestRow] = ()  # one that is there and withdrawn opens again
    withdrawn: Sequence[str] = ()  # if they are open
    # If one of these requests is settled, the run stays `running` and does not rest.
    awaited: Sequence[str] = ()
    blobs: Holding = NO_BLOBS
    # Replaces the version before it, where 0 is no session.
    session: SessionRow | None = None
    session_blobs: Holding = NO_BLOBS

    @property
    def only_row(self) -> JournalRow | None:
        """The row, if that is all. Most changes are such."""
        more = self.new or self.rest or self.opened or self.withdrawn or self.session
        return None if more or self.blobs.digests else self.row


Outcome: TypeAlias = Literal[
    "written",
    "cancelled",  # written, to a run that has been cancelled
    "decided",  # written, but an awaited request is settled
    # With the rest, nothing was written.
    "exists",  # a run has the id of the new one
    "over_limit",
    "session_moved",
    "lost",  # the claim is another's, the run is gone, or `commits` is wrong
]


class Loaded(NamedTuple):
    """All of one run at one moment."""

    run: RunRow
    rows: Sequence[JournalRow]
    requests: Sequence[RequestRow]  # oldest first


class Due(NamedTuple):
    runs: Sequence[RunRow]
    next_wake: float | None  # the earliest that is still to come


class RunFilter(msgspec.Struct, frozen=True, kw_only=True):
    status: Status | None = None
    entry: str | None = None
    labels: Mapping[str, str] = {}
    session: str | None = None
    before: str | None = None  # the id of a run that exists
    limit: int | None = None


class Scope(NamedTuple):
    """Whose blobs are wanted, for a storage that keeps them apart."""

    run_id: str | None
    session: str | None = None


class Storage(Protocol):
    # Driving.

    async def builds(self, first_use: str | None = None) -> Sequence[str]:
        """The builds in order of first use, after adding this one if it is new."""

    async def claim(self, run_id: str, *, new: bool = False) -> bool:
        """Become the only driver of a run, which does not exist yet if it is `new`."""

    def is_fresh(self, run_id: str) -> bool:
        """Whether a claim that can lapse is certainly still ours. A write renews it."""
        return True

    def release(self, run_id: str) -> None:
        """Give up a claim. No write of that run is under way."""

    def write(self, change: Change, *, alone: bool = False) -> Awaitable[Outcome]:
        """Changes are made in the order of these calls, whether or not they are
        awaited. `alone` says that there is nothing to share a commit with."""

    def append(self, run_id: str, row: JournalRow) -> bool:
        """A short cut for a change that is `only_row` and `alone`.

        It says whether the row has been `written`, without any wait and under a fresh
        claim. If not, nothing has happened, and `write` gets the change.
        """
        return False

    async def due(self, now: float, build: str | None, limit: int) -> Due:
        """For each status, up to `limit` unclaimed runs whose wake has come, earliest
        first. So too the `held` runs that `build` has not refused."""

    async def wait(self, seconds: float) -> None:
        """Return when another process may have made a run due, and by then at most."""

    async def cancel(
        self, run_id: str, now: float, idle_at: int | None
    ) -> Status | None:
        """Cancel a run and withdraw its requests, unless it is done or stopped.

        With `idle_at`, only if its row `is_idle_at` that. Gives the status that it has
        now, or None if there is no such run.
        """

    # Runs.

    async def run(self, run_id: str) -> RunRow | None: ...

    async def runs(self, wanted: RunFilter) -> Sequence[RunRow]:
        """Newest first."""

    async def load(self, run_id: str, rows: int | None = None) -> Loaded | None:
        """`rows` is how many of the journal's first rows are enough."""

    async def event_rows(
        self, run_id: str, after: int, limit: int | None
    ) -> Sequence[str] | None:
        """The `events` of the first rows that have any past the sequence `after`."""

    # Requests.

    async def request(self, request_id: str) -> RequestRow | None: ...

    async def revise(self, request: RequestRow, holding: Holding) -> bool:
        """Replace the version before it, if that is open. Its run holds the blobs.

        Settling a request gives its run a wake of 0, if that is `paused`.
        """

    async def inbox(
        self,
        tags: Sequence[str],
        now: float,
        after: str | None,
        limit: int | None,
        run_id: str | None,
    ) -> Sequence[RequestRow]:
        """The open requests with any of these tags, and no deadline up to `now`, that
        came after the request `after`. Oldest first. `run_id` is given when the tags
        find only that run's."""

    async def take_notices(
        self, now: float, until: float, limit: int
    ) -> Sequence[RequestRow]:
        """Open requests that are neither `noticed` nor hidden, to hide `until` then."""

    async def noticed(self, request_id: str) -> None: ...

    # Sessions and blobs.

    async def session(self, session_id: str) -> SessionRow | None: ...

    async def blobs(self, scope: Scope, digests: Sequence[str]) -> Mapping[str, bytes]:
        """Those of them that are stored."""

    async def chain(self, scope: Scope, last: str) -> Sequence[bytes]:
        """The data of a blob and of all its parents, from the first."""

    # Bulletins.

    async def post(self, bulletin: Bulletin, now: float) -> None: ...

    async def bulletins(self, topic: str, now: float, after: int) -> Sequence[Bulletin]:
        """Those that still stand and have a greater number than `after`, in order."""

    # Housekeeping.

    async def ended(
        self, before: float, after: str | None, limit: int
    ) -> Sequence[RunRow]:
        """The runs that ended before that time, by id from `after`. It leaves out those
        that are claimed, or are a session's `open_run`."""

    async def delete(self, chosen: Sequence[RunRow]) -> int:
        """Delete those that are unclaimed and unchanged, keeping their totals."""

    async def erase(self, labels: Mapping[str, str], session: str | None) -> Erased:
        """Delete the runs and sessions with all these labels, and of this session if
        one is named, keeping their totals."""

    async def wipe(self, thoroughly: bool) -> None:
        """Remove what was deleted from the disk, at any cost if `thoroughly`."""

    async def totals(self) -> Sequence[tuple[Mapping[str, str], Totals]]:
        """By labels, which may repeat. Deleted runs count too."""

    async def counts(self, now: float) -> Counts: ...

    async def aclose(self) -> None:
        """Finish the writes under way. A later call opens the storage again."""
