"""An agent's turns with its model: asking, retrying, streaming and keeping count."""

from functools import partial

from msgspec.structs import replace

from .. import events
from ..deciding.exchange import CheckedReply, TurnRequest
from ..deciding.menu import GIVE
from ..deciding.prose import AnswerFilter
from ..errors import ProviderError
from ..values import TEXT
from .budget import PROVIDER_CALL
from .invocation import Invocation
from .tracing import trace_failed_turn, trace_reply

# The tools stay as they were: cached prefixes and signed reasoning depend on them.
_LAST_STEP = f"This is your last step for this request. Call {GIVE} now."


async def next_reply(this: Invocation) -> CheckedReply:
    """A reply to act on. Making room for it takes turns, but none of the steps."""
    frame, menu, talk, attempt = this.frame, this.menu, this.talk, 0
    run = frame.run
    while True:
        frame.spend(PROVIDER_CALL)
        if this.steps_left == 1 and not this.progress.last_step:
            _begin_last_step(this)
        this.position = position = frame.next_position()
        request = TurnRequest(
            menu.agent_name,
            menu.instructions,
            talk.inputs,
            talk.messages,
            menu.everything,
            attempt,
            this.memo,
            len(talk.messages),
            this.progress,
        )
        if run.options.stream:
            _listen(this, request)
        if tracer := run.tracer:
            started = tracer.clock.monotonic()
        try:
            reply = await run.effects.turn(frame, position, request)
        except ProviderError as error:
            this.steps_left -= 1
            wait = error.retry_after if this.steps_left else None
            if tracer:
                retried = wait is not None
                trace_failed_turn(frame, tracer, position, started, error, retried)
            if wait is None:
                raise
        else:
            if not (run.budget.by_lane and frame.lane.replays_reply()):
                run.budget.charge(reply.tokens, reply.cost)
            if tracer:
                trace_reply(frame, tracer, position, started, reply)
            if not ((reply.shortening or reply.window) and _made_room(this, reply)):
                this.steps_left -= 1
                return reply
            attempt = 0
            continue
        await run.effects.back_off(frame, position, wait)
        attempt += 1


def _begin_last_step(this: Invocation) -> None:
    this.progress = replace(this.progress, last_step=True)
    if this.menu.capabilities:
        this.talk.tell(_LAST_STEP)


def _made_room(this: Invocation, reply: CheckedReply) -> bool:
    """Note how the turn shortened the conversation, and say if that was all."""
    if reply.shortening is None:
        this.progress = replace(this.progress, window=reply.window)
        return True
    this.talk.shorten(reply.shortening)
    this.progress = replace(this.progress, shortened=True)
    return reply.is_summary


def _listen(this: Invocation, request: TurnRequest) -> None:
    request.on_reasoning = partial(_stream, this, events.Reasoning, this.position)
    if this.menu.result is TEXT:
        this.streamed = []
        on_text = partial(_stream, this, events.Text, this.position)
        request.on_text = AnswerFilter(request.tools, on_text, request.on_reasoning)


def _stream(
    this: Invocation, kind: type[events.Piece], position: str, text: str
) -> None:
    if text:
        if kind is events.Text:
            this.streamed.append(text)
        this.frame.trace(kind, position, text=text)


def finish_stream(this: Invocation, answer: str) -> None:
    """See that the pieces at the last position add up to the answer."""
    so_far = "".join(this.streamed)
    if answer.startswith(so_far):
        _stream(this, events.Text, this.position, answer[len(so_far) :])
    else:
        _stream(this, events.Text, this.frame.next_position(), answer)
