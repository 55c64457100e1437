"""One attempt at a claimed run: drive it, and commit how it ended."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from ...errors import (
    BudgetOutcomeUnknown,
    InvalidValue,
    Paused,
    RunBudgetSpent,
    RunCancelled,
    RunConflict,
    StoreError,
    TbError,
)
from ...running.budget import Budget
from ...running.failures import ends_for_good
from ...running.runs import Attempt
from ...running.setup import Launch, Setup
from .. import recovery
from ..code import build_id
from ..records import ENDED, Commit, StoredRun, Totals
from ..stored_errors import StoredError
from . import sessions
from .blobs import Chains
from .commits import Committer
from .inbox import Inbox
from .journal import Journal, StoppableJournal
from .parking import WORTH_PARKING, ParkingAttempt
from .stopping import GracefulStop
from .storage import Rest, RunRow, SessionRow

_MOST_PARKED = 32


class DecidedMeanwhile(Exception):
    """The run was about to pause for a request that is settled by now."""


class Attendant:
    """Who drives an attempt. This one is a host, which is told of each failure.

    It may well start another run instead, so no worker must go on with this one.
    """

    stop: GracefulStop | None = None

    def comeback(
        self, run: StoredRun, error: BaseException, pending: Commit
    ) -> float | None:
        """When a worker is to try again after a failure or an interruption."""
        return None


class StoredAttempt:
    def __init__(
        self,
        setup: Setup,
        launch: Launch,
        log: Committer,
        attendant: Attendant,
        inbox: Inbox,
        chains: Chains,
        session: SessionRow | None,
    ) -> None:
        """`session` is as it will be once the log has made its first commit."""
        run = log.run
        self._budget = Budget(launch.limits, log.clock, run.usage, run.credits)
        self._budget.replaying = bool(run.credits)
        self.log = log
        self.may_park = len(run.records) >= WORTH_PARKING
        # A worker may be the one to go on with a parked run.
        kind = StoppableJournal if attendant.stop or self.may_park else Journal
        self._journal = kind(setup, log, inbox)
        self._attend(attendant)
        parts = setup, launch, self._journal, self._budget
        if self.may_park:
            self._journal.parking = ParkingAttempt(*parts)
        self._state = (self._journal.parking or Attempt(*parts)).equip()
        self._chains = chains
        self._session = session
        log.budget = self._budget

    def _attend(self, attendant: Attendant) -> None:
        self._attendant = attendant
        if isinstance(self._journal, StoppableJournal):
            self._journal.stop = attendant.stop or GracefulStop()

    @property
    def is_parked(self) -> bool:
        return bool(self._journal.parking and self._journal.parking.is_parked)

    def unpark(self, setup: Setup, attendant: Attendant, row: RunRow) -> bool:
        """Get ready to `drive` again, unless the run or its host is another by now."""
        run, state, options = self.log.run, self._state, setup.options
        stored = row.status, row.commits, row.created
        is_same = (
            stored == ("paused", run.commits, run.created)
            and setup.config is state.config
            and options.provider is state.options.provider
            and options.stream == state.options.stream
        )
        if is_same and (parking := self._journal.parking):
            parking.unpark(setup)
            self._journal.serve(setup)
            self._attend(attendant)
            self.log.rested = False
            self._budget.replaying = True  # no run time passes until something is new
        return is_same

    def discard(self) -> None:
        if parking := self._journal.parking:
            parking.discard()

    async def drive(self) -> object:
        journal = self._journal
        try:
            result = await self._state.drive()
            self.log.pending.result = self._state.launch.entry.result.encode(result)
        except asyncio.CancelledError as error:
            self.log.hurry()
            with suppress(StoreError, RunConflict, RunCancelled):
                await self._conclude(error)  # the caller is owed its cancellation
            raise
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, InvalidValue) and not error.source:
                error.declared_at = self._state.launch.entry.source
            instead = journal.divergence or self._still_unknown(error)
            if error is not self.log.fault:
                await self._conclude(instead or error)
            if instead:
                raise instead from None
            raise
        await self._conclude(None)
        return result

    def _still_unknown(self, error: BaseException) -> TbError | None:
        """A run does not end before it has repeated each call that may have acted."""
        calls = self._journal.unsettled_calls
        if not (calls and ends_for_good(error)):
            return None
        unknown = recovery.outcome_unknown(self.log.run, calls)
        if isinstance(error, RunBudgetSpent):
            message = f"{error.message}, and {unknown.message}"
            unknown = BudgetOutcomeUnknown(message, source=error.source)
            unknown.positions = tuple(calls)
        self._journal.leave_all_unknown(unknown)
        return unknown

    async def _conclude(self, error: BaseException | None) -> None:
        """Raise if the run has another outcome than this."""
        log, rest = self.log, self._rest_after(error)
        awaited = [r.id for r in error.requests] if isinstance(error, Paused) else ()
        if rest.status in ENDED or log.cancelled:
            self._close_session()
        if await log.rest(rest, awaited) == "decided":
            raise DecidedMeanwhile
        if log.cancelled:
            raise recovery.cancellation(log.run.id) from None

    def _rest_after(self, error: BaseException | None) -> Rest:
        log, journal, totals = self.log, self._journal, Totals.of(self._budget.usage())
        status = recovery.status_after(error)
        if error is None:
            return Rest(status, None, totals)
        if isinstance(error, Paused):
            ends = (r.deadline.timestamp() for r in error.requests if r.deadline)
            return Rest(status, min(ends, default=None), totals)
        if status == "held":
            return Rest(status, None, totals, str(error), build_id())

        wake = self._attendant.comeback(log.run, error, log.pending)
        if isinstance(error, BudgetOutcomeUnknown):
            journal.leave_all_unknown(error)
        if status == "interrupted":
            log.pending.abandoned = wake is None
            calls = recovery.unsafe_calls(journal.unknown_calls, self._state.config)
            if calls:
                status, error = "unknown", recovery.outcome_unknown(log.run, calls)
        if isinstance(error, TbError):
            log.pending.error = StoredError.of(error)
        if wake is None or status == "unknown":
            return Rest(status, None, totals)
        return Rest("interrupted", wake, totals)

    def _close_session(self) -> None:
        log, state = self.log, self._state
        if row := self._session:
            if log.session:  # it opens and closes in one commit
                row = replace(row, version=row.version - 1)
            messages, facts = state.messages(state.launch.entry), self._journal.facts
            log.session = sessions.closed(
                row, self._chains, log.run, log.chained, messages, facts
            )


class ParkedAttempts:
    """The latest few, by run."""

    def __init__(self) -> None:
        self._attempts: dict[str, StoredAttempt] = {}
        self._mutex = threading.Lock()

    @contextmanager
    def keeping(self, attempt: StoredAttempt) -> Iterator[None]:
        """Around a drive. Only a pause that was stored can be gone on from."""
        try:
            yield
        except Paused:
            if attempt.is_parked:
                self._keep(attempt)
            raise
        except BaseException:
            attempt.discard()
            raise
        attempt.discard()

    def _keep(self, attempt: StoredAttempt) -> None:
        with self._mutex:
            self._attempts[attempt.log.run.id] = attempt
            if len(self._attempts) > _MOST_PARKED:
                self._attempts.pop(next(iter(self._attempts))).discard()

    def take(self, run_id: str) -> StoredAttempt | None:
        with self._mutex:
            return self._attempts.pop(run_id, None)

    def discard_all(self) -> None:
        with self._mutex:
            while self._attempts:
                self._attempts.popitem()[1].discard()
