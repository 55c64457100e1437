"""Makes the Temporal worker that serves a store's runs."""

import asyncio
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio.client import Client
from temporalio.worker import (
    UnsandboxedWorkflowRunner,
    Worker,
    WorkflowInstance,
    WorkflowInstanceDetails,
)

from ..durable import store
from ..durable.records import Status
from ..errors import StoreError
from ..running.preflight import package_secrets
from . import index
from .attempts import Attempts
from .rounds import Rounds
from .workflow import HOST, Host, LogWorkflow


class LendingRunner(UnsandboxedWorkflowRunner):
    """Lends the host to each workflow."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        lent = {**det.extern_functions, HOST: lambda: self._host}
        return super().create_instance(replace(det, extern_functions=lent))


class SdkWorker(Worker):
    """It also makes its rounds, for as long as it runs."""

    def __init__(
        self, client: Client, attempts: Attempts, lost_after: float, **options: Any
    ) -> None:
        host = Host(lost_after, partial(package_secrets, attempts.setup.config))
        defaults: dict[str, Any] = {
            "graceful_shutdown_timeout": timedelta(seconds=30),
            "sticky_queue_schedule_to_start_timeout": timedelta(
                seconds=min(lost_after, 5)
            ),
            # The SDK would otherwise hold heartbeats back for most of their timeout.
            "max_heartbeat_throttle_interval": timedelta(seconds=lost_after / 4),
        }
        super().__init__(
            client,
            task_queue=attempts.storage.logs.server.task_queue,
            workflows=[LogWorkflow],
            activities=[attempts.attempt, attempts.archive],
            unsandboxed_workflow_runner=LendingRunner(host),
            **(defaults | options),
        )
        self.rounds = Rounds(attempts)

    async def run(self) -> None:
        rounds = asyncio.create_task(self.rounds.keep_making())
        try:
            await super().run()
        finally:
            rounds.cancel()
            await asyncio.wait([rounds])


async def connected(attempts: Attempts, lost_after: float, **options: Any) -> SdkWorker:
    server = attempts.storage.logs.server
    await attempts.runner.builds()
    await index.add_attribute(server)
    # Before it polls: it would fail an activity of format 1, as if that had been lost.
    await Rounds(attempts).convert_old_runs()
    return SdkWorker(await server.client(), attempts, lost_after, **options)


class StoreWorker(store.Worker):
    """What a server and `python -m PACKAGE worker` drive runs with."""

    def __init__(self, attempts: Attempts, lost_after: float, most_runs: int) -> None:
        self.attempts: Counter[Status] = attempts.outcomes
        self._attempts = attempts
        self._connect = partial(
            connected, attempts, lost_after, max_concurrent_activities=most_runs
        )
        self._stopped = asyncio.Event()

    @property
    def active(self) -> int:
        return len(self._attempts.active)

    async def run(self) -> None:
        try:
            async with await self._connect():
                try:
                    await self._stopped.wait()
                finally:
                    await self.stop(0)
        except RuntimeError as error:
            raise StoreError(f"the worker failed: {error}") from error

    async def stop(self, seconds: float) -> None:
        self._attempts.stopping = True
        active = dict(self._attempts.active)
        for stop in active.values():
            stop.request()
        if active:
            _, late = await asyncio.wait(active, timeout=seconds)
            for task in late:
                task.cancel()
            await asyncio.wait(active)
        self._stopped.set()
