"""Tells Temporal that an activity's worker is there, and notices when it was not."""

import asyncio
import time

from temporalio import activity

_BEATS_A_TIMEOUT = 4


class Heartbeat:
    def __init__(self) -> None:
        timeout = activity.info().heartbeat_timeout
        assert timeout
        self._seconds = timeout.total_seconds() / _BEATS_A_TIMEOUT
        self._seen = self._thawed = time.time()

    async def keep_beating(self) -> None:
        while True:
            await asyncio.sleep(self._seconds)
            self.steady_since()
            activity.heartbeat()

    def steady_since(self) -> float:
        """When this process last stood still for so long that it may count as lost."""
        now = time.time()
        if now - self._seen > 2 * self._seconds:
            self._thawed = now
        self._seen = now
        return self._thawed
