"""The routes that list requests and respond to them, within a principal's labels."""

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from .. import requests
from ..durable.records import StoredRequest
from ..durable.store import Store
from ..errors import DecisionRefused
from ..requests import Answer, Approve, Decider, HumanRequest, Reject
from ..running.judging import barred
from ..running.setup import Setup
from ..values import AnyJson, Fields, Slot
from . import views
from .bodies import read_body
from .operations import LIMIT, Operation, page_size
from .principals import Action, Principal
from .wire import Refused, listing, reply, whole_number

_COMMENT = Slot("comment", str | None)
_REJECTION = Fields([_COMMENT])
_APPROVAL = Fields([_COMMENT, Slot("edits", dict[str, AnyJson] | None)])
_ANSWER = Fields([Slot("text", str, False), Slot("value", AnyJson, False)])
# Skipping reads all that it skips. `after` does not.
_MOST_SKIPPED = 10_000


class Decisions:
    def __init__(self, setup: Setup, store: Store) -> None:
        self._setup = setup
        self._store = store
        self._now = setup.config.clock.now

    def operations(self) -> list[Operation]:
        responses = (
            (self.approve, "Approve a request", _APPROVAL),
            (self.reject, "Reject a request", _REJECTION),
            (self.answer, "Answer a question, with `text` or a typed `value`", _ANSWER),
        )
        return [
            Operation(
                "GET",
                "/requests",
                ["read"],
                self.list_requests,
                "List open requests, oldest first",
                list[HumanRequest],
                query={
                    "mine": "If true, only those that the caller may decide.",
                    "after": "The id of the last request on the page before.",
                    "offset": f"How many to skip, at most {_MOST_SKIPPED}.",
                    "limit": LIMIT,
                },
            ),
            *(
                Operation(
                    "POST",
                    f"/requests/{{id}}/{serve.__name__}",
                    ["decide", "chat"],
                    serve,
                    summary,
                    views.Decided,
                    takes,
                    takes_files=takes is not _REJECTION,
                )
                for serve, summary, takes in responses
            ),
        ]

    def read_operation(self) -> Operation:
        return Operation(
            "GET",
            "/requests/{id}",
            ["read", "decide", "chat"],
            self.read_request,
            "Read a request, open or not, with its files",
            StoredRequest,
        )

    async def list_requests(self, request: Request, principal: Principal) -> Response:
        query = request.query_params
        offset = whole_number("offset", query.get("offset", "0"), 0, _MOST_SKIPPED)
        if (mine := query.get("mine", "false")) not in ("true", "false"):
            raise Refused(422, "mine: expected true or false", field="mine")
        if (after := query.get("after")) is not None:
            await self.visible(after, principal, "read")
        found = await self._store.requests(
            self._now(),
            labels=principal.labels,
            decider=Decider(principal.id, principal.roles) if mine == "true" else None,
            after=after,
            limit=offset + page_size(request),
            files=False,
        )
        return listing(found[offset:])

    async def read_request(self, request: Request, principal: Principal) -> Response:
        stored = await self.readable(request.path_params["id"], principal)
        return reply(await self.with_files(stored, principal))

    async def approve(self, request: Request, principal: Principal) -> Response:
        body = await read_body(request, _APPROVAL)
        approval = Approve(by=principal.id, roles=sorted(principal.roles), **body)
        return await self._respond(request, principal, approval)

    async def reject(self, request: Request, principal: Principal) -> Response:
        body = await read_body(request, _REJECTION)
        rejection = Reject(by=principal.id, roles=sorted(principal.roles), **body)
        return await self._respond(request, principal, rejection)

    async def answer(self, request: Request, principal: Principal) -> Response:
        if len(body := await read_body(request, _ANSWER)) != 1:
            raise Refused(422, "text: expected either it or `value`", field="text")
        answer = Answer(by=principal.id, roles=sorted(principal.roles), **body)
        return await self._respond(request, principal, answer)

    async def _respond(
        self, request: Request, principal: Principal, response: requests.Response
    ) -> Response:
        decided = await self.decide(request.path_params["id"], principal, response)
        return reply(views.Decided.of(decided))

    async def decide(
        self, request_id: str, principal: Principal, response: requests.Response
    ) -> StoredRequest:
        """Raises `Refused`, with the status that says whose slip it was."""
        asked = (await self.visible(request_id, principal, "decide")).request
        if (asked.kind == "ask") != isinstance(response, Answer):
            wanted = "/answer" if asked.kind == "ask" else "/approve or /reject"
            raise Refused(409, f"this request is settled by {wanted}")
        if reason := barred(asked, principal.id, principal.roles):
            raise Refused(403, reason)
        try:
            return await self._store.decide(self._setup, asked.id, response)
        except DecisionRefused as refusal:
            stored = await self.visible(request_id, principal, "decide")
            is_open = stored.state == "open" and not asked.overdue(self._now())
            if field := is_open and _field_at_fault(asked, response):
                raise Refused(422, refusal.message, field=field) from None
            raise Refused(409, refusal.message) from None

    async def readable(self, request_id: str, principal: Principal) -> StoredRequest:
        """Leave to decide shows a person only what they themselves may decide."""
        if "read" in principal.may:
            return await self.visible(request_id, principal, "read")
        stored = await self.visible(request_id, principal, "decide")
        if barred(stored.request, principal.id, principal.roles):
            raise _no_such_request()
        return stored

    async def with_files(
        self, stored: StoredRequest, reader: Principal
    ) -> StoredRequest:
        try:
            stored = await self._store.request(stored.request.id)
        except DecisionRefused:  # it was erased just now
            raise _no_such_request() from None
        return replace(stored, request=reader.view_of(stored.request))

    async def visible(
        self, request_id: str, principal: Principal, action: Action
    ) -> StoredRequest:
        """Without its files' data."""
        try:
            stored = await self._store.request(request_id, files=False)
        except DecisionRefused:
            stored = None
        if stored and principal.sees_request(stored.request, action):
            return stored
        raise _no_such_request()


def _no_such_request() -> Refused:
    return Refused(404, "there is no such request")


def _field_at_fault(asked: HumanRequest, response: requests.Response) -> str | None:
    if isinstance(response, Answer):
        return "text" if asked.schema is None else "value"
    return "edits" if isinstance(response, Approve) and response.edits else None
