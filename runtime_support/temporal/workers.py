"""Makes a Temporal worker that serves a `Runtime`'s runs."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from typing import Any
from weakref import WeakSet

from temporalio.bridge.proto.workflow_activation import (
    RemoveFromCache,
    WorkflowActivation,
    WorkflowActivationJob,
)
from temporalio.worker import (
    UnsandboxedWorkflowRunner,
    Worker,
    WorkflowInstance,
    WorkflowInstanceDetails,
)

from .. import sources
from ..errors import SetupError
from ..hosting.runtime import Runtime
from .activities import Activities
from .flow import HOST, Host, RunWorkflow
from .store import TemporalStore
from .tracing import Relay


class _Runner(UnsandboxedWorkflowRunner):
    """Lends the host to each workflow, and keeps track of those in memory."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._cached: WeakSet[WorkflowInstance] = WeakSet()

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        lent = {**det.extern_functions, HOST: lambda: self._host}
        instance = super().create_instance(replace(det, extern_functions=lent))
        self._cached.add(instance)
        return instance

    def evict_all(self) -> None:
        """The SDK leaves these to the garbage collector when a worker stops. That would
        run their `finally` blocks in any thread, even inside another workflow."""
        eviction = WorkflowActivation(
            jobs=[WorkflowActivationJob(remove_from_cache=RemoveFromCache())]
        )
        # A workflow is its thread's event loop while it runs, so not this thread's.
        with ThreadPoolExecutor(1) as thread:
            for instance in list(self._cached):
                thread.submit(instance.activate, eviction)


class _Worker(Worker):
    runner: _Runner

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self.runner.evict_all()


async def worker(rt: Runtime, **options: Any) -> Worker:
    """A worker for every entry of this package, to use in `async with` or to `run()`.

    `options` go to `temporalio.worker.Worker`.
    """
    setup = rt.setup
    if not isinstance(store := rt.store, TemporalStore):
        raise SetupError("a worker needs Runtime(store=TemporalStore(...))")
    # Now, because a workflow task that takes over two seconds counts as stuck.
    for module in sources.modules():
        import_module(module)
    handlers = setup.config.handlers.values()
    idempotent = frozenset(each.tool.qualified for each in handlers if each.idempotent)
    runner = _Runner(Host(setup, idempotent, store.lost_after, Relay(setup)))
    activities = Activities(setup)
    defaults: dict[str, Any] = {
        "graceful_shutdown_timeout": timedelta(seconds=30),
        "sticky_queue_schedule_to_start_timeout": timedelta(
            seconds=min(store.lost_after, 5)
        ),
        # The SDK would otherwise hold heartbeats back for most of their timeout.
        "max_heartbeat_throttle_interval": timedelta(seconds=store.lost_after / 4),
    }
    made = _Worker(
        await store.client(),
        task_queue=store.task_queue,
        workflows=[RunWorkflow],
        activities=[activities.prepare, activities.perform],
        unsandboxed_workflow_runner=runner,
        **(defaults | options),
    )
    made.runner = runner
    return made
