"""Asks a provider for one reply, and checks all that comes back out of it.

All that depends on the provider is decided here, inside the effect, and is put in the
reply. So a replay takes the same course with another provider, or with none.
"""

import asyncio
from typing import TYPE_CHECKING, Any

from msgspec import convert

from ..deciding.exchange import UNREPORTED, CheckedReply, TurnRequest, Used
from ..deciding.prose import is_written_call, without_thinking
from ..errors import ContextTooLong, ProviderError, SetupError, TbError, UnreadableFile
from ..provider import Provider, Reply
from ..values import to_json
from .callables import wait_asked_by
from .frames import Frame
from .lanes import cancellation_behind

if TYPE_CHECKING:
    from ..deciding.shortening import Fitting

_USUAL = frozenset(("text", "calls", "finish", "tokens", "model"))  # of a reply's keys


async def complete(frame: Frame, request: TurnRequest) -> CheckedReply:
    provider, fitting, shown = frame.run.providers[frame.declaration], None, request
    try:
        if (
            request.progress.shortened
            or request.progress.window
            or getattr(provider, "context_tokens", None)
        ):
            fitting = _fitting(request, provider)
            shown = fitting.shown
        try:
            given = await provider.complete(shown)
            reply = convert(given, CheckedReply)
            reply.format = 2
            seller = provider
            if not _USUAL.issuperset(given):
                _take_the_rest(given, reply)
                seller = given.get("by", provider)
            unreported = not reply.tokens.output and reply.tokens == UNREPORTED
            if unreported and frame.run.budget.counts_tokens:
                reply.tokens = _estimate(shown, reply)
            if prices := getattr(seller, "prices", None):
                reply.cost = reply.tokens.cost(prices)
            if reply.text or reply.finish != "done":
                _read_text(shown, reply)
        except Exception as error:
            if not getattr(error, "too_long", False):
                raise
            why = frame.run.scrubber().scrub(getattr(error, "message", ""))
            reply = CheckedReply(why, finish="too_long", cost=0.0)
        if reply.finish == "too_long":
            fitting = fitting or _fitting(request, provider, refused=True)
            reply.window = fitting.smaller_window(reply.text)
        elif fitting:
            fitting.conclude(reply)
        return reply
    except (Exception, asyncio.CancelledError) as error:
        if cancellation := cancellation_behind(error, frame.run.handled):
            raise cancellation from None
        failure = _failure(frame, error)
    # Raised out here, so that Python chains nothing that may hold a secret.
    failure.positions = (frame.latest_position(),)
    raise failure


def names_of(provider: Provider) -> tuple[str, str | None]:
    """Its service and its model, for the trace."""
    service = getattr(provider, "service", None)
    model = getattr(provider, "model", None)
    return (
        service if isinstance(service, str) else type(provider).__name__.lower(),
        model if isinstance(model, str) else None,
    )


def is_outage(error: BaseException) -> bool:
    """Whether a provider's failure is of a kind that passes."""
    if (known := getattr(error, "unavailable", None)) is not None:
        return bool(known)
    return isinstance(error, OSError) or getattr(error, "retry_after", None) is not None


def _fitting(
    request: TurnRequest, provider: Provider, refused: bool = False
) -> "Fitting":
    from ..deciding.shortening import Fitting

    # After a refusal it stands for what was sent, whatever the provider has learnt.
    return Fitting(
        request, None if refused else getattr(provider, "context_tokens", None)
    )


def _take_the_rest(given: Reply, reply: CheckedReply) -> None:
    reply.shortening = reply.window = reply.cost = None  # no provider's to say
    if reply.opaque is not None:
        reply.opaque = to_json(reply.opaque)
    reply.passed_to = names_of(given["by"]) if "by" in given else None


def _read_text(request: TurnRequest, reply: CheckedReply) -> None:
    if reply.finish == "done":
        reply.text = without_thinking(reply.text)
        if (
            request.tools
            and not reply.calls
            and is_written_call(reply.text, request.tools)
        ):
            reply.finish = "broken"
    if reply.finish == "broken":
        reply.calls = []


def _estimate(request: TurnRequest, reply: CheckedReply) -> Used:
    """A limit must hold also for a provider that reports no usage."""
    from ..deciding.view import BYTES_A_TOKEN, size_of

    # Each message is measured once, or a long conversation would take quadratic time.
    measured: Any = request.memo.get(__name__)
    count, sent = measured or (0, len(repr((request.instructions, request.tools))))
    for message in request.conversation[count : request.length]:
        sent += size_of(message) if "files" in message else len(repr([message]))
    request.memo[__name__] = request.length, sent
    received = len(repr((reply.text, reply.calls)))
    return Used(sent // BYTES_A_TOKEN, received // BYTES_A_TOKEN)


def _failure(frame: Frame, error: BaseException) -> TbError:
    agent, secrets = frame.declaration, frame.run.scrubber()
    family = getattr(error, "family", None)
    text = getattr(error, "message", "") if family else repr(error)
    message = secrets.scrub(f"the provider of {agent!r} failed: {text}")
    failure: TbError
    if family == SetupError.family:
        failure = SetupError(message, source=agent.source)
    elif isinstance(error, ContextTooLong):
        failure = ContextTooLong(message, source=agent.source)
    elif isinstance(error, UnreadableFile):
        failure = UnreadableFile(secrets.scrub(text), source=agent.source)
    else:
        wait = wait_asked_by(error)
        failure = ProviderError(message, retry_after=wait, source=agent.source)
        failure.unavailable = is_outage(error)
    failure.__cause__ = None if secrets.taint(error) else error
    return failure
