"""`Server`: the ASGI app, and the life of the work behind it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..cli.worker import SHUTDOWN_SECONDS
from ..declared.triggers import Route, Schedule, Trigger
from ..durable.contexts import ContextSource, context_opener
from ..durable.store import MAX_CONCURRENCY, RETRY_OUTAGES_FOR
from ..hosting.runtime import Runtime
from ..tb.agents import Agent
from . import set_up
from .background import Background, Job
from .bindings import Binding
from .bodies import BodyLimits
from .console.notices import Notifier, Notify, console_address
from .console.routes import PATH as CONSOLE
from .console.routes import add_console
from .decisions import Decisions
from .endpoints import PrincipalEndpoint, WebhookEndpoint
from .intake import Intake
from .metrics import Metrics
from .monitoring import Monitoring
from .principals import Authenticate, Authenticator, Principal
from .routing import RouteTable
from .runs import RunRoutes
from .schedules import keep_schedule
from .signals import after_a_stop_signal
from .streams import EventStreams
from .webhooks import Webhook, by_trigger
from .wire import Refused, reply

MAX_BODY_BYTES = 1 << 20
MAX_UPLOAD_BYTES = 32 << 20
MAX_CHATS_PER_DAY = 1000

_log = logging.getLogger(__package__)


class Server(Starlette):
    """Serves triggers, and drives every run in the runtime's store that can go on.

    `authenticate` takes a request and gives a `Principal`, or None for a stranger.
    `context` takes a `RunSummary` and gives that run's `context`, on every attempt.
    `triggers` are all of the package's by default. `prefix` moves the other routes.
    `agents` can be chatted with, and `stream` sends their words as they write them.
    `max_chats_per_day` is how many messages each principal may send them.
    `notify` is told of each new request, with a link to it under `public_url`.
    """

    def __init__(
        self,
        rt: Runtime,
        *,
        authenticate: Authenticate | None = None,
        webhooks: Iterable[Webhook] = (),
        context: ContextSource | None = None,
        triggers: Iterable[Trigger] | None = None,
        agents: Iterable[type[Agent[object]]] = (),
        max_chats_per_day: int = MAX_CHATS_PER_DAY,
        stream: bool = False,
        console: bool = True,
        notify: Notify | None = None,
        public_url: str | None = None,
        prefix: str = "",
        max_body_bytes: int = MAX_BODY_BYTES,
        max_upload_bytes: int = MAX_UPLOAD_BYTES,
        max_concurrency: int = MAX_CONCURRENCY,
        retry_outages_for: float = RETRY_OUTAGES_FOR,
        shutdown_seconds: float = SHUTDOWN_SECONDS,
    ) -> None:
        set_up.check_prefix(prefix)
        set_up.check_sizes(
            max_body_bytes=max_body_bytes,
            max_upload_bytes=max_upload_bytes,
            max_concurrency=max_concurrency,
            max_chats_per_day=max_chats_per_day,
        )
        set_up.check_times(
            retry_outages_for=retry_outages_for, shutdown_seconds=shutdown_seconds
        )
        self.shutdown_seconds = shutdown_seconds
        self._store = store = set_up.store_of(rt)
        self._prefix = prefix
        self._intake = Intake(rt, store)
        served = set_up.triggers(triggers)
        self._webhooks = by_trigger(webhooks, served)
        self._bindings = [
            *(Binding.of(t, signed=t.name in self._webhooks) for t in served),
            *set_up.agent_bindings(agents, prefix, max_chats_per_day),
        ]
        set_up.check_bindings(
            self._bindings, self._webhooks, self._intake, authenticate is not None
        )

        self._streams = EventStreams(store, self._intake.now, stream)
        metrics = Metrics()
        watched = rt.for_run(trace=metrics).for_run(
            trace=self._streams.live, stream=stream
        )
        new_worker = partial(
            store.worker,
            watched.setup.with_options(watcher=None),
            context=None if context is None else context_opener(context),
            max_concurrency=max_concurrency,
            retry_outages_for=retry_outages_for,
        )
        self._has_console = console = console and authenticate is not None
        jobs = list(self._schedules())
        if notify is not None:
            address = console_address(public_url, prefix) if console else None
            jobs.append(Notifier(store, self._intake.now, notify, address).run)
        self._background = Background(new_worker, jobs)

        limits = BodyLimits(max_body_bytes, max_upload_bytes)
        authenticator = Authenticator(authenticate)
        table = self._route(rt, authenticator, limits, metrics)
        if console:
            add_console(table, authenticator, rt.setup, store)
        super().__init__(
            routes=table.routes,
            exception_handlers={HTTPException: table.unrouted},
            lifespan=self.lifespan,
        )
        self.router.redirect_slashes = False

    def _route(
        self,
        rt: Runtime,
        authenticator: Authenticator,
        limits: BodyLimits,
        metrics: Metrics,
    ) -> RouteTable:
        store, intake = self._store, self._intake
        table = RouteTable(authenticator, self._prefix, limits, metrics)
        runs = RunRoutes(rt.setup, store, self._streams)
        decisions = Decisions(rt.setup, store)
        essential = [*runs.operations(), *decisions.operations()]
        for operation in essential:
            table.add_operation(operation)
        table.add("GET", "/openapi.json", (), self.read_openapi)
        for binding in self._routed():
            if webhook := self._webhooks.get(binding.name):
                fire = WebhookEndpoint(intake, binding, webhook).fire
            else:
                fire = PrincipalEndpoint(intake, binding, authenticator).fire
            table.add_binding(binding, fire, signed=webhook is not None)
        # After the triggers, which may well be on such paths.
        monitoring = Monitoring(
            store, self._background, self._streams, metrics, intake.now
        )
        optional = [
            *runs.optional_operations(),
            decisions.read_operation(),
            monitoring.operation(),
        ]
        for operation in optional:
            table.add_operation(operation)
        table.add("POST", "/agents/{name}", ["chat"], self.unknown_agent)
        table.add_public("GET", "/healthz", monitoring.health, "health")
        table.add_public("GET", "/readyz", monitoring.readiness, "readiness")
        self._operations = essential + optional
        return table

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
            # A web server ends the lifespan only when its connections have closed.
            with after_a_stop_signal(self._streams.live.dismiss_all):
                yield
        finally:
            await self.stop()
            if relay := self._streams.live.relay:
                await relay.flush()

    def stop(self) -> asyncio.Task[None]:
        """Start nothing more, and let the tool calls under way finish. Await it."""
        self._streams.close()
        return self._background.stop(self.shutdown_seconds)

    def offers(self, url: str) -> Iterator[str]:
        """A line for each thing that it serves, for whoever starts it."""
        for binding in self._bindings:
            on = binding.on
            when = on.when if isinstance(on, Schedule) else f"{on.method} {on.path}"
            yield f"{binding.title}: {when}"
        if not self._bindings:
            yield "no trigger, and no agent to chat with (see --agent)"
        if self._has_console:
            yield f"the console: {url}{self._prefix}{CONSOLE}"

    def openapi(self) -> dict[str, Any]:
        from .openapi import describe

        return describe(self._routed(), self._webhooks, self._operations, self._prefix)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = self._background
        if scope["type"] == "http" and not (
            work.stopping or work.has_started or work.has_crashed
        ):
            _log.warning(
                "the server got no lifespan, so it starts only now and cannot shut "
                "down gracefully: mount it with server.mount_in(app, path), or pass "
                "the app lifespan=server.lifespan"
            )
            self._start()
        await super().__call__(scope, receive, send)

    def _start(self) -> None:
        self._streams.closing = False
        self._background.start()

    def _schedules(self) -> Iterator[Job]:
        for binding in self._bindings:
            if isinstance(binding.on, Schedule):
                yield partial(keep_schedule, self._intake, binding, binding.on)

    def _routed(self) -> list[Binding]:
        return [binding for binding in self._bindings if isinstance(binding.on, Route)]

    @cached_property
    def _description(self) -> dict[str, Any]:
        return self.openapi()

    async def read_openapi(self, request: Request, principal: Principal) -> Response:
        mounted_at = request.scope.get("root_path") or "/"
        return reply({**self._description, "servers": [{"url": mounted_at}]})

    async def unknown_agent(self, request: Request, principal: Principal) -> Response:
        served = ", ".join(b.entry.name for b in self._bindings if not b.trigger)
        raise Refused(404, f"no such agent is served (these are: {served or 'none'})")
