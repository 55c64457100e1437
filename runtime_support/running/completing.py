"""Asks a provider for one reply, and checks all that comes back out of it."""

import asyncio
import sys
from typing import Any

import msgspec

from ..deciding.exchange import UNREPORTED, CheckedReply, TurnRequest, Used
from ..errors import ProviderError, SetupError, TbError
from ..values.json_form import to_json
from .frames import Frame
from .lanes import cancellation_behind

_BYTES_A_TOKEN = 4


async def complete(frame: Frame, position: str, request: TurnRequest) -> CheckedReply:
    provider = frame.run.providers[frame.declaration]
    earlier = sys.exception()
    try:
        reply = msgspec.convert(await provider.complete(request), CheckedReply)
        if reply.opaque is not None:
            reply.opaque = to_json(reply.opaque)
    except (Exception, asyncio.CancelledError) as error:
        if cancellation := cancellation_behind(error, earlier):
            raise cancellation from None
        failure = _failure(frame, error)
    else:
        if frame.run.budget.counts_tokens and reply.tokens == UNREPORTED:
            reply.tokens = _estimate(request, reply)
        prices = getattr(provider, "prices", None)
        reply.cost = reply.tokens.cost(prices) if prices else 0.0
        return reply
    # Raised out here, so that Python chains nothing that may hold a secret.
    failure.positions = (position,)
    raise failure


def _estimate(request: TurnRequest, reply: CheckedReply) -> Used:
    """A limit must hold also for a provider that reports no usage."""
    # Each message is measured once, or a long conversation would take quadratic time.
    measured: Any = request.memo.get(__name__)
    count, sent = measured or (0, len(repr((request.instructions, request.tools))))
    sent += len(repr(request.conversation[count : request.length]))
    request.memo[__name__] = request.length, sent
    received = len(repr((reply.text, reply.calls)))
    return Used(sent // _BYTES_A_TOKEN, received // _BYTES_A_TOKEN)


def _failure(frame: Frame, error: BaseException) -> TbError:
    agent, secrets = frame.declaration, frame.run.secrets
    family = getattr(error, "family", None)
    text = getattr(error, "message", "") if family else repr(error)
    message = secrets.scrub(f"the provider of {agent!r} failed: {text}")
    failure: TbError
    if family == SetupError.family:
        failure = SetupError(message, source=agent.source)
    else:
        wait = getattr(error, "retry_after", None)
        retry_after = wait if isinstance(wait, int | float) and wait >= 0 else None
        failure = ProviderError(message, retry_after=retry_after, source=agent.source)
    failure.__cause__ = None if secrets.taint(error) else error
    return failure
