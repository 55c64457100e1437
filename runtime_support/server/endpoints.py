"""The routes that begin a run: of a trigger, of a webhook and of an agent."""

import os

from starlette.requests import Request
from starlette.responses import Response

from ..durable.driver.storage import SECONDS_A_DAY
from ..durable.records import RunSummary
from ..errors import InvalidValue, RunConflict
from .bindings import Binding
from .bodies import json_body, media_type, require_json
from .forms import FORM, form_data
from .intake import IncomingEvent, Intake, missing_labels
from .principals import Authenticator, Principal
from .sessions import session_name, stored_session
from .views import Accepted
from .webhooks import Webhook
from .wire import JSON, Refused, refuse_other_sites, reply

EVENT_ID_HEADER = "Idempotency-Key"


def _session_is_busy(earlier: RunSummary) -> Refused:
    if earlier.status == "paused":
        why = "waits for a person's decision: wait for that, or cancel the run"
    elif earlier.status in ("held", "unknown"):
        why = "waits for an operator"
    else:
        why = "is still under way: send this again when it has ended"
    return Refused(409, f"this session's last run {why}", run_id=earlier.id)


class _Endpoint:
    def __init__(self, intake: Intake, binding: Binding) -> None:
        self._intake = intake
        self._binding = binding

    def _run_id(self, sender: Principal, event_id: str | None) -> str:
        if not event_id:
            return os.urandom(16).hex()
        return sender.private_id(self._binding.name, event_id)

    async def _accept(
        self, event: IncomingEvent, session: str | None = None
    ) -> Response:
        try:
            admission = await self._intake.admit(self._binding, event)
        except RunConflict as conflict:
            if earlier := await self._intake.unfinished_before(event):
                raise _session_is_busy(earlier) from None
            raise Refused(409, conflict.message) from None
        except InvalidValue as error:
            raise Refused(422, error.message) from None
        if admission == "over_limit":
            left = SECONDS_A_DAY - int(self._intake.now()) % SECONDS_A_DAY
            headers = {"retry-after": str(left)}
            raise Refused(429, self._binding.spent(event.sender), headers=headers)
        repeated = admission == "repeated"
        return reply(
            Accepted(event.run_id, repeated, session), 200 if repeated else 202
        )


class PrincipalEndpoint(_Endpoint):
    def __init__(
        self, intake: Intake, binding: Binding, authenticator: Authenticator
    ) -> None:
        super().__init__(intake, binding)
        self._authenticator = authenticator

    async def fire(self, request: Request) -> Response:
        binding, headers = self._binding, request.headers
        sender = await self._authenticator.admit(
            request, "fire" if binding.trigger else "chat"
        )
        if missing := missing_labels(binding, sender):
            raise Refused(403, "; ".join(missing))
        arguments = binding.arguments(await self._data(request))
        run_id = self._run_id(sender, headers.get(EVENT_ID_HEADER))
        if (name := session_name(request, sender)) is None and not binding.trigger:
            name = run_id  # a chat's first message may leave the name to us
        session = None if name is None else stored_session(sender, name)
        return await self._accept(
            IncomingEvent(run_id, sender, arguments, session), name
        )

    async def _data(self, request: Request) -> dict[str, object]:
        if (kind := media_type(request.headers)) != JSON:
            refuse_other_sites(request)
        if kind == FORM and self._binding.takes_files:
            return await form_data(request, self._binding.body_shape)
        if await request.body():
            require_json(request)
        return await json_body(request)


class WebhookEndpoint(_Endpoint):
    """Only the signature will do, and no header that it does not cover counts."""

    def __init__(self, intake: Intake, binding: Binding, webhook: Webhook) -> None:
        super().__init__(intake, binding)
        self._webhook = webhook

    async def fire(self, request: Request) -> Response:
        webhook, headers = self._webhook, request.headers
        scheme = webhook.scheme
        if handshake := scheme.unsigned_handshake(headers, webhook.keys[0]):
            return handshake
        claim = webhook.fresh_claim(headers, self._intake.now())
        webhook.verify(claim, body := await request.body())
        data = scheme.data(headers, body)
        if handshake := scheme.handshake(data):
            return handshake
        accepted = await self._accept_once(webhook.identify(headers, body, data), data)
        return scheme.acknowledgement(headers) or accepted

    async def _accept_once(self, event_id: str, data: dict[str, object]) -> Response:
        """An event is the same one after the webhook has gained or lost a label.

        With other values for its labels it is another tenant's, with ids of its own.
        """
        sender, arguments = self._webhook.principal, self._binding.arguments(data)
        run_id = self._run_id(sender, event_id)
        if not (sender.labels and await self._intake.run(run_id)):
            common = self._run_id(Principal(sender.id), event_id)
            first = await self._intake.run(common)
            if first is None or first.labels == sender.labels:
                run_id = common
            elif all(first.labels.get(k, v) == v for k, v in sender.labels.items()):
                return reply(Accepted(common, True, None))
        return await self._accept(IncomingEvent(run_id, sender, arguments))
