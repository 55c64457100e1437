"""Lists runs from Temporal's index, whose memos say enough for a summary."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Mapping

from temporalio.client import WorkflowExecution, WorkflowExecutionStatus
from temporalio.common import RawValue

from ..durable.records import RunSummary, Status
from . import wire
from .connection import Connection
from .wire import About, unpack


async def runs(
    server: Connection, labels: Mapping[str, str], *, only_open: bool = False
) -> AsyncGenerator[RunSummary, None]:
    """Open runs first, and then those that closed last."""
    query = f"WorkflowType = '{wire.WORKFLOW}' AND TaskQueue = '{server.task_queue}'"
    if only_open:
        query += " AND ExecutionStatus = 'Running'"
    async with server.talking() as client:
        async for found in client.list_workflows(query):
            about = unpack(
                await found.memo_value(wire.ABOUT, type_hint=RawValue), About
            )
            if labels.items() <= about.labels.items():
                run_id = found.id.removeprefix(server.workflow_id(""))
                yield RunSummary(
                    id=run_id,
                    status=await _status(server, found, run_id),
                    entry=about.entry,
                    labels=about.labels,
                    trigger=None,
                    created=found.start_time.timestamp(),
                    updated=(found.close_time or found.start_time).timestamp(),
                )


async def _status(server: Connection, found: WorkflowExecution, run_id: str) -> Status:
    status: Status = await found.memo_value(wire.STATUS, "accepted")
    if found.status in _OWN_DOING:
        return status
    return (await server.read(run_id)).ledger.run.status  # the history has the reason


_OWN_DOING = (
    WorkflowExecutionStatus.RUNNING,
    WorkflowExecutionStatus.COMPLETED,
    WorkflowExecutionStatus.FAILED,
)
