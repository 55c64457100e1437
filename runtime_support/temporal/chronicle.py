"""Reads a run from its history, which needs no worker and none of the run's code."""

from __future__ import annotations

from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.converter import WorkflowSerializationContext

from ..errors import CodeChanged, StoreError, TbError
from ..provider import Json, Message
from ..stored_errors import StoredError
from . import wire
from .ledger import Ledger
from .wire import Entry, Excerpt, Job, Reply, ServerLimits, unpack

_CAUSE = WorkflowTaskFailedCause


class Talk:
    """One call of an agent. Its messages only ever grow at the end."""

    def __init__(self) -> None:
        self.inputs: dict[str, Json] = {}
        self.messages: list[Message] = []
        self.memo: dict[str, object] = {}


class Trouble(NamedTuple):
    """Why the workers cannot take a run's next step, and the event that said so."""

    event: int
    kind: type[TbError]
    message: str

    def error(self, more: str = "") -> TbError:
        return self.kind(self.message + more)


class Chronicle:
    """Each `advance` reads on from the last, so no event is fetched twice."""

    ledger: Ledger
    limits: ServerLimits

    def __init__(self, workflow_id: str, execution_id: str) -> None:
        self.execution = WorkflowExecution(workflow_id=workflow_id, run_id=execution_id)
        self.last_event = 0
        self.closed = False
        self.talks: dict[str, Talk] = {}  # by position
        self.answers: dict[str, Talk] = {}  # by agent
        self.trouble: Trouble | None = None
        self.opened: dict[str, float] = {}  # when each request was, by position
        self._positions: dict[int, str] = {}  # of activities, by their first event
        self._token = b""

    async def advance(self, client: Client) -> None:
        """Read the next page, waiting a while if there is none. Safe to cancel."""
        page = await client.workflow_service.get_workflow_execution_history(
            GetWorkflowExecutionHistoryRequest(
                namespace=client.namespace,
                execution=self.execution,
                next_page_token=self._token,
                wait_new_event=True,
            ),
            retry=True,
        )
        converter = client.data_converter.with_context(
            WorkflowSerializationContext(client.namespace, self.execution.workflow_id)
        )
        events = [
            (event, await converter.decode(_payloads(event), [RawValue]))
            for event in page.history.events
        ]
        try:
            for event, values in events:
                self._read(event, *values[:1])
        except ValueError as error:
            raise StoreError(
                f"cannot read the workflow {self.execution.workflow_id}: if it is a "
                f"run of this package, its workers use another payload codec ({error})"
            ) from None
        self._token = page.next_page_token
        self.closed = not self._token

    async def reach(self, client: Client, event_id: int) -> None:
        while self.last_event < event_id and not self.closed:
            await self.advance(client)

    def hear(self, excerpt: Excerpt, asked: Any = None) -> Talk | None:
        """The talk with these messages added, unless some before them are missing."""
        talk = self.talks.setdefault(excerpt.talk, Talk())
        if excerpt.start > len(talk.messages):
            return None
        talk.messages += excerpt.messages[len(talk.messages) - excerpt.start :]
        if asked and "inputs" in asked:
            talk.inputs = asked["inputs"]
        return talk

    def _read(self, event: HistoryEvent, value: Any = None) -> None:
        self.last_event, time = event.event_id, event.event_time.ToNanoseconds() / 1e9
        name = event.WhichOneof("attributes") or ""
        details = getattr(event, name, None) if name else None
        match name.removesuffix("_event_attributes"):
            case "workflow_execution_started":
                start = wire.start_of(value)
                self.ledger, self.limits = Ledger(start.pin, time), start.limits
            case "activity_task_scheduled":
                self._began(event.event_id, unpack(value, Job))
            case "activity_task_completed":
                self._ended(details, unpack(value, Reply))
            case "activity_task_failed" | "activity_task_timed_out":
                self._ended(details, None)
            case "workflow_properties_modified" if value:
                self._entry(unpack(value, Entry), time)
            case "workflow_task_completed":
                self.trouble = None
            case "workflow_task_failed":
                self._task_failed(details, event.event_id)
            case "workflow_execution_completed":
                self.ledger.run.result = unpack(value, object)
                self.ledger.withdraw_all()
            case "workflow_execution_failed":
                self.ledger.withdraw_all()
            case "workflow_execution_canceled":
                self._cut_off(wire.CANCELLED)
            case "workflow_execution_terminated" | "workflow_execution_timed_out":
                self._cut_off(getattr(details, "reason", "it timed out"))
        self.ledger.run.updated = time

    def _began(self, event_id: int, job: Job) -> None:
        self._positions[event_id] = job.position
        self.ledger.began(job.position, job.asked)
        if job.excerpt:
            self.hear(job.excerpt, job.asked.asked)

    def _ended(self, details: Any, reply: Reply | None) -> None:
        position = self._positions.pop(details.scheduled_event_id)
        reply = reply or self.ledger.lost(position, details.failure.message)
        self.ledger.ended(position, reply)

    def _entry(self, entry: Entry, time: float) -> None:
        self.ledger.apply(entry)
        if entry.opened:
            self.opened[entry.opened[0].position] = time
        if entry.answered and (talk := self.hear(entry.answered[1])):
            self.answers[entry.answered[0]] = talk

    def _task_failed(self, details: Any, event_id: int) -> None:
        run, why = self.ledger.run, details.failure.message
        if details.cause == _CAUSE.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR:
            message = (
                f"a worker's code cannot replay run {run.id}. It goes on when a worker "
                f"has the code that it began on. Temporal says: {why}"
            )
            self.trouble = Trouble(event_id, CodeChanged, message)
        elif why and details.cause not in _PASSING:
            message = (
                f"a worker cannot go on with run {run.id}, and keeps trying: {why}"
            )
            self.trouble = Trouble(event_id, StoreError, message)

    def _cut_off(self, reason: str) -> None:
        run = self.ledger.run
        self.ledger.withdraw_all()
        if reason == wire.CANCELLED:
            run.status, run.error = "cancelled", None
        else:
            message = f"run {run.id} was terminated in Temporal: {reason}"
            run.status, run.error = "failed", StoredError("StoreError", message)


# The next task sees to these by itself.
_PASSING = (
    _CAUSE.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND,
    _CAUSE.WORKFLOW_TASK_FAILED_CAUSE_FORCE_CLOSE_COMMAND,
    _CAUSE.WORKFLOW_TASK_FAILED_CAUSE_FAILOVER_CLOSE_COMMAND,
    _CAUSE.WORKFLOW_TASK_FAILED_CAUSE_RESET_STICKY_TASK_QUEUE,
    _CAUSE.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW,
)


def _payloads(event: HistoryEvent) -> list[Payload]:
    """What we wrote into the event. The parts that it does not have read as empty."""
    memo = event.workflow_properties_modified_event_attributes.upserted_memo.fields
    return [
        *event.workflow_execution_started_event_attributes.input.payloads,
        *event.activity_task_scheduled_event_attributes.input.payloads,
        *event.activity_task_completed_event_attributes.result.payloads,
        *event.workflow_execution_completed_event_attributes.result.payloads,
        *([memo[wire.ENTRY]] if wire.ENTRY in memo else []),
    ]
