"""Health, readiness and metrics."""

import asyncio
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response

from ..durable.store import Store
from ..errors import StoreError
from .background import Background
from .metrics import PROMETHEUS_TEXT, Metrics
from .operations import Operation
from .principals import Principal
from .streams import EventStreams
from .wire import PRIVATE, Refused, reply

_SECONDS_FOR_THE_STORE = 3.0


class Monitoring:
    """The two probes answer anyone, so they tell nothing but their verdict."""

    def __init__(
        self,
        store: Store,
        background: Background,
        streams: EventStreams,
        metrics: Metrics,
        now: Callable[[], float],
    ) -> None:
        self._store = store
        self._background = background
        self._streams = streams
        self._metrics = metrics
        self._now = now
        self._probe: asyncio.Task[bool] | None = None

    def operation(self) -> Operation:
        summary = "Metrics for Prometheus"
        return Operation(
            "GET", "/metrics", ["monitor"], self.read_metrics, summary, PROMETHEUS_TEXT
        )

    async def health(self, request: Request) -> Response:
        """Not the store's: to restart every replica would not bring it back."""
        if self._background.has_crashed:
            raise Refused(503, "the server's own work has failed")
        return reply({"status": "ok"})

    async def readiness(self, request: Request) -> Response:
        if self._background.stopping:
            raise Refused(503, "the server is shutting down")
        # One for all who ask at once, so that strangers cannot crowd the store.
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._store_is_ready())
        if not await asyncio.shield(self._probe):
            raise Refused(503, "the store cannot be used")
        return await self.health(request)

    async def _store_is_ready(self) -> bool:
        try:
            await asyncio.wait_for(self._store.ready(), _SECONDS_FOR_THE_STORE)
        except (StoreError, TimeoutError):
            return False
        return True

    async def read_metrics(self, request: Request, principal: Principal) -> Response:
        if principal.labels:
            raise Refused(403, "metrics count every run, so not for one with labels")
        try:
            async with asyncio.timeout(_SECONDS_FOR_THE_STORE):
                counts = await self._store.counts(self._now())
        except (StoreError, TimeoutError):
            counts = None
        text = self._metrics.text(
            counts, self._background.worker, self._streams.live.open
        )
        return Response(text, 200, PRIVATE, PROMETHEUS_TEXT)
