"""Reaches the server, and says in our terms what goes wrong with it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowHandle,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from ..errors import SetupError, StoreError, UnknownRun
from ..running.lanes import was_cancelled
from ..stored_errors import StoredError
from .chronicle import Chronicle
from .wire import pack

_LOOK_EVERY = 1
_KEYS_REFUSED = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)


class RunClosed(Exception):
    """The workflow ended before it could take an update."""


class Connection:
    """A client serves any thread and event loop, and needs no closing."""

    def __init__(
        self,
        target: str | Client,
        options: Mapping[str, Any],
        task_queue: str,
        patience: float,
    ) -> None:
        self._target = target
        self._options = options
        self.task_queue = task_queue
        self.patience = patience
        if isinstance(target, str):
            address, namespace = target, options["namespace"]
        else:
            address, namespace = (
                target.service_client.config.target_host,
                target.namespace,
            )
        self.name = f"temporal://{address}/{namespace}/{task_queue}"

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
            kind = SetupError if error.status in _KEYS_REFUSED else StoreError
            raise kind(f"{self.name}: {error.message}") from error

    def workflow_id(self, run_id: str) -> str:
        """With the queue, so that two packages in one namespace can use the same id."""
        return f"{self.task_queue}/{run_id}"

    async def describe(self, run_id: str) -> WorkflowExecutionDescription:
        async with self.talking() as client:
            try:
                if isinstance(run_id, str) and run_id.isprintable():
                    handle = client.get_workflow_handle(self.workflow_id(run_id))
                    return await handle.describe()
            except RPCError as error:
                if not _is_missing(error):
                    raise
        raise UnknownRun(f"the store has no run {run_id!r}")

    async def read(self, run_id: str, known: Chronicle | None = None) -> Chronicle:
        """The run up to now, reading on from what is `known` of it."""
        now = await self.describe(run_id)
        if known is None or known.execution.run_id != now.run_id:
            known = Chronicle(now.id, now.run_id)
        async with self.talking() as client:
            await known.reach(client, now.history_length)
        known.closed |= now.close_time is not None
        return known

    async def handle(self, run: Chronicle) -> WorkflowHandle[Any, Any]:
        execution = run.execution
        client = await self.client()
        return client.get_workflow_handle(
            execution.workflow_id, run_id=execution.run_id
        )

    async def update(self, run: Chronicle, name: str, order: object) -> None:
        packed, run_id = pack(order), run.ledger.run.id
        # The server holds an accepted update twice, and the run writes it down again.
        if problem := run.limits.too_large(f"this `{name}`", packed, share=2):
            raise StoreError(problem)
        unsure = f"A worker may yet take this `{name}`, so look before repeating it"
        sending = asyncio.create_task(self._send(run, name, packed))
        known, watched = run.last_event, None
        try:
            async with asyncio.timeout(self.patience):
                while not (await asyncio.wait([sending], timeout=_LOOK_EVERY))[0]:
                    watched = await self.read(run_id, watched)
                    if watched.trouble and watched.trouble.event > known:
                        raise watched.trouble.error(f". {unsure}")
        except TimeoutError:
            if watched and watched.trouble:
                raise watched.trouble.error(f". {unsure}") from None
            raise StoreError(f"{self.no_worker(run_id)}. {unsure}") from None
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)
        sending.result()

    def no_worker(self, run_id: str) -> str:
        return f"no worker of {self.name} took up run {run_id} in {self.patience:g} s"

    async def _send(self, run: Chronicle, name: str, order: RawValue) -> None:
        handle, update_id = await self.handle(run), os.urandom(12).hex()
        async with self.talking():
            while True:
                try:
                    await handle.execute_update(name, order, id=update_id)
                    return
                except WorkflowUpdateFailedError as error:
                    raise self._refusal(error) from None
                except WorkflowUpdateRPCTimeoutOrCancelledError:
                    if was_cancelled():  # the SDK reports that too in this way
                        raise asyncio.CancelledError from None
                except RPCError as error:
                    if _is_missing(error):
                        raise RunClosed from None
                    # It has ten updates under way, or its last workflow task failed.
                    busy = error.status == RPCStatusCode.RESOURCE_EXHAUSTED
                    if not (busy or _has_detail(error, "WorkflowNotReady")):
                        raise
                await asyncio.sleep(_LOOK_EVERY)

    def _refusal(self, error: WorkflowUpdateFailedError) -> Exception:
        cause = error.cause
        if isinstance(cause, ApplicationError) and cause.details:
            return msgspec.convert(cause.details[0], StoredError).revive()
        return StoreError(f"{self.name}: {cause}")


def _has_detail(error: RPCError, name: str) -> bool:
    return any(name in detail.type_url for detail in error.grpc_status.details)


def _is_missing(error: RPCError) -> bool:
    """A missing namespace has the same status as a missing workflow."""
    not_found = error.status == RPCStatusCode.NOT_FOUND
    return not_found and not _has_detail(error, "NamespaceNotFound")
