"""One attempt at a claimed run: drive it, and commit how it ended."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from ...errors import (
    BudgetOutcomeUnknown,
    InvalidValue,
    Paused,
    RunCancelled,
    RunConflict,
    StoreError,
    TbError,
)
from ...running.budget import Budget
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
from .journal import Journal
from .stopping import GracefulStop
from .storage import Rest, SessionRow


class DecidedMeanwhile(Exception):
    """The run was about to pause for a request that is settled by now."""


class Attendant:
    """Who drives an attempt. This one is a host, which is told of each failure.

    It may well start another run instead, so no worker must go on with this one.
    """

    def __init__(self) -> None:
        self.stop = GracefulStop()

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
        self._log = log
        self._journal = Journal(setup, log, inbox, attendant.stop)
        self._state = Attempt(setup, launch, self._journal, self._budget).equip()
        self._attendant = attendant
        self._chains = chains
        self._session = session
        log.budget = self._budget

    async def drive(self) -> object:
        journal = self._journal
        try:
            result = await self._state.drive()
            self._log.pending.result = self._state.launch.entry.result.encode(result)
        except asyncio.CancelledError as error:
            with suppress(StoreError, RunConflict, RunCancelled):
                await self._conclude(error)  # the caller is owed its cancellation
            raise
        except (Exception, KeyboardInterrupt) as error:
            if isinstance(error, InvalidValue) and not error.source:
                error.declared_at = self._state.launch.entry.source
            if error is not self._log.fault:
                await self._conclude(journal.divergence or error)
            if journal.divergence:
                raise journal.divergence from None
            raise
        await self._conclude(None)
        return result

    async def _conclude(self, error: BaseException | None) -> None:
        """Raise if the run has another outcome than this."""
        log, rest = self._log, self._rest_after(error)
        awaited = [r.id for r in error.requests] if isinstance(error, Paused) else ()
        if rest.status in ENDED or log.cancelled:
            self._close_session()
        if await log.rest(rest, awaited) == "decided":
            raise DecidedMeanwhile
        if log.cancelled:
            raise recovery.cancellation(log.run.id) from None

    def _rest_after(self, error: BaseException | None) -> Rest:
        log, journal, totals = self._log, self._journal, Totals.of(self._budget.usage())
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
            for position, call in list(journal.unknown_calls.items()):
                journal.leave_unknown(position, call, error)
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
        log, state = self._log, self._state
        if row := self._session:
            if log.session:  # it opens and closes in one commit
                row = replace(row, version=row.version - 1)
            messages, facts = state.messages(state.launch.entry), self._journal.facts
            log.session = sessions.closed(
                row, self._chains, log.run, log.chained, messages, facts
            )
