"""The routes that read runs and settle requests, within a principal's labels.

What is outside those labels gets the very reply of what does not exist.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, get_args

from starlette.requests import Request
from starlette.responses import Response

from ..durable.records import RunSummary, ShownRun, Status, run_fields
from ..errors import DecisionRefused, UnknownRun
from ..requests import Answer, Approve, HumanRequest, Reject
from ..running.judging import judge
from ..values import Fields, Mismatch, Slot
from . import views
from .principals import Action, Principal
from .streams import EventStreams
from .wire import (
    Refused,
    bad_field,
    json_object,
    refuse_unknown,
    reply,
    require_json,
    whole_number,
)

if TYPE_CHECKING:
    from ..durable.store import Store
    from ..hosting.runtime import Runtime

_PAGE, _LARGEST_PAGE = 100, 1000
_COMMENT = Fields([Slot("comment", str | None, required=False)])
_TEXT = Fields([Slot("text", str)])
_LIMIT = f"How many to give, {_PAGE} by default and at most {_LARGEST_PAGE}."


class Operation(NamedTuple):
    method: str
    path: str
    action: Action
    serve: Callable[[Request, Principal], Awaitable[Response]]
    summary: str
    gives: object  # the type of the reply; None for a stream
    takes: Fields | None = None
    query: Mapping[str, str] = {}  # each parameter's description


class Operations:
    def __init__(
        self,
        rt: Runtime,
        store: Store,
        streams: EventStreams,
    ) -> None:
        self._rt = rt
        self._store = store
        self._streams = streams

    def operations(self) -> list[Operation]:
        """In the order of matching: a host's own run id may hold a slash."""
        decisions = (
            (self.approve, "Approve a request", _COMMENT),
            (self.reject, "Reject a request", _COMMENT),
            (self.answer, "Answer a question", _TEXT),
        )
        return [
            Operation(
                "GET",
                "/runs",
                "read",
                self.list_runs,
                "List runs, newest first",
                list[ShownRun],
                query={
                    "status": f"One of {', '.join(get_args(Status))}.",
                    "before": "The id of the last run on the page before.",
                    "limit": _LIMIT,
                },
            ),
            Operation(
                "GET",
                "/runs/{id}/events",
                "read",
                self.follow_run,
                "Follow a run's events",
                None,
                query={"after": "The last sequence seen. Last-Event-ID overrides it."},
            ),
            Operation(
                "GET", "/runs/{id}", "read", self.read_run, "Read a run", views.Run
            ),
            Operation(
                "GET",
                "/requests",
                "read",
                self.list_requests,
                "List open requests, oldest first",
                list[HumanRequest],
                query={"offset": "How many to skip.", "limit": _LIMIT},
            ),
            *(
                Operation(
                    "POST",
                    f"/requests/{{id}}/{serve.__name__}",
                    "decide",
                    serve,
                    summary,
                    views.Decided,
                    takes,
                )
                for serve, summary, takes in decisions
            ),
        ]

    async def list_runs(self, request: Request, principal: Principal) -> Response:
        query = request.query_params
        statuses: dict[str | None, Status] = {s: s for s in get_args(Status)}
        if (status := query.get("status")) is not None and status not in statuses:
            known = ", ".join(get_args(Status))
            raise Refused(422, f"status: expected one of {known}", field="status")
        if (before := query.get("before")) is not None:
            await self._visible_run(before, principal)
        runs = await self._store.runs(
            status=statuses.get(status),
            labels=principal.labels,
            limit=_limit(request),
            before=before,
        )
        return reply([run_fields(run) for run in runs])

    async def read_run(self, request: Request, principal: Principal) -> Response:
        listed = await self._visible_run(request.path_params["id"], principal)
        run = await self._store.run(listed.id, events=False)
        return reply(views.Run.of(run, for_operator=not principal.labels))

    async def follow_run(self, request: Request, principal: Principal) -> Response:
        run = await self._visible_run(request.path_params["id"], principal)
        return await self._streams.follow(request, run)

    async def list_requests(self, request: Request, principal: Principal) -> Response:
        offset = whole_number("offset", request.query_params.get("offset", "0"))
        end = offset + _limit(request)
        found = await self._rt.requests(labels=principal.labels, limit=end)
        return reply(found[offset:])

    async def approve(self, request: Request, principal: Principal) -> Response:
        return await self._give_verdict(Approve, request, principal)

    async def reject(self, request: Request, principal: Principal) -> Response:
        return await self._give_verdict(Reject, request, principal)

    async def answer(self, request: Request, principal: Principal) -> Response:
        text = await self._body_field(request, _TEXT)
        return await self._settle(request, principal, Answer(text or "", principal.id))

    async def _give_verdict(
        self, verdict: type[Approve | Reject], request: Request, principal: Principal
    ) -> Response:
        comment = await self._body_field(request, _COMMENT)
        roles = sorted(principal.roles)
        response = verdict(by=principal.id, roles=roles, comment=comment)
        return await self._settle(request, principal, response)

    async def _body_field(self, request: Request, fields: Fields) -> str | None:
        """The body's one field. Any other, such as `by` or `roles`, is refused."""
        require_json(request)
        data = json_object(await request.body())
        refuse_unknown(data, fields.by_name)
        try:
            values = fields.decode(data)
        except Mismatch as mismatch:
            raise bad_field(mismatch) from None
        return next((text for text in values.values() if isinstance(text, str)), None)

    async def _settle(
        self,
        request: Request,
        principal: Principal,
        response: Approve | Reject | Answer,
    ) -> Response:
        asked = await self._visible_request(request.path_params["id"], principal)
        if (asked.kind == "ask") != isinstance(response, Answer):
            wanted = "/answer" if asked.kind == "ask" else "/approve or /reject"
            raise Refused(409, f"this request is settled by {wanted}")
        try:
            # At the epoch nothing is overdue, so only the person can be refused.
            judge(asked, response, 0)
        except DecisionRefused as refusal:
            raise Refused(403, refusal.message) from None
        try:
            await self._rt.decide(asked.id, response)
        except DecisionRefused as refusal:
            raise Refused(409, refusal.message) from None
        return reply(views.Decided(asked.id, asked.run_id))

    async def _visible_run(self, run_id: str, principal: Principal) -> RunSummary:
        run = await self._store.summary(run_id)
        if not principal.sees(run.labels):
            raise UnknownRun(run_id)
        return run

    async def _visible_request(self, id: str, principal: Principal) -> HumanRequest:
        try:
            asked = await self._rt.request(id)
        except DecisionRefused:
            asked = None
        if asked is None or not principal.sees(asked.labels):
            raise Refused(404, "there is no such request")
        return asked


def _limit(request: Request) -> int:
    text = request.query_params.get("limit", str(_PAGE))
    return whole_number("limit", text, 1, _LARGEST_PAGE)
