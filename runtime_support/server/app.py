"""`Server`: the ASGI app, and the life of the work behind it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from contextvars import Context
from functools import cached_property, partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..cli.entries import entries
from ..declared.triggers import Schedule, Trigger
from ..durable.contexts import ContextSource, context_opener
from ..durable.store import MAX_CONCURRENCY, Store, Worker
from ..errors import SetupError
from ..hosting.runtime import Runtime
from .bindings import Binding
from .intake import Intake, TriggerEndpoint
from .operations import Operations
from .principals import Authenticate, Authenticator, Principal
from .routing import RouteTable
from .schedules import keep_schedule
from .streams import EventStreams
from .webhooks import Webhook, by_trigger
from .wire import reply

MAX_BODY_BYTES = 1 << 20
SHUTDOWN_SECONDS = 25.0

_log = logging.getLogger(__package__)


class Server(Starlette):
    """Serves triggers, and drives every run in the runtime's store that can go on.

    `authenticate` takes a request and gives a `Principal`, or None for a stranger.
    `context` takes a `RunSummary` and gives that run's `context`, on every attempt.
    `triggers` are all of the package's by default. `prefix` moves the other routes.
    """

    def __init__(
        self,
        rt: Runtime,
        *,
        authenticate: Authenticate | None = None,
        webhooks: Iterable[Webhook] = (),
        context: ContextSource | None = None,
        triggers: Iterable[Trigger] | None = None,
        prefix: str = "",
        max_body_bytes: int = MAX_BODY_BYTES,
        max_concurrency: int = MAX_CONCURRENCY,
        shutdown_seconds: float = SHUTDOWN_SECONDS,
    ) -> None:
        store = _store_of(rt)
        _check_options(prefix, max_body_bytes, max_concurrency, shutdown_seconds)
        served = _triggers(triggers)
        self._webhooks = by_trigger(webhooks, served)
        self._bindings = [Binding(t, signed=t.name in self._webhooks) for t in served]
        self._new_worker = partial(
            store.worker,
            rt.setup,
            context=None if context is None else context_opener(context),
            max_concurrency=max_concurrency,
        )
        self._worker: Worker | None = None
        self._intake = Intake(rt, store)
        self._check_set_up(authenticates=authenticate is not None)

        self._store = store
        self._prefix = prefix
        self._streams = EventStreams(store)
        self._tasks: list[asyncio.Task[None]] = []
        self._stopping: asyncio.Task[None] | None = None
        self.shutdown_seconds = shutdown_seconds
        operations = Operations(rt, store, self._streams)
        self._operations = operations.operations()

        authenticator = Authenticator(authenticate)
        table = RouteTable(authenticator, prefix, max_body_bytes)
        for operation in self._operations:
            table.add_operation(operation)
        table.add("GET", "/openapi.json", None, self._describe)
        for binding in self._routed():
            credential = self._webhooks.get(binding.trigger.name, authenticator)
            endpoint = TriggerEndpoint(self._intake, binding, credential)
            table.add_trigger(binding, endpoint.fire)
        super().__init__(
            routes=table.routes,
            exception_handlers={HTTPException: table.unrouted},
            lifespan=self.lifespan,
        )
        self.router.redirect_slashes = False

    def mount_in(self, app: Starlette, path: str) -> None:
        """Mount this in a FastAPI or Starlette app, and start and stop with it."""
        outer = app.router.lifespan_context

        @asynccontextmanager
        async def both(app: Starlette) -> AsyncIterator[Any]:
            # Inside the app's own, so that what handlers use outlasts them.
            async with outer(app) as state, self.lifespan():
                yield state

        app.router.lifespan_context = both
        app.mount(path, self)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Drive runs and keep schedules until the block ends."""
        await self._store.ready()  # a store that cannot be opened stops the start
        self._start()
        try:
            yield
        finally:
            await self.stop()

    def stop(self) -> asyncio.Task[None]:
        """Start nothing more, and let the tool calls under way finish. Await it."""
        self._streams.closing = True
        self._stopping = self._stopping or asyncio.create_task(self._wind_down())
        return self._stopping

    def openapi(self) -> dict[str, Any]:
        from .openapi import describe

        return describe(self._routed(), self._webhooks, self._operations, self._prefix)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not (self._stopping or self._is_working()):
            _log.warning(
                "the server got no lifespan, so it starts only now and cannot shut "
                "down gracefully: mount it with server.mount_in(app, path), or pass "
                "the app lifespan=server.lifespan"
            )
            self._start()
        await super().__call__(scope, receive, send)

    def _is_working(self) -> bool:
        return not all(task.done() for task in self._tasks)

    def _start(self) -> None:
        if self._is_working():
            return
        self._streams.closing, self._stopping = False, None
        self._worker = self._new_worker()
        jobs = [self._worker.run()]
        for binding in self._bindings:
            if isinstance(on := binding.trigger.on, Schedule):
                jobs.append(keep_schedule(self._intake, binding, on))
        # Empty contexts, or every run would inherit the first request's variables.
        self._tasks = [asyncio.create_task(job, context=Context()) for job in jobs]
        for task in self._tasks:
            task.add_done_callback(_report_crash)

    async def _wind_down(self) -> None:
        for schedule in self._tasks[1:]:
            schedule.cancel()
        if self._worker:
            await self._worker.stop(self.shutdown_seconds)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _routed(self) -> list[Binding]:
        return [b for b in self._bindings if not isinstance(b.trigger.on, Schedule)]

    def _check_set_up(self, authenticates: bool) -> None:
        if not (authenticates or self._webhooks):
            raise SetupError(
                "the server does not start without authentication: pass "
                "authenticate=Tokens({token: Principal(...)}) or webhooks=[...]"
            )
        problems = [p for b in self._bindings for p in self._intake.problems(b)]
        problems += [
            f"nobody could fire trigger {binding.trigger.name}: give it a webhook, add "
            "a principal, or leave it out of the triggers to serve"
            for binding in self._routed()
            if not (authenticates or binding.trigger.name in self._webhooks)
        ]
        if problems:
            raise SetupError(*dict.fromkeys(problems))

    @cached_property
    def _description(self) -> dict[str, Any]:
        return self.openapi()

    async def _describe(self, request: Request, principal: Principal) -> Response:
        mounted_at = request.scope.get("root_path") or "/"
        return reply({**self._description, "servers": [{"url": mounted_at}]})


def _report_crash(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        _log.critical("the server's own work has failed", exc_info=task.exception())


def _store_of(rt: Runtime) -> Store:
    if not (isinstance(rt, Runtime) and rt.store):
        raise SetupError(
            "the server stores each event before it replies: give it a Runtime with a "
            "store, such as SqliteStore(path)"
        )
    return rt.store


def _check_options(prefix: str, body: int, concurrency: int, seconds: float) -> None:
    if prefix and not (prefix[0] == "/" != prefix[-1] and "{" not in prefix):
        raise SetupError(f'prefix is a path such as "/api", not {prefix!r}')
    for name, value in (("max_body_bytes", body), ("max_concurrency", concurrency)):
        if not (type(value) is int and value > 0):
            raise SetupError(f"{name} must be a positive number, not {value!r}")
    if not seconds >= 0:
        raise SetupError(f"shutdown_seconds cannot be {seconds!r}")


def _triggers(chosen: Iterable[object] | None) -> Sequence[Trigger]:
    found = (e.load() for e in entries(["trigger"])) if chosen is None else chosen
    triggers = {}
    for trigger in found:
        if not isinstance(trigger, Trigger):
            raise SetupError(f"triggers: {trigger!r} is no trigger of this package")
        triggers[trigger.name] = trigger
    return list(triggers.values())
