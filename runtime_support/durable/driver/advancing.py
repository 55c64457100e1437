"""A worker's attempt at one run. Nobody waits for it, so failures are seen to here."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress

from ...errors import (
    CodeChanged,
    OutcomeUnknown,
    Paused,
    RunConflict,
    RunFailed,
    Stopped,
    TbError,
    Unavailable,
    UnknownRun,
)
from ...running.setup import Setup
from ...running.terminal import one_line
from ..records import Commit, RunSummary, Status, StoredRun
from ..store import OpenContext
from .attempts import Attendant
from .claims import Claim
from .runner import Runner
from .stopping import GracefulStop
from .storage import Change, Rest

_SHORTEST_DELAY, _LONGEST_DELAY = 1.0, 60.0
_MOST_DELAYS_KEPT = 100_000

_log = logging.getLogger(__name__)


def _is_outage(error: BaseException) -> bool:
    """Whether a model or a tool could not be reached, and the run can try it again."""
    if isinstance(error, OutcomeUnknown) or not isinstance(error, RunFailed):
        return False
    unavailable = isinstance(error, Unavailable) or getattr(error, "unavailable", False)
    return bool(unavailable and error.positions)


class Advancer:
    def __init__(
        self,
        runner: Runner,
        setup: Setup,
        context: OpenContext | None,
        retry_outages_for: float,
    ) -> None:
        self._runner = runner
        self._setup = setup
        self._context = context
        self._retry_outages_for = retry_outages_for
        self._now = setup.config.clock.now
        self._delays: dict[str, float] = {}  # of the runs that could not be driven

    async def advance(self, run_id: str, stop: GracefulStop) -> Status | None:
        """How the run was left, or None if it was another's or not due.

        It raises `StoreError` only if it could not even put the run off.
        """
        if not (claim := await self._runner.try_to_claim(run_id)):
            return None
        async with claim:
            try:
                run = await self._runner.loader.row(run_id)
                if not (run.is_due(self._now()) or run.status == "held"):
                    return None
                await self._drive(claim, run, stop)
            except UnknownRun:  # erased just now
                return None
            except Exception as error:
                if not (claim.log and claim.log.rested):
                    await self.put_off(run_id, error)
                    return "interrupted"
                _log.exception("the context of run %s failed to close", run_id)
        assert claim.log
        if (status := claim.log.run.status) != "interrupted":
            self._delays.pop(run_id, None)
        return status

    async def _drive(self, claim: Claim, run: RunSummary, stop: GracefulStop) -> None:
        setup = self._setup
        async with AsyncExitStack() as stack:
            if self._context:
                opened = self._context(run.summary())
                context = await stack.enter_async_context(opened)
                setup = setup.with_options(context=context)
            try:
                with stop.around_attempt(), suppress(Paused, Stopped):
                    attendant = _Unattended(self, stop)
                    await self._runner.go_on(setup, claim, attendant)
            except (RunFailed, OutcomeUnknown) as error:
                # The message may quote a customer's data, so it stays in the store.
                kind, place = type(error).__name__, error.source or run.entry
                again = claim.log and claim.log.run.status == "interrupted"
                how = "will be tried again after" if again else "ended with"
                _log.warning("run %s %s %s at %s", run.id, how, kind, place)
            except CodeChanged as error:
                if run.status != "held":
                    place = error.source or run.entry
                    _log.warning(
                        "run %s is held: its code differs at %s", run.id, place
                    )
            except RunConflict as error:
                _log.warning("%s", error.message)
            except Exception:
                if not (claim.log and claim.log.rested):  # or `comeback` has seen to it
                    raise

    def comeback(
        self, run: StoredRun, error: BaseException, pending: Commit
    ) -> float | None:
        if isinstance(error, asyncio.CancelledError):  # a shutdown
            return 0
        if not isinstance(error, RunFailed | Stopped | OutcomeUnknown):
            return self._later(run.id, error)
        if not _is_outage(error):
            return None
        now = since = self._now()
        earlier = run.error.positions if run.error else ()
        if run.outage_since is not None and set(earlier) & set(error.positions):
            since = run.outage_since
        if now - since >= self._retry_outages_for:
            return None
        pending.outage_since = since
        return now + min(max((now - since) / 2, _SHORTEST_DELAY), _LONGEST_DELAY)

    def _later(self, run_id: str, error: BaseException) -> float:
        """When to try again a run that this process is not set up for."""
        earlier = self._delays.pop(run_id, _SHORTEST_DELAY / 2)
        delay = self._delays[run_id] = min(earlier * 2, _LONGEST_DELAY)
        if len(self._delays) > _MOST_DELAYS_KEPT:  # other processes saw to those
            del self._delays[next(iter(self._delays))]
        _log.error(
            "run %s cannot go on, and is tried again in %g s: %s",
            run_id,
            delay,
            one_line(str(error)),
            exc_info=None if isinstance(error, TbError) else error,
        )
        return self._now() + delay

    async def put_off(self, run_id: str, error: Exception) -> None:
        wake, now = self._later(run_id, error), self._now()
        status = (await self._runner.loader.row(run_id)).status
        if status in ("running", "held"):
            status = "interrupted"
        if status in ("accepted", "paused", "interrupted"):
            rest = Rest(status, wake)
            change = Change(run_id=run_id, now=now, commits=None, rest=rest)
            await self._runner.storage.write(change)


class _Unattended(Attendant):
    def __init__(self, advancer: Advancer, stop: GracefulStop) -> None:
        self.stop = stop
        self._advancer = advancer

    def comeback(
        self, run: StoredRun, error: BaseException, pending: Commit
    ) -> float | None:
        return self._advancer.comeback(run, error, pending)
