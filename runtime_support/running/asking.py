"""Settles a request inline, through the host's `human=` callable."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from copy import deepcopy
from typing import TypeAlias

from msgspec.structs import replace

from .. import events
from ..errors import AuthorityError, DecisionRefused, SetupError
from ..requests import HumanRequest, Settlement
from .callables import as_async
from .frames import Frame
from .judging import Vet, expiry, judge
from .lanes import cancellation_behind

Respond: TypeAlias = Callable[[object], Awaitable[Settlement | HumanRequest]]

_MOST_REFUSALS = 3


async def ask_inline(
    frame: Frame, request: HumanRequest, vet: Vet | None, respond: Respond | None = None
) -> Settlement:
    """`respond` stands in for `judge` where a store keeps the request."""
    clock, refusals = frame.run.effects.clock, 0
    most = _MOST_REFUSALS
    while refusals < most:
        response = None if request.overdue(clock.now()) else await _ask(frame, request)
        try:
            if respond:
                judged = await respond(response)
            else:
                judged = judge(request, response, clock.now(), vet)
            if isinstance(judged, Settlement):
                return judged
            request, most = judged, refusals + _MOST_REFUSALS
        except DecisionRefused as refused:
            if response is _TOO_LATE or request.overdue(clock.now()):
                return expiry(request)
            refusals += 1
            request = replace(request, refusal=refused.message)
            frame.trace(
                events.Refusal,
                f"{request.position}.{refusals}",
                request.source,
                target=f"human.{request.kind}",
                reason="the response does not settle this request",
                detail=refused.message,
            )
    error = AuthorityError(
        f"{_MOST_REFUSALS} responses in a row were refused: {request.refusal}"
    )
    error.positions = (request.position,)
    raise error


_TOO_LATE = object()


async def _ask(frame: Frame, request: HumanRequest) -> object:
    human, deadline = frame.run.config.human, request.deadline
    assert human is not None, "checked before the run's first effect"
    now = frame.run.effects.clock.now()
    alarm = asyncio.timeout(deadline.timestamp() - now if deadline else None)
    earlier = sys.exception()
    try:
        async with alarm:
            # A copy, since a journal records the context that the step gave.
            return await as_async(human)(deepcopy(request))
    except (Exception, asyncio.CancelledError, SystemExit) as error:
        if cancellation := cancellation_behind(error, earlier):
            raise cancellation from None
        if alarm.expired():
            return _TOO_LATE
        raise SetupError(f"the `human` callable raised {error!r}") from error
