"""Reads a run of format 1, whose workflow ran the code, with an activity per effect.

Reading leaves it as it is. Before it is written, `convert` ends that workflow and
starts one of today's, with the same id and all that the history held.
"""

from typing import Any

import msgspec
from msgspec.structs import replace
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import WorkflowExecutionDescription
from temporalio.common import WorkflowIDReusePolicy

from ..durable import asked as asked_of
from ..durable.driver.inbox import request_row
from ..durable.driver.storage import JournalRow
from ..durable.encoding import encode
from ..durable.launches import StoredLaunch
from ..durable.records import (
    ENDED,
    Commit,
    RunSummary,
    Status,
    StoredEffect,
    StoredRequest,
    StoredRun,
    Totals,
)
from ..durable.stored_errors import StoredError
from ..errors import CodeChanged, OutcomeUnknown, ProviderError, RunFailed
from ..requests import HumanRequest, Settlement
from . import wire
from .connection import Connection, Execution, decoding, parts_of
from .log import CANCELLED, KeptBlob, time_of
from .run_log import Draft, Head, KeptRequest, RunLog, RunUpdate
from .wire import ServerLimits, unpack

CONVERTED = "continued in format 2"
_QUEUED = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
_UNDER_WAY = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED


class _Start(msgspec.Struct):
    pin: StoredLaunch


class _Job(msgspec.Struct):
    position: str
    asked: StoredEffect


class _Reply(msgspec.Struct):
    result: Any = None
    error: StoredError | None = None


class _Decision(msgspec.Struct):
    position: str
    settlement: Settlement | None = None
    error: StoredError | None = None


class _Entry(msgspec.Struct):
    """Something that the workflow did, other than to run an activity."""

    status: Status | None = None
    commit: Commit | None = None
    prepared: dict[str, Any] | None = None  # the fields of the pin that a worker set
    opened: tuple[HumanRequest, str, str] | None = None  # and its declaration and lane
    decided: _Decision | None = None
    withdrawn: tuple[str, ...] = ()


class _Reader:
    run: StoredRun

    def __init__(self) -> None:
        self.requests: dict[str, StoredRequest] = {}  # by position
        self.opened: dict[str, float] = {}
        self.positions: dict[int, str] = {}  # of activities, by their first event
        self.ending: str | None = None  # empty if the workflow closed by itself

    def read(self, event: HistoryEvent, value: Any) -> None:
        time = time_of(event)
        kind, details = parts_of(event)
        match kind:
            case "workflow_execution_started":
                pin = unpack(value, _Start).pin
                self.run = StoredRun(
                    id=pin.id,
                    status="accepted",
                    entry=pin.entry,
                    labels=pin.labels,
                    trigger=None,
                    created=time,
                    updated=time,
                    pin=pin,
                )
            case "activity_task_scheduled":
                job = unpack(value, _Job)
                self.positions[event.event_id] = job.position
                began = replace(job.asked, ended=job.asked.kind == "show")
                self.run.records[job.position] = began
            case "activity_task_completed":
                position = self.positions[details.scheduled_event_id]
                self._ended(position, unpack(value, _Reply))
            case "activity_task_failed" | "activity_task_timed_out":
                self._lost(self.positions[details.scheduled_event_id])
            case "workflow_properties_modified" if value:
                self._entry(unpack(value, _Entry), time)
            case "workflow_execution_completed":
                self.run.result, self.ending = unpack(value, object), ""
            case "workflow_execution_failed":
                self.ending = ""
            case "workflow_execution_canceled":
                self.ending = CANCELLED
            case "workflow_execution_terminated" | "workflow_execution_timed_out":
                self.ending = getattr(details, "reason", "it timed out")

    def _ended(self, position: str, reply: _Reply) -> None:
        records, error = self.run.records, reply.error and reply.error.revive()
        if error is None or isinstance(error, RunFailed):
            records[position] = replace(
                records[position], ended=True, result=reply.result, error=reply.error
            )
        elif not isinstance(error, OutcomeUnknown):  # a set-up fault: nothing was done
            del records[position]

    def _lost(self, position: str) -> None:
        if (record := self.run.records[position]).kind == "turn":
            message = f"no reply came from the worker that had {record.name}"
            error = StoredError(ProviderError.__name__, message, None, (position,), 0.0)
            self._ended(position, _Reply(error=error))

    def _entry(self, entry: _Entry, time: float) -> None:
        run = self.run
        if entry.commit:
            why = run.error  # belongs to the status, and lasts as long
            run.apply(entry.commit)
            run.error = why
        if entry.status:
            run.status, run.updated = entry.status, time
            run.error = entry.commit.error if entry.commit else None
        if entry.prepared:
            fields = msgspec.to_builtins(run.pin) | entry.prepared
            run.pin = msgspec.convert(fields, StoredLaunch)
        if entry.opened:
            request, name, lane = entry.opened
            self.requests[request.position] = StoredRequest(request)
            self.opened.setdefault(request.position, time)
            asked = StoredEffect("human", name, asked_of.of_person(request), lane)
            run.records[request.position] = asked
        if decided := entry.decided:
            position, settlement = decided.position, decided.settlement
            self.requests[position] = StoredRequest(
                self.requests[position].request,
                "settled" if settlement else "withdrawn",
                settlement,
            )
            run.records[position] = replace(
                run.records[position],
                ended=True,
                result=settlement,
                error=decided.error,
            )
        for position in entry.withdrawn:
            self.requests[position] = replace(
                self.requests[position], state="withdrawn"
            )

    def update(self, never_begun: set[str]) -> RunUpdate:
        run = self.run
        # Budgets were written down only at a rest, so a replay charges what came since.
        records = {
            position: record
            for position, record in run.records.items()
            if position not in never_begun and (record.ended or record.kind != "turn")
        }
        credits = {record.lane: [0] * 5 for record in records.values()} | run.credits
        rest = Commit(
            records=dict(records),
            failures=dict(run.failures),
            credits=credits,
            usage=run.usage,
            result=run.result,
            error=run.error,
        )
        commits = Commit(pin=run.pin), rest
        # A caller was told of a fault in the set-up, and may have started another run.
        fault = (
            run.status == "interrupted"
            and run.error
            and not run.error.is_a(CodeChanged)
        )
        head = Head(
            status="interrupted" if run.status == "running" else run.status,
            updated=run.updated,
            wake=None if fault or run.status == "unknown" else 0,
            totals=Totals.of(run.usage),
        )
        update = RunUpdate(RunSummary(**run.summary_fields()), head)
        update.rows = [JournalRow(n, 0, "[]", encode(c)) for n, c in enumerate(commits)]
        for position, stored in self.requests.items():
            if stored.state == "open" and run.status in ENDED:
                stored = replace(stored, state="withdrawn")
            row, holding = request_row(stored)
            update.blobs += [KeptBlob(blob.digest, blob.data) for blob in holding.new]
            update.requests[row.id] = KeptRequest(row, self.opened[position])
        return update


class Format1Log(RunLog):
    """Its one update stands for the whole history."""

    whole: RunUpdate

    async def convert(self) -> bool:
        """Whether it is done. It is not while a worker of that format is in a call.

        Anyone may convert, and one that was cut short is finished by the next.
        """
        server, workflow_id = self.server, self.execution.workflow_id
        found = await server.describe(workflow_id)
        if found and found.run_id == self.execution.run_id:
            if not found.close_time and _activities(found, _UNDER_WAY):
                return False
            await server.terminate(self.execution, CONVERTED)
            found = await server.describe(workflow_id)
        if found and found.run_id == self.execution.run_id:
            last = await read(server, found, self.limits)
            if not last.closed:
                fresh = RunLog(server, workflow_id, self.limits)
                await fresh.create(
                    wire.RUN,
                    await fresh.entry(last.whole, Draft(last).standing(relist=True)),
                    task_queue=found.task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
                )
        return True


def _activities(found: WorkflowExecutionDescription, state: int) -> list[Any]:
    return [a for a in found.raw_description.pending_activities if a.state == state]


async def read(
    server: Connection, found: WorkflowExecutionDescription, limits: ServerLimits
) -> Format1Log:
    log, reader, token = Format1Log(server, found.id, limits), _Reader(), b""
    log.execution = Execution(found.id, found.run_id)
    while True:
        events, token = await server.page(log.execution, token, wait=False)
        with decoding(found.id):
            for event, value in events:
                reader.read(event, value)
        if not token:
            break
    # Only once the workflow has closed can no worker take up what is queued.
    queued = _activities(found, _QUEUED) if found.close_time else []
    log.whole = reader.update({a.activity_id for a in queued if a.attempt == 1})
    log.apply(log.whole)
    if reader.ending not in (None, CONVERTED):
        log.cut_off(reader.ending or "")
        log.closed = time_of(event)
    return log
