"""The activities. An attempt drives a run until it rests, and closes it at its end."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from ..durable import deploys
from ..durable.code import build_id
from ..durable.driver.advancing import Advancer
from ..durable.driver.runner import Runner
from ..durable.records import ENDED, Commit, Status, StoredRun
from ..durable.store import OpenContext
from ..durable.stored_errors import StoredError
from ..errors import CodeChanged, SetupError, StoreError, TbError
from ..running.setup import Setup
from . import wire
from .closing import close
from .log import Log
from .pacing import CallSlots, PacedStop
from .run_log import Draft, Order, RunLog
from .shared_logs import Register, SessionLog, Shelf, TotalsLog
from .storage import TemporalStorage
from .tracing import FullTrace
from .wire import Ending, pack

_BENIGN = ApplicationErrorCategory.BENIGN  # the SDK does not log these
# How many workers are offered a run, when each finds that its code does not fit.
_OFFERS = 3
_BEATS_A_TIMEOUT = 4

_LOG_TYPES: dict[str, type[Log[Any]]] = {
    wire.RUN: RunLog,
    wire.HELD_RUN: RunLog,
    wire.SESSION: SessionLog,
    wire.SHELF: Shelf,
    wire.REGISTER: Register,
    wire.TOTALS: TotalsLog,
}

_log = logging.getLogger(__name__)


class _NotNow(Exception):
    """Temporal is to hand the attempt out again."""


class _Attempt(Advancer):
    """Adds to each of the driver's writes what a caller elsewhere needs to know."""

    def __init__(self, worker: "Attempts", log: RunLog) -> None:
        self.stop = PacedStop(worker.slots, log.limits.calls_at_once)
        self.trouble: StoredError | None = None
        self._log = log
        self._trace: FullTrace | None = None
        if log.head.payloads or log.head.pieces:
            self._trace = FullTrace(worker.setup, log.head)
        setup = self._trace.setup if self._trace else worker.setup
        super().__init__(worker.runner, setup, worker.context, worker.retry_outages_for)
        self._delays = worker.delays

    def comeback(
        self, run: StoredRun, error: BaseException, pending: Commit
    ) -> float | None:
        """A caller that is told of a failure may well start another run instead."""
        if self._log.head.awaited and not isinstance(error, asyncio.CancelledError):
            return None
        return super().comeback(run, error, pending)

    async def put_off(self, run_id: str, error: Exception) -> None:
        hidden = f"a worker raised {type(error).__name__}: see its log"  # for secrets
        self.trouble = StoredError.of(
            error if isinstance(error, TbError) else SetupError(hidden)
        )
        await super().put_off(run_id, error)

    def ride(self, draft: Draft) -> None:
        if draft.log.is_long:  # the workflow continues as new between two attempts
            self.stop.request()
        if self.trouble and draft.head.wake != 0:
            draft.set(trouble=self.trouble)
            if draft.log.head.awaited and draft.head.status != "paused":
                draft.set(wake=None)
        if draft.log.head.order:
            draft.set(order=None)
        if draft.head.driven:
            draft.set(build=build_id())
        if self._trace:
            draft.update.traced = self._trace.unstored(draft.log)


class Attempts:
    def __init__(
        self,
        storage: TemporalStorage,
        runner: Runner,
        setup: Setup,
        context: OpenContext | None,
        max_calls: int,
        retry_outages_for: float,
        retry_for: float,
    ) -> None:
        self.storage = storage
        self.runner = runner
        self.setup = setup
        self.context = context
        self.slots = CallSlots(max_calls)
        self.retry_outages_for = retry_outages_for
        self.delays: dict[str, float] = {}
        self.outcomes = Counter[Status]()
        self.active: dict[asyncio.Task[Status | None], PacedStop] = {}
        self.stopping = False
        self._retry_for = retry_for

    @activity.defn(name=wire.ATTEMPT)
    async def attempt(self) -> RawValue:
        return await self._serve(self._attempt)

    @activity.defn(name=wire.ARCHIVE)
    async def archive(self) -> RawValue:
        return await self._serve(Log.archive)

    async def _serve(self, job: Callable[[Any], Awaitable[object]]) -> RawValue:
        info, beating = activity.info(), asyncio.create_task(_keep_beating())
        try:
            kind: type[Log[Any]] = _LOG_TYPES[info.workflow_type or ""]
            if log := await self.storage.logs.read(kind, info.workflow_id or ""):
                return pack(await job(log))
        except _NotNow:
            pass
        except Exception:
            _log.exception("cannot serve the workflow %s", info.workflow_id)
        finally:
            beating.cancel()
        # A failure enters the history, where no payload codec covers its message.
        raise ApplicationError("this worker cannot take it now", category=_BENIGN)

    async def _attempt(self, log: RunLog) -> Ending | None:
        run_id = log.summary.id
        if self.stopping:
            raise _NotNow
        if log.head.wake:  # the server's clock may be ahead of this one
            await asyncio.sleep(min(log.head.wake - time.time(), 1))
        attempt = _Attempt(self, log)
        with (
            self.storage.attempting(run_id, attempt.ride, _lost_after()),
            self.storage.logs.trusting(log),
        ):
            if log.head.order or log.head.status not in ENDED:
                await self._drive(log, attempt)
            if log.head.status in ENDED and not log.head.order:
                return await close(
                    self.storage, self.runner, self.setup, log, self._retry_for
                )
        return None

    async def _drive(self, log: RunLog, attempt: _Attempt) -> None:
        run_id, order = log.summary.id, log.head.order
        if log.head.build != build_id():
            misfit = await self.misfit(run_id, bool(order and order.accept_changes))
            if misfit and activity.info().attempt < _OFFERS:
                raise _NotNow
            attempt.trouble = StoredError.of(misfit) if misfit else None
        if order and not await self._obey(run_id, order):
            return
        task = asyncio.create_task(attempt.advance(run_id, attempt.stop))
        self.active[task] = attempt.stop
        try:
            await _outlast(task, attempt.stop)
        finally:
            del self.active[task]
        if status := ("interrupted" if task.cancelled() else task.result()):
            self.outcomes[status] += 1
        elif log.head.is_due(time.time()) and log.head.status not in ENDED:
            raise _NotNow  # someone in this process has claimed it

    async def misfit(self, run_id: str, accept_changes: bool) -> CodeChanged | None:
        """Why this code may not go on with the run."""
        run = (await self.runner.loader.run(run_id, events=False)).run
        try:
            await deploys.fit(
                run,
                await self.runner.builds(),
                accept_changes=accept_changes,
                config=self.setup.config,
            )
        except CodeChanged as error:
            return error
        return None

    async def _obey(self, run_id: str, order: Order) -> bool:
        """Whether the run can now go on. If it cannot, its caller is told why."""
        try:
            await self.runner.requeue(
                self.setup, run_id, order.retry, order.accept_changes
            )
        except StoreError:
            raise
        except TbError as error:
            trouble = StoredError.of(error)
            await self.storage.writer.submit(
                run_id, lambda draft: draft.refuse_order(trouble)
            )
            return False
        return True


def _lost_after() -> float:
    timeout = activity.info().heartbeat_timeout
    assert timeout
    return timeout.total_seconds()


async def _keep_beating() -> None:
    while True:
        await asyncio.sleep(_lost_after() / _BEATS_A_TIMEOUT)
        activity.heartbeat()


async def _outlast(task: asyncio.Task[Any], stop: PacedStop) -> None:
    """Wait for the task, which a shutdown ends between its effects."""

    async def stop_at_shutdown() -> None:
        await activity.wait_for_worker_shutdown()
        stop.request()

    watching = asyncio.create_task(stop_at_shutdown())
    try:
        await asyncio.wait([task])
    finally:
        watching.cancel()
        if task.cancel():
            await asyncio.wait([task])
