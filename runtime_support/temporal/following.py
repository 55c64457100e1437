"""A caller's wait for a run: until it ends or pauses, or nobody is working on it."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from temporalio.api.enums.v1 import PendingActivityState, PendingWorkflowTaskState
from temporalio.client import WorkflowQueryFailedError
from temporalio.common import RawValue
from temporalio.service import RPCError

from ..durable.encoding import decode
from ..errors import AuthorityError, DecisionRefused, StoreError, TbError
from ..events import AnyEvent
from ..requests import HumanRequest
from ..running.asking import ask_inline
from ..running.frames import Frame
from ..running.lanes import Lane
from ..running.live import LiveEffects
from ..running.runs import ENTRY_POSITION, Attempt
from ..running.setup import Launch, Setup
from . import wire
from .chronicle import Chronicle
from .connection import Connection, RunClosed
from .tracing import deliver
from .wire import Decision

_RUNS_REMEMBERED = 100
_TASK_WAITS = PendingWorkflowTaskState.PENDING_WORKFLOW_TASK_STATE_SCHEDULED
_ACTIVITY_RUNS = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED


class Follower:
    def __init__(self, connection: Connection, run: Chronicle) -> None:
        self.run = run
        self._connection = connection
        self._id = run.ledger.run.id
        self._traced = 0

    async def catch_up(self) -> None:
        run = await self._connection.read(self._id, self.run)
        if run is not self.run:  # it was deleted or reset, and its id is in use again
            self.run, self._traced = run, 0

    async def until_rest(self, setup: Setup) -> None:
        await self.catch_up()
        known = self.run.last_event
        while not self._rests():
            if self.run.trouble and self.run.trouble.event > known:
                raise self.run.trouble.error()
            await self._trace(setup)
            await self._next_page()
        await self._trace(setup)

    def _rests(self) -> bool:
        ledger, now = self.run.ledger, time.time()
        if self.run.closed:
            return True
        if ledger.run.status == "paused":  # unless a timer is about to wake it
            return not any(request.overdue(now) for request in ledger.open_requests)
        # When it is done, its result comes with the close.
        return ledger.run.status not in ("accepted", "running", "done")

    async def _next_page(self) -> None:
        connection, before = self._connection, self.run.last_event
        waited_before = False
        while True:
            async with connection.talking() as client:
                try:
                    async with asyncio.timeout(connection.patience / 2):
                        while self.run.last_event == before and not self.run.closed:
                            await self.run.advance(client)
                    return
                except TimeoutError:
                    waits = await self._waits_for_a_worker()
            if waits and waited_before:
                raise self._stalled()
            waited_before = waits

    async def _waits_for_a_worker(self) -> bool:
        now = (await self._connection.describe(self._id)).raw_description
        states = [activity.state for activity in now.pending_activities]
        if now.HasField("pending_workflow_task"):
            task = now.pending_workflow_task
            return task.state == _TASK_WAITS or task.attempt > 1
        return bool(states) and _ACTIVITY_RUNS not in states

    def _stalled(self) -> TbError:
        if self.run.trouble:
            return self.run.trouble.error()
        return StoreError(
            f"{self._connection.no_worker(self._id)}. It stays in the queue: start a "
            "worker, then resume the run for its outcome, or cancel it"
        )

    async def _trace(self, setup: Setup) -> None:
        """Ask a worker for the new events. They are not in the history."""
        if not setup.options.sinks or not self.run.ledger.prepared:
            return
        handle = await self._connection.handle(self.run)
        try:
            while True:
                page = await handle.query(
                    wire.EVENTS,
                    self._traced,
                    result_type=RawValue,
                    rpc_timeout=timedelta(seconds=self._connection.patience),
                )
                if not (events := decode(page.payload.data, list[AnyEvent])):
                    return
                self._traced += len(events)
                for event in events:
                    deliver(setup, setup.options.sinks, event)
        except (RPCError, WorkflowQueryFailedError) as error:
            # Tracing must not change how a run ends.
            logging.getLogger(__name__).warning("no trace of %s: %s", self._id, error)

    async def ask_until_unpaused(self, setup: Setup, launch: Launch) -> None:
        """Put the open requests to the caller's `human`, each as soon as it is seen."""
        quiet = setup.untraced()
        state = Attempt(quiet, launch, LiveEffects(setup.config.clock))
        frame = Frame(state, Lane(state.budget), None, ENTRY_POSITION, launch.entry, {})
        asking: dict[str, asyncio.Task[None]] = {}
        try:
            while self.run.ledger.run.status == "paused":
                wanted = {each.id: each for each in self.run.ledger.open_requests}
                for withdrawn in asking.keys() - wanted.keys():
                    asking[withdrawn].cancel()
                for request in wanted.values():
                    if request.id not in asking:
                        asking[request.id] = asyncio.create_task(
                            self._ask(frame, request)
                        )
                waiting = {asking[request_id]: request_id for request_id in wanted}
                done, _ = await asyncio.wait(waiting, return_when="FIRST_COMPLETED")
                for task in done:
                    await asking.pop(waiting[task])
                await self.until_rest(setup)
        finally:
            for task in asking.values():
                task.cancel()
            await asyncio.gather(*asking.values(), return_exceptions=True)

    async def _ask(self, frame: Frame, request: HumanRequest) -> None:
        try:
            decision = Decision(request.position, await ask_inline(frame, request))
        except AuthorityError as error:
            decision = Decision(request.position, error=wire.stored(error))
        if decision.settlement and decision.settlement.decision == "expired":
            return  # the workflow has a timer for that
        with suppress(DecisionRefused, RunClosed):  # someone else was first
            await self._connection.update(self.run, wire.DECIDE, decision)


class Followers:
    """Keeps the recent runs that can go on, so that each history is read only once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.recent: OrderedDict[str, Follower] = OrderedDict()

    @asynccontextmanager
    async def of(self, run_id: str) -> AsyncIterator[Follower]:
        """The run up to now, which is this task's alone until it is put back."""
        if follower := self.recent.pop(run_id, None):
            await follower.catch_up()
        else:
            follower = Follower(self._connection, await self._connection.read(run_id))
        try:
            yield follower
        finally:
            if not follower.run.closed:
                self.recent[run_id] = follower
                if len(self.recent) > _RUNS_REMEMBERED:
                    self.recent.popitem(last=False)
