"""The routes that read runs and sessions, within a principal's labels.

What is outside those labels gets the very reply of what does not exist.
"""

from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from ..durable.records import RunSummary, ShownRun, Status
from ..durable.store import Store
from ..errors import UnknownRun
from . import views
from .operations import LIMIT, Operation, page_size
from .principals import Principal
from .sessions import stored_session
from .streams import EVENT_STREAM, EventStreams
from .wire import Refused, reply

_TURNS, _MOST_TURNS = 20, 100
_BEFORE = "The id of the last run on the page before."


async def visible_run(store: Store, run_id: str, principal: Principal) -> RunSummary:
    run = await store.summary(run_id)
    if not principal.sees(run.labels):
        raise UnknownRun(run_id)
    return run


async def readable_run(store: Store, run_id: str, principal: Principal) -> RunSummary:
    """A run whose data this principal may see. That of a session is its owner's."""
    run = await visible_run(store, run_id, principal)
    if "read" in principal.may and (not run.session or "operate" in principal.may):
        return run
    stored = await store.run(run.id, events=False) if run.session else None
    if stored is None or stored.pin.initiator != principal.id:
        raise UnknownRun(run_id)
    return run


class RunRoutes:
    def __init__(self, store: Store, streams: EventStreams) -> None:
        self._store = store
        self._streams = streams

    def operations(self) -> list[Operation]:
        """In the order of matching: a host's own run id may hold a slash."""
        return [
            Operation(
                "GET",
                "/runs",
                ["read"],
                self.list_runs,
                "List runs, newest first",
                list[ShownRun],
                query={
                    "status": f"One of {', '.join(get_args(Status))}.",
                    "entry": "The qualified name of what was run.",
                    "before": _BEFORE,
                    "limit": LIMIT,
                },
            ),
            Operation(
                "GET",
                "/runs/{id}/events",
                ["read", "chat"],
                self.follow_run,
                "Follow a run's events",
                EVENT_STREAM,
                query={"after": "The last sequence seen. Last-Event-ID overrides it."},
            ),
            Operation(
                "GET",
                "/runs/{id}",
                ["read", "chat"],
                self.read_run,
                "Read a run",
                views.Run,
            ),
        ]

    def session_operation(self) -> Operation:
        turns = f"How many to give, {_TURNS} by default and at most {_MOST_TURNS}."
        return Operation(
            "GET",
            "/sessions/{id}",
            ["read", "chat"],
            self.read_session,
            "Read the runs of one's own session, newest first",
            list[views.Run],
            query={"before": _BEFORE, "limit": turns},
        )

    async def list_runs(self, request: Request, principal: Principal) -> Response:
        query = request.query_params
        statuses: dict[str | None, Status] = {s: s for s in get_args(Status)}
        if (status := query.get("status")) is not None and status not in statuses:
            known = ", ".join(get_args(Status))
            raise Refused(422, f"status: expected one of {known}", field="status")
        if (before := query.get("before")) is not None:
            await visible_run(self._store, before, principal)
        runs = await self._store.runs(
            status=statuses.get(status),
            entry=query.get("entry"),
            labels=principal.labels,
            limit=page_size(request),
            before=before,
        )
        return reply([views.listed(run, principal) for run in runs])

    async def read_run(self, request: Request, principal: Principal) -> Response:
        run = await readable_run(self._store, request.path_params["id"], principal)
        return reply(await self._view(run, principal))

    async def follow_run(self, request: Request, principal: Principal) -> Response:
        run = await readable_run(self._store, request.path_params["id"], principal)
        return await self._streams.follow(request, run)

    async def read_session(self, request: Request, principal: Principal) -> Response:
        """What was said and answered. The tools' results between were the model's."""
        session = stored_session(principal, request.path_params["id"])
        if (before := request.query_params.get("before")) is not None:
            await readable_run(self._store, before, principal)
        limit = page_size(request, _TURNS, _MOST_TURNS)
        runs = await self._store.runs(session=session, limit=limit, before=before)
        if not (runs or before):
            raise Refused(404, "there is no such session")
        return reply([await self._view(run, principal) for run in runs])

    async def _view(self, run: RunSummary, principal: Principal) -> views.Run:
        return views.Run.of(await self._store.run(run.id, events=False), principal)
