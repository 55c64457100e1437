"""What a host, the command line and the server ask of a store."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from typing import Literal, Protocol, TypeAlias

from ..declared.declarations import Declaration
from ..events import AnyEvent
from ..requests import Decider, HumanRequest, Response
from ..running.setup import Launch, Setup
from .records import (
    Bulletin,
    Counts,
    Erased,
    RunSummary,
    Session,
    Status,
    StoredRequest,
    StoredRun,
    Totals,
)

Admission: TypeAlias = Literal["accepted", "repeated", "over_limit"]
# Entered around each attempt at a run, to give its `context`.
OpenContext: TypeAlias = Callable[[RunSummary], AbstractAsyncContextManager[object]]

MAX_CONCURRENCY = 64
RETRY_OUTAGES_FOR = 3600.0


class Worker(Protocol):
    """Drives the runs of a store that can go on."""

    attempts: Counter[Status]  # how those of this worker have ended

    @property
    def active(self) -> int:
        """How many runs it is driving now."""

    async def run(self) -> None:
        """Work until stopped."""

    async def stop(self, seconds: float) -> None:
        """Start nothing more, and give the calls under way this long to finish."""


class Store(Protocol):
    """Times are seconds since the epoch. A run that is not there is `UnknownRun`."""

    # Driving.

    async def call(self, setup: Setup, launch: Launch, *, new: bool = False) -> object:
        """Begin the run, or continue or repeat the one that has its id.

        `new` says that the id was made up just now.
        """

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        *,
        retry: bool,
        accept_changes: bool,
    ) -> object: ...

    async def start(
        self,
        setup: Setup,
        launch: Launch,
        *,
        trigger: str | None = None,
        max_runs_per_day: int | None = None,
    ) -> Admission:
        """Store the run for a worker to drive. A repeat is not counted for its day."""

    async def requeue(
        self,
        setup: Setup,
        run_id: str,
        *,
        retry: bool = False,
        accept_changes: bool = False,
    ) -> None:
        """As `resume`, but leave the driving to a worker."""

    async def decide(
        self, setup: Setup, request_id: str, response: Response
    ) -> StoredRequest:
        """The request is still open afterwards if it needs more approvers."""

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        """Record the result, or its JSON form, of a call whose outcome is unknown."""

    async def cancel(
        self, setup: Setup, run_id: str, *, idle_at: int | None = None
    ) -> None:
        """With `idle_at`, only while it still waits as it did at those `commits`."""

    def worker(
        self,
        setup: Setup,
        *,
        context: OpenContext | None = None,
        max_concurrency: int = MAX_CONCURRENCY,
        retry_outages_for: float = RETRY_OUTAGES_FOR,
    ) -> Worker: ...

    # Reading.

    async def runs(
        self,
        *,
        status: Status | None = None,
        entry: str | None = None,
        labels: Mapping[str, str] | None = None,
        session: str | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[RunSummary]:
        """Newest first. For the next page, pass the last run's id as `before`."""

    async def summary(self, run_id: str) -> RunSummary: ...

    async def run(
        self, run_id: str, *, events: bool = True, files: bool = True
    ) -> StoredRun:
        """All that is stored of a run. Reading it imports none of its code.

        Without `files`, here and below, each File's `data` is empty, and is not read.
        """

    async def events(
        self, run_id: str, after: int = 0, limit: int | None = None
    ) -> list[AnyEvent]:
        """The run's first stored events whose `sequence` is greater than `after`."""

    async def request(self, request_id: str, *, files: bool = True) -> StoredRequest:
        """Open or not. One that is not there is `DecisionRefused`."""

    async def requests(
        self,
        now: float,
        *,
        labels: Mapping[str, str] | None = None,
        run_id: str | None = None,
        decider: Decider | None = None,
        after: str | None = None,
        limit: int | None = None,
        files: bool = True,
    ) -> list[HumanRequest]:
        """Those that are open and not overdue, oldest first.

        For the next page, pass the last request's id as `after`.
        """

    async def session(self, session_id: str) -> Session: ...

    async def usage(self, *, by: str | None = None) -> dict[str | None, Totals]:
        """For each value of the label `by`. Runs without it count under None."""

    async def counts(self, now: float) -> Counts: ...

    async def builds(self) -> Sequence[str]:
        """The builds of the package that have used the store, in order of first use."""

    # Telling people of new requests, at least once.

    async def take_notices(
        self, now: float, *, hide_for: float, limit: int
    ) -> list[HumanRequest]:
        """Open requests not yet `noticed`, which nobody gets again for `hide_for`."""

    async def noticed(self, request_id: str) -> None: ...

    # Between processes.

    async def post(self, bulletin: Bulletin, now: float) -> None: ...

    async def bulletins(
        self, topic: str, now: float, after: int = -1
    ) -> Sequence[Bulletin]:
        """Those that still stand and have a greater number than `after`, in order."""

    # Housekeeping.

    async def ready(self) -> None:
        """Raise `StoreError` unless the store can be used."""

    async def export(self, run_id: str, path: str | os.PathLike[str]) -> None:
        """Write a run to a JSON file, for `replay`."""

    async def prune(self, *, before: float | datetime) -> int:
        """Delete the runs that ended before this time, and say how many."""

    async def erase(
        self, *, labels: Mapping[str, str] | None = None, session: str | None = None
    ) -> Erased:
        """Delete the runs and sessions with all these labels, whatever their state."""

    async def aclose(self) -> None: ...
