"""Reaches the server, and says in our terms what goes wrong with it."""

import asyncio
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import (
    DeleteWorkflowExecutionRequest,
    GetWorkflowExecutionHistoryRequest,
)
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.converter import WorkflowSerializationContext
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from ..errors import SetupError, StoreError, TbError

T = TypeVar("T")

AT_ONCE = 16
_SECONDS_WITHOUT_KEYWORDS = 30
_OUTAGE_SECONDS = 60
_NEVER = timedelta(days=36_500)


class Gone(StoreError):
    """The workflow has closed, or is not there at all."""


class Away(StoreError):
    """The server cannot be reached just now, or is too busy."""


class Refused(StoreError):
    """The server does not take a call's arguments."""


class Execution(NamedTuple):
    """One of the histories of a workflow. With no `run_id`, its latest."""

    workflow_id: str
    run_id: str = ""

    def message(self) -> WorkflowExecution:
        return WorkflowExecution(workflow_id=self.workflow_id, run_id=self.run_id)


class Page(NamedTuple):
    events: list[tuple[HistoryEvent, RawValue | None]]  # each with its payload
    next: bytes  # empty at the end


class Connection:
    """A client serves any thread and event loop, and needs no closing."""

    def __init__(
        self, target: str | Client, options: Mapping[str, Any], task_queue: str
    ) -> None:
        self._target = target
        self._options = options
        self.task_queue = task_queue
        if isinstance(target, str):
            address, namespace = target, options["namespace"]
        else:
            address = target.service_client.config.target_host
            namespace = target.namespace
        self.name = f"temporal://{address}/{namespace}/{task_queue}"
        self._no_keywords_until = 0.0

    @property
    def hides_payloads(self) -> bool:
        """Whether it has a payload codec, or might."""
        target = self._target
        return isinstance(target, str) or bool(target.data_converter.payload_codec)

    async def client(self) -> Client:
        if isinstance(target := self._target, str):
            try:
                target = self._target = await Client.connect(target, **self._options)
            except (RuntimeError, ValueError) as error:
                raise StoreError(f"cannot connect to {self.name}: {error}") from error
        return target

    @asynccontextmanager
    async def talking(self) -> AsyncIterator[Client]:
        try:
            yield await self.client()
        except RPCError as error:
            raise _kind_of(error)(f"{self.name}: {error.message}") from error

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """For what is safe to repeat, and would leave a call in doubt if it failed."""
        give_up = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return await call()
            except Away:
                if time.monotonic() > give_up:
                    raise
            await asyncio.sleep(1)

    async def with_keywords_if_known(self, call: Callable[[bool], Awaitable[T]]) -> T:
        """A namespace refuses a search attribute until someone has added it there."""
        if time.monotonic() < self._no_keywords_until:
            return await call(False)
        with suppress(Refused):
            return await call(True)
        result = await call(False)
        self._no_keywords_until = time.monotonic() + _SECONDS_WITHOUT_KEYWORDS
        return result

    def expect_keywords(self) -> None:
        self._no_keywords_until = 0.0

    async def describe(
        self, workflow_id: str, run_id: str = ""
    ) -> WorkflowExecutionDescription | None:
        with suppress(Gone):
            async with self.talking() as client:
                handle = client.get_workflow_handle(workflow_id, run_id=run_id or None)
                return await handle.describe()
        return None

    async def page(self, execution: Execution, token: bytes, *, wait: bool) -> Page:
        """The next events. With `wait`, it takes a while to say that there are none."""
        async with self.talking() as client:
            request = GetWorkflowExecutionHistoryRequest(
                namespace=client.namespace,
                execution=execution.message(),
                next_page_token=token,
                wait_new_event=wait,
            )
            service = client.workflow_service
            page = await service.get_workflow_execution_history(request, retry=True)
        converter = client.data_converter.with_context(
            WorkflowSerializationContext(client.namespace, execution.workflow_id)
        )
        events = []
        for event in _lasting(list(page.history.events)):
            payloads = _payloads(event)[:1]
            values = await converter.decode(payloads, [RawValue]) if payloads else []
            events.append((event, values[0] if values else None))
        return Page(events, page.next_page_token)

    async def start(
        self, kind: str, workflow_id: str, value: RawValue, **options: Any
    ) -> Execution | None:
        """None if the server has that workflow already."""
        defaults: dict[str, Any] = {
            "task_queue": self.task_queue,
            "id_reuse_policy": WorkflowIDReusePolicy.REJECT_DUPLICATE,
        }
        async with self.talking() as client:
            try:
                handle = await client.start_workflow(
                    kind, value, id=workflow_id, **defaults | options
                )
            except WorkflowAlreadyStartedError:
                return None
        return Execution(workflow_id, handle.result_run_id or "")

    async def keep(
        self, kind: str, workflow_id: str, value: RawValue, **options: Any
    ) -> bool:
        """Store a value as the input of a workflow that no worker will be given."""
        options["start_delay"] = _NEVER
        return bool(await self.start(kind, workflow_id, value, **options))

    async def kept(self, workflow_id: str) -> RawValue | None:
        with suppress(Gone):
            page = await self.page(Execution(workflow_id), b"", wait=False)
            return page.events[0][1]
        return None

    async def signal(self, execution: Execution, name: str, value: RawValue) -> None:
        async with self.talking() as client:
            workflow_id, run_id = execution
            handle = client.get_workflow_handle(workflow_id, run_id=run_id)
            await handle.signal(name, value)

    async def terminate(self, execution: Execution, reason: str) -> None:
        with suppress(Gone):
            async with self.talking() as client:
                workflow_id, run_id = execution
                handle = client.get_workflow_handle(workflow_id, run_id=run_id or None)
                await handle.terminate(reason=reason)

    async def delete(self, execution: Execution) -> None:
        with suppress(Gone):
            async with self.talking() as client:
                request = DeleteWorkflowExecutionRequest(
                    namespace=client.namespace, workflow_execution=execution.message()
                )
                service = client.workflow_service
                await service.delete_workflow_execution(request, retry=True)


async def several_at_once(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Their results in order, with no more under way than a server takes kindly."""
    results: list[T] = []
    waiting = iter(calls)
    while batch := list(islice(waiting, AT_ONCE)):
        results += await asyncio.gather(*batch)
    return results


@contextmanager
def decoding(workflow_id: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise StoreError(
            f"cannot read the workflow {workflow_id}: if it is this package's, it was "
            f"written with another payload codec ({error})"
        ) from None


def _kind_of(error: RPCError) -> type[TbError]:
    match error.status:
        case RPCStatusCode.UNAUTHENTICATED | RPCStatusCode.PERMISSION_DENIED:
            return SetupError
        case (
            RPCStatusCode.UNAVAILABLE
            | RPCStatusCode.DEADLINE_EXCEEDED
            | RPCStatusCode.RESOURCE_EXHAUSTED
            | RPCStatusCode.CANCELLED
        ):
            return Away
        case RPCStatusCode.INVALID_ARGUMENT:
            return Refused
        case RPCStatusCode.NOT_FOUND:  # which a missing namespace is too
            details = (detail.type_url for detail in error.grpc_status.details)
            return (
                StoreError if any("NamespaceNotFound" in d for d in details) else Gone
            )
    return StoreError


def _lasting(events: list[HistoryEvent]) -> list[HistoryEvent]:
    """Without a workflow task that is being tried again, whose ids others may yet get.

    A server appends those since 1.31: https://github.com/temporalio/temporal/pull/9325
    """
    for index in range(max(len(events) - 2, 0), len(events)):
        if events[index].workflow_task_scheduled_event_attributes.attempt > 1:
            return events[:index]
    return events


def _payloads(event: HistoryEvent) -> list[Payload]:
    """What we wrote into the event."""
    kind, details = parts_of(event)
    match kind:
        case "workflow_execution_started" | "workflow_execution_signaled":
            return list(details.input.payloads)
        # Only format 1 is read from the rest.
        case "activity_task_scheduled":
            return list(details.input.payloads)
        case "activity_task_completed" | "workflow_execution_completed":
            return list(details.result.payloads)
        case "workflow_properties_modified" if "entry" in details.upserted_memo.fields:
            return [details.upserted_memo.fields["entry"]]
    return []


def parts_of(event: HistoryEvent) -> tuple[str, Any]:
    """Its kind and its attributes."""
    name = event.WhichOneof("attributes") or ""
    return name.removesuffix("_event_attributes"), getattr(event, name, None)
