"""Temporal as one of the behaviour suite's back ends."""

import asyncio
import time
from datetime import timedelta

from tests.durable.back_ends import BackEnd
from tests.temporal import server


class Temporal(BackEnd):
    """Each runtime adds a worker."""

    features = ("temporal",)

    def __init__(self, request, desk):
        super().__init__(request, desk)
        self.address, self.queue = server.address(), server.new_queue()
        self.began = time.time()
        self.store_options = {}
        self.worker_options = {}
        self.workers = {}
        self.stack.push_async_callback(self.stop_workers)

    def store(self, **options):
        temporal = self.desk.module("runtime.temporal")
        limits = temporal.ServerLimits(**server.LIMITS)
        own = {"task_queue": self.queue, "id_space": self.queue, "limits": limits}
        return temporal.TemporalStore(
            self.address, **own | self.store_options | options
        )

    async def runtime(self, **options):
        rt = self.desk.runtime.Runtime(**{"store": self.store()} | options)
        await self.add_worker(rt)
        return rt

    async def add_worker(self, rt, **options):
        worker = await self.desk.module("runtime.temporal").worker(
            rt, graceful_shutdown_timeout=timedelta(), **self.worker_options | options
        )
        self.workers[worker] = asyncio.create_task(worker.run())

    async def stop_workers(self):
        workers, self.workers = self.workers, {}
        await asyncio.gather(*(w.shutdown() for w in workers), *workers.values())


class ReplayingTemporal(Temporal):
    """Its workers replay the whole history for every task."""

    def __init__(self, request, desk):
        super().__init__(request, desk)
        self.worker_options = {"max_cached_workflows": 0}
