"""Turns an event into a stored run, once."""

from __future__ import annotations

import os
from hashlib import sha256
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response

from ..declared.declarations import Arguments
from ..declared.limits import Limits
from ..errors import RunConflict, SetupError
from ..running.preflight import plan_for
from ..running.runs import launch_of
from ..values import json_text
from .principals import Authenticator, Principal
from .views import Accepted
from .wire import Refused, json_object, reply, require_json

if TYPE_CHECKING:
    from ..durable.store import Admission, Store
    from ..hosting.runtime import Runtime
    from ..running.setup import Setup
    from .bindings import Binding
    from .webhooks import Webhook

EVENT_ID_HEADER = "Idempotency-Key"
_SECONDS_A_DAY = 86_400


class Intake:
    def __init__(self, rt: Runtime, store: Store) -> None:
        self._rt = rt
        self._store = store
        self.now = rt.setup.config.clock.now

    def problems(self, binding: Binding) -> tuple[str, ...]:
        """What the runtime lacks for any run of this trigger."""
        setup = self._setup(binding, Principal("anyone"))
        try:
            launch = launch_of(setup, "", binding.entry, {})
            plan_for(setup.config, binding.entry).check(setup.config, launch)
        except SetupError as error:
            return error.problems
        return ()

    async def admit(
        self, binding: Binding, run_id: str, principal: Principal, arguments: Arguments
    ) -> Admission:
        trigger, entry = binding.trigger, binding.entry
        setup = self._setup(binding, principal)
        launch = launch_of(setup, run_id, entry, entry.parameters.check(arguments))
        return await self._store.start(
            setup,
            launch,
            trigger=trigger.name,
            max_runs_per_day=trigger.max_runs_per_day,
        )

    def _setup(self, binding: Binding, principal: Principal) -> Setup:
        # As a limit of the run, the timeout is stored with it, and so is the time used.
        limits = Limits(max_run_ms=binding.trigger.timeout_ms)
        return self._rt.for_run(
            limits=limits, initiator=principal.id, labels=principal.labels
        ).setup


class TriggerEndpoint:
    """Serves one `on request` trigger. With a webhook, only its signature will do."""

    def __init__(
        self,
        intake: Intake,
        binding: Binding,
        credential: Authenticator | Webhook,
    ) -> None:
        self._intake = intake
        self._binding = binding
        self._credential = credential

    async def fire(self, request: Request) -> Response:
        principal, event_id, data = await self._read(request)
        binding, trigger = self._binding, self._binding.trigger
        arguments = binding.arguments(data)
        run_id = _run_id(trigger.name, principal, event_id)
        try:
            admission = await self._intake.admit(binding, run_id, principal, arguments)
        except RunConflict:
            message = "an event with this id was accepted already, with other arguments"
            raise Refused(409, message) from None
        if admission == "over_limit":
            left = _SECONDS_A_DAY - int(self._intake.now()) % _SECONDS_A_DAY
            raise Refused(
                429,
                f"{trigger.name} has had its max_runs_per_day of "
                f"{trigger.max_runs_per_day} on this UTC day",
                headers={"retry-after": str(left)},
            )
        repeated = admission == "repeated"
        return reply(Accepted(run_id, repeated), 200 if repeated else 202)

    async def _read(
        self, request: Request
    ) -> tuple[Principal, str | None, dict[str, object]]:
        """Who sent the event, its id if it has one, and its data."""
        credential = self._credential
        if isinstance(credential, Authenticator):
            principal = await credential.admit(request, "fire")
            if body := await request.body():
                require_json(request)
            return principal, request.headers.get(EVENT_ID_HEADER), json_object(body)
        credential.signature(request.headers)  # before a stranger's body is read
        body = await request.body()
        credential.verify(request.headers, body, self._intake.now())
        data = json_object(body)
        return credential.principal, credential.identify(body, data), data


def _run_id(trigger: str, principal: Principal, event_id: str | None) -> str:
    """Each sender has ids of its own, so none can block or discover another's event."""
    if not event_id:
        return os.urandom(16).hex()
    identity = [trigger, principal.id, sorted(principal.labels.items()), event_id]
    return sha256(json_text(identity).encode()).hexdigest()[:32]
