"""The time, as deadlines, backoff and `max_run_ms` see it."""

import asyncio
import time
from collections.abc import Callable


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    monotonic: Callable[[], float] = staticmethod(time.monotonic)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


SYSTEM_CLOCK = Clock()
