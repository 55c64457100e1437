"""The data of the inbox: what waits for a person, one request, and their decision."""

from starlette.requests import Request
from starlette.responses import Response

from ... import requests
from ...durable.records import StoredRequest
from ...durable.store import Store
from ...requests import Answer, Approve, Decider, HumanRequest, Reject
from ...running.judging import barred, same_person
from ...running.setup import Setup
from ...values import AnyJson, Fields, Slot
from ..bodies import read_body
from ..decisions import Decisions
from ..principals import Principal
from ..wire import Refused, reply
from .files import Attachments
from .messages import parameter, refused_value

PAGE = 25
_MOST_IN_A_ROW, _LONGEST_IN_A_ROW = 12, 200
_DECISION = Fields(
    [
        Slot("decision", str),
        Slot("comment", str | None),
        Slot("edits", dict[str, AnyJson] | None),
        Slot("value", AnyJson, False),
    ]
)


class Inbox:
    def __init__(self, setup: Setup, store: Store) -> None:
        self._store = store
        self._decisions = Decisions(setup, store)
        self._now = setup.config.clock.now

    async def list_requests(self, request: Request, principal: Principal) -> Response:
        if (after := request.query_params.get("after")) is not None:
            await self._decisions.visible(after, principal, "decide")
        found = await self._waiting_for(principal, after=after, limit=PAGE + 1)
        return reply(
            {
                "requests": [_row(asked, principal) for asked in found[:PAGE]],
                "more": len(found) > PAGE,
                "now": self._now(),
            }
        )

    async def read(self, request: Request, principal: Principal) -> Response:
        """Gives only the time while the request is as the page has `seen` it."""
        stored, now = await self._visible(request, principal), self._now()
        asked = stored.request
        is_late = stored.state == "open" and asked.overdue(now)
        state = "expired" if is_late else stored.state
        # An edit that others must still approve goes on as a new request of the run.
        following = (
            await self._waiting_for(principal, run_id=asked.run_id, limit=1)
            if state != "open" and "decide" in principal.may
            else []
        )
        version = [state, str(len(asked.approvals)), *(each.id for each in following)]
        if request.query_params.get("seen") == " ".join(version):
            return reply({"now": now})
        return reply(
            {
                **Attachments(
                    await self._decisions.with_files(stored, principal)
                ).page_data(),
                "initiator": await self._initiator(asked, principal),
                "state": state,
                "barred": _barred(asked, principal),
                "has_approved": _has_approved(asked, principal),
                "following": following[0].id if following else None,
                "version": " ".join(version),
                "now": now,
            }
        )

    async def read_file(self, request: Request, principal: Principal) -> Response:
        stored = await self._visible(request, principal)
        stored = await self._decisions.with_files(stored, principal)
        return Attachments(stored).response(parameter(request, "key"))

    async def decide(self, request: Request, principal: Principal) -> Response:
        request_id = parameter(request, "id")
        body = await read_body(request, _DECISION)
        by, roles, comment = principal.id, sorted(principal.roles), body.get("comment")
        response: requests.Response
        match body["decision"]:
            case "approve":
                edits = body.get("edits")
                response = Approve(by=by, roles=roles, comment=comment, edits=edits)
            case "reject" if comment and comment.strip():
                response = Reject(by=by, roles=roles, comment=comment)
            case "reject":
                raise Refused(422, "say why you reject it", field="comment")
            case "answer":
                response = Answer(body.get("value"), by, roles)
            case _:
                wanted = "decision: expected approve, reject or answer"
                raise Refused(422, wanted, field="decision")
        try:
            await self._decisions.decide(request_id, principal, response)
        except Refused as refused:
            if refused.status != 422:
                raise
            return refused_value(refused, refused.message)
        return reply({})

    async def _visible(self, request: Request, principal: Principal) -> StoredRequest:
        return await self._decisions.readable(parameter(request, "id"), principal)

    async def _initiator(self, asked: HumanRequest, reader: Principal) -> str | None:
        if not ("decide" in reader.may or "read" in reader.may):
            return None
        run = await self._store.run(asked.run_id, events=False, files=False)
        return run.pin.initiator

    async def _waiting_for(
        self,
        principal: Principal,
        *,
        limit: int,
        after: str | None = None,
        run_id: str | None = None,
    ) -> list[HumanRequest]:
        return await self._store.requests(
            self._now(),
            labels=principal.labels,
            decider=Decider(principal.id, principal.roles),
            run_id=run_id,
            after=after,
            limit=limit,
            files=False,
        )


def _barred(asked: HumanRequest, principal: Principal) -> str | None:
    responds = "decide" in principal.may or "chat" in principal.may
    if not (responds and principal.sees_request(asked, "decide")):
        return f"{principal.id!r} may read this, and not decide it"
    return barred(asked, principal.id, principal.roles)


def _has_approved(asked: HumanRequest, principal: Principal) -> bool:
    return any(same_person(each.by or "", principal.id) for each in asked.approvals)


def _row(asked: HumanRequest, principal: Principal) -> dict[str, object]:
    """Enough to tell it from the others, and small whatever the request holds."""
    parts = asked.context if isinstance(asked.context, dict) else {}
    glance = {name: _brief(parts[name]) for name in list(parts)[:_MOST_IN_A_ROW]}
    schemas = (asked.schema or {}).get("properties", {})
    return {
        "id": asked.id,
        "kind": asked.kind,
        "tool": asked.tool,
        "summary": _brief(asked.summary),
        "context": glance or _brief(asked.context),
        "schemas": {n: schemas.get(n) for n, v in glance.items() if v is not None},
        "opened": asked.opened,
        "deadline": asked.deadline,
        "approvers": asked.approvers,
        "approved": len(asked.approvals),
        "has_approved": _has_approved(asked, principal),
    }


def _brief(value: object) -> object:
    if isinstance(value, str) and len(value) > _LONGEST_IN_A_ROW:
        return f"{value[:_LONGEST_IN_A_ROW]}…"
    return None if isinstance(value, dict | list | tuple) else value
