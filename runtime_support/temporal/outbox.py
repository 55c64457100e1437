"""All that a workflow adds to its history, kept within the server's limits."""

from __future__ import annotations

import asyncio
from datetime import timedelta
from itertools import islice

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError

from ..durable.records import Commit, Status
from ..errors import TbError
from ..events import Event
from ..running.budget import Budget
from ..running.lanes import was_cancelled
from . import wire
from .ledger import Ledger
from .wire import Entry, Job, LimitReached, Reply, ServerLimits, pack, size, unpack

# The server refuses more than 2,000 pending activities.
_MOST_IN_FLIGHT = 1000
# An activity's three events, and those of the workflow task that follows it.
_EVENTS_AN_ACTIVITY = 6
_EVENTS_TO_END = 50
_LANES_AN_ENTRY = 5000
# A handler's own timeout is the one that counts. Temporal just requires one.
_NO_TIMEOUT = timedelta(days=365)


class Outbox:
    def __init__(self, ledger: Ledger, limits: ServerLimits, lost_after: float) -> None:
        self.ledger = ledger
        self.limits = limits
        self.events: list[Event] = []  # for queries only: they stay out of the history
        self._lost_after = timedelta(seconds=lost_after)
        self.slots = asyncio.Semaphore(_MOST_IN_FLIGHT)
        self._in_flight = 0
        # What the present workflow task has sent, which its history does not show yet.
        self._task = self._task_bytes = self._task_events = 0

    def write(self, entry: Entry) -> None:
        """An update of the memo is the one event that a workflow can add at once."""
        self.ledger.apply(entry)
        self._count(packed := pack(entry))
        status = {wire.STATUS: entry.status} if entry.status else {}
        workflow.upsert_memo({wire.ENTRY: packed, **status})

    def report(
        self, status: Status, budget: Budget | None, error: TbError | None = None
    ) -> None:
        """Write the run's status, and what it has spent since the last report."""
        commit = Commit(error=wire.stored(error) if error else None)
        if budget:
            commit.usage = budget.usage()
            spent = ((lane, list(units)) for lane, units in budget.changed.items())
            commit.credits = dict(islice(spent, _LANES_AN_ENTRY))
            while more := dict(islice(spent, _LANES_AN_ENTRY)):
                self.write(Entry(commit=Commit(credits=more)))
            budget.changed.clear()
        self.write(Entry(status=status, commit=commit))

    def check(self, what: str, value: RawValue) -> None:
        """Raise unless the history can take this, and the run's end after it."""
        if problem := self.limits.too_large(what, value):
            raise LimitReached(problem)
        self._notice_new_task()
        info, limits = workflow.info(), self.limits
        events = info.get_current_history_length() + self._task_events
        to_come = _EVENTS_AN_ACTIVITY * (self._in_flight + 1) + _EVENTS_TO_END
        held = info.get_current_history_size() + self._task_bytes
        if events + to_come > limits.history_events:
            limit = f"{limits.history_events:,} events"
        elif held + size(value) + 2 * limits.payload_bytes > limits.history_bytes:
            limit = f"{limits.history_bytes:,} bytes"
        else:
            return
        raise LimitReached(
            f"the run's history is near Temporal's limit of {limit}, so it ends before "
            f"{what}: split the work over several runs"
        )

    async def pace(self, value: RawValue) -> None:
        """One task's commands travel in one message, which has a limit of its own."""
        self._notice_new_task()
        while self._task_bytes and self._task_bytes + size(value) > self.limits.largest:
            await workflow.sleep(0.001)
            self._notice_new_task()

    async def perform(self, job: Job, packed: RawValue, attempts: int) -> Reply:
        ledger, position = self.ledger, job.position
        ledger.began(position, job.asked)
        self._count(packed)
        activity = workflow.start_activity(
            wire.PERFORM,
            packed,
            result_type=RawValue,
            activity_id=position,
            summary=f"{job.asked.kind} {job.asked.name}",
            start_to_close_timeout=_NO_TIMEOUT,
            heartbeat_timeout=self._lost_after,
            retry_policy=RetryPolicy(maximum_attempts=attempts),
        )
        self._in_flight += 1
        try:
            reply = unpack(await activity, Reply)
        except ActivityError as error:
            # Temporal turns our own cancellation, by `max_run_ms`, into this error.
            if was_cancelled():
                raise asyncio.CancelledError from None
            reply = ledger.lost(position, str(error.cause))
        finally:
            self._in_flight -= 1
        ledger.ended(position, reply)
        return reply

    def _count(self, value: RawValue) -> None:
        self._notice_new_task()
        self._task_bytes += size(value)
        self._task_events += 1

    def _notice_new_task(self) -> None:
        if (task := workflow.info().get_current_history_length()) != self._task:
            self._task, self._task_bytes, self._task_events = task, 0, 0
