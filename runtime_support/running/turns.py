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
from .tracing import trace_failed_turn

# The tools stay as they were: cached prefixes and signed reasoning depend on them.
_LAST_STEP = f"This is your last step for this request. Call {GIVE} now."


def next_request(this: Invocation) -> TurnRequest:
    frame, menu, messages = this.frame, this.menu, this.talk.messages
    frame.spend(PROVIDER_CALL)
    if this.steps_left == 1 and not this.progress.last_step:
        _begin_last_step(this)
    frame.ordinal = this.turn = frame.ordinal + 1
    request = TurnRequest(
        menu.agent_name,
        menu.instructions,
        this.talk.inputs,
        messages,
        menu.everything,
        this.attempt,
        this.memo,
        len(messages),
        this.progress,
    )
    if frame.run.options.stream:
        _listen(this, request)
    if frame.run.tracer:
        this.started = frame.run.tracer.clock.monotonic()
    return request


def wait_after(this: Invocation, error: ProviderError) -> float | None:
    """The seconds until a failed turn is tried again, if it is."""
    this.steps_left -= 1
    this.attempt += 1
    wait = error.retry_after if this.steps_left else None
    if tracer := this.frame.run.tracer:
        trace_failed_turn(this.frame, tracer, this.started, error, wait is not None)
    return wait


def _begin_last_step(this: Invocation) -> None:
    this.progress = replace(this.progress, last_step=True)
    if this.menu.capabilities:
        this.talk.tell(_LAST_STEP)


def made_room(this: Invocation, reply: CheckedReply) -> bool:
    """Note how the turn shortened the conversation, and say if that was all.

    Making room takes turns, but none of the steps.
    """
    if reply.shortening is None:
        this.progress = replace(this.progress, window=reply.window)
        return True
    this.talk.shorten(reply.shortening)
    this.progress = replace(this.progress, shortened=True)
    return reply.is_summary


def _listen(this: Invocation, request: TurnRequest) -> None:
    request.on_reasoning = partial(_stream, this, events.Reasoning, this.position())
    if this.menu.result is TEXT:
        this.streamed = []
        on_text = partial(_stream, this, events.Text, this.position())
        request.on_text = AnswerFilter(request.tools, on_text, request.on_reasoning)


def _stream(
    this: Invocation, kind: type[events.Piece], position: str, text: str
) -> None:
    if text:
        if kind is events.Text:
            this.streamed.append(text)
        this.frame.trace(kind, position, text=text)


def finish_stream(this: Invocation, answer: object) -> None:
    """See that the pieces at the last position add up to a Text answer."""
    if not (this.menu.result is TEXT and isinstance(answer, str)):
        return
    so_far = "".join(this.streamed)
    if answer.startswith(so_far):
        _stream(this, events.Text, this.position(), answer[len(so_far) :])
    else:
        _stream(this, events.Text, this.frame.next_position(), answer)
