"""The routes that read runs and sessions, within a principal's labels.

What is outside those labels gets the very reply of what does not exist.
"""

from collections.abc import Mapping
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from ..durable.records import RunSummary, ShownRun, Status, StoredRun
from ..durable.store import Store
from ..errors import RunConflict, UnknownRun
from ..running.setup import Setup
from ..values import Fields
from . import views
from .bodies import read_body
from .operations import LIMIT, Operation, page_size
from .principals import Principal
from .sessions import is_owner, stored_session
from .streams import EVENT_STREAM, EventStreams
from .wire import Refused, listing, reply

_TURNS, _MOST_TURNS = 20, 100
_NO_FIELDS = Fields([])
STATUSES: Mapping[str, Status] = {status: status for status in get_args(Status)}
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
    if await _is_theirs(store, run, principal):
        return run
    if "read" in principal.may:  # it is in their list, so its being there is no secret
        raise Refused(404, "only its owner and an operator can read a run of a session")
    raise UnknownRun(run_id)


async def _is_theirs(store: Store, run: RunSummary, principal: Principal) -> bool:
    if run.session is None or is_owner(principal, run.session):
        return run.session is not None
    # The host's own code may have begun the session for them.
    pin = (await store.run(run.id, events=False, files=False)).pin
    return (pin.initiator, pin.labels) == (principal.id, dict(principal.labels))


async def runs_for(
    store: Store, request: Request, principal: Principal, limit: int
) -> list[RunSummary]:
    """Those that the query's filters choose. A filter that is empty is left out."""
    query = {name: value for name, value in request.query_params.items() if value}
    if (status := query.get("status")) and status not in STATUSES:
        wanted = f"status: expected one of {', '.join(STATUSES)}"
        raise Refused(422, wanted, field="status")
    if before := query.get("before"):
        await visible_run(store, before, principal)
    labels = {**principal.labels, **_labels(request.query_params.getlist("label"))}
    if not principal.sees(labels):
        return []
    return await store.runs(
        status=STATUSES.get(status or ""),
        entry=query.get("entry"),
        labels=labels,
        limit=limit,
        before=before,
    )


def _labels(given: list[str]) -> dict[str, str]:
    """From `tenant=acme, region=eu`."""
    parts = ",".join(given).split(",")
    pairs = [part.partition("=") for part in parts if part.strip()]
    if not all(name.strip() and sign for name, sign, _ in pairs):
        raise Refused(422, "write a label as name=value", field="label")
    return {name.strip(): value.strip() for name, _, value in pairs}


class RunRoutes:
    def __init__(self, setup: Setup, store: Store, streams: EventStreams) -> None:
        self._setup = setup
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
                    "status": f"One of {', '.join(STATUSES)}.",
                    "entry": "The qualified name of what was run.",
                    "label": "Labels that a run must have, as `tenant=acme,region=eu`.",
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

    def optional_operations(self) -> list[Operation]:
        """A trigger may take the path of one of these."""
        turns = f"How many to give, {_TURNS} by default and at most {_MOST_TURNS}."
        return [
            Operation(
                "GET",
                "/sessions/{id}",
                ["read", "chat"],
                self.read_session,
                "Read the runs of one's own session, newest first",
                list[views.Run],
                query={"before": _BEFORE, "limit": turns},
            ),
            Operation(
                "POST",
                "/runs/{id}/cancel",
                ["operate", "chat"],
                self.cancel_run,
                "Cancel a run",
                ShownRun,
                _NO_FIELDS,
            ),
        ]

    async def list_runs(self, request: Request, principal: Principal) -> Response:
        runs = await runs_for(self._store, request, principal, page_size(request))
        return reply([views.listed(run, principal) for run in runs])

    async def read_run(self, request: Request, principal: Principal) -> Response:
        run = await readable_run(self._store, request.path_params["id"], principal)
        return reply(await self._view(run, principal, files=True))

    async def follow_run(self, request: Request, principal: Principal) -> Response:
        run = await readable_run(self._store, request.path_params["id"], principal)
        return await self._streams.follow(request, run, principal)

    async def read_session(self, request: Request, principal: Principal) -> Response:
        """What was said and answered. The tools' results between were the model's."""
        session = stored_session(principal, request.path_params["id"])
        if (before := request.query_params.get("before")) is not None:
            await readable_run(self._store, before, principal)
        limit = page_size(request, _TURNS, _MOST_TURNS)
        runs = await self._store.runs(session=session, limit=limit, before=before)
        if not (runs or before):
            raise Refused(404, "there is no such session")
        return listing([await self._view(run, principal, files=False) for run in runs])

    async def cancel_run(self, request: Request, principal: Principal) -> Response:
        store = self._store
        await read_body(request, _NO_FIELDS)
        run = await visible_run(store, request.path_params["id"], principal)
        idle_at = None
        if "operate" not in principal.may:
            idle_at = (await self._cancellable(run, principal)).commits
        try:
            await store.cancel(self._setup, run.id, idle_at=idle_at)
        except RunConflict as conflict:
            raise Refused(409, conflict.message) from None
        return reply(views.listed(await store.summary(run.id), principal))

    async def _cancellable(self, run: RunSummary, owner: Principal) -> StoredRun:
        """A cancel runs no undo, so it must not let a caller keep half of a deal."""
        if not await _is_theirs(self._store, run, owner):
            raise UnknownRun(run.id)
        stored = await self._store.run(run.id, events=False, files=False)
        waits = stored.status == "paused" and stored.open_requests
        if stored.status != "cancelled" and (stored.owed or not waits):
            why = "has done something that it may have to undo"
            why = why if waits else f"is {stored.status}, and waits for no person"
            raise Refused(409, f"this run {why}, so only an operator could cancel it")
        return stored

    async def _view(
        self, run: RunSummary, principal: Principal, files: bool
    ) -> views.Run:
        return views.Run.of(
            await self._store.run(run.id, events=False, files=files), principal
        )
