"""The events that every call and turn has. Rarer ones go through `Frame.trace`.

A stored run always makes these, so each is built in one step.
"""

from collections.abc import Awaitable

from msgspec.structs import replace

from .. import events
from ..deciding.exchange import CheckedReply
from ..errors import ContextTooLong, ProviderError, TbError
from ..provider import Finish
from .completing import names_of
from .frames import Frame, Start
from .tracer import Tracer, outcome_of

_FINISH_REASONS: dict[Finish, events.FinishReason] = {
    "done": "stop",
    "cut_off": "length",
    "too_long": "length",
    "refused": "content_filter",
    "broken": "error",
}


def traced(frame: Frame, tracer: Tracer, perform: Start) -> Awaitable[object]:
    """The call, between its two events."""
    target, parent = frame.declaration, frame.parent
    source = (parent and parent.statement()) or target.source
    tracer.send(
        events.Call(
            run_id=tracer.run_id,
            sequence=tracer.sequence + 1,
            time=tracer.clock.now(),
            position=frame.position,
            name=target.qualified,
            source=source,
            declared_as=target.kind,
            undo=frame.lane.unlimited,
            arguments=(
                tracer.call_payload(frame.position, target, frame.arguments)
                if tracer.payloads
                else None
            ),
        )
    )
    return _until_return(frame, tracer, perform, source)


async def _until_return(
    frame: Frame, tracer: Tracer, perform: Start, source: str | None
) -> object:
    started = tracer.clock.monotonic()
    outcome: events.Outcome = "done"
    result = kind = message = None
    try:
        result = await perform(frame)
        return result
    except BaseException as error:
        outcome = outcome_of(error)
        if isinstance(error, TbError):
            kind, message = type(error).__name__, error.message
        raise
    finally:
        # A parked run has had a new tracer at each resume, or has none.
        if latest := frame.run.tracer:
            latest.send(
                events.Return(
                    run_id=latest.run_id,
                    sequence=latest.sequence + 1,
                    time=latest.clock.now(),
                    position=frame.position,
                    name=frame.declaration.qualified,
                    source=source,
                    declared_as=frame.declaration.kind,
                    outcome=outcome,
                    seconds=latest.clock.monotonic() - started,
                    error=kind,
                    result=latest.payload(result) if latest.payloads else None,
                    message=message if latest.payloads else None,
                )
            )


def trace_reply(
    frame: Frame, tracer: Tracer, started: float, reply: CheckedReply
) -> None:
    used, finish = reply.tokens, reply.finish
    provider, requested_model = reply.passed_to or _asked(frame)
    # With more than 15 keywords, Python would pass them through a dict.
    turn = events.Turn(
        run_id=tracer.run_id,
        sequence=tracer.sequence + 1,
        time=tracer.clock.now(),
        position=frame.latest_position(),
        name=frame.declaration.qualified,
        source=frame.declaration.source,
        seconds=tracer.clock.monotonic() - started,
        provider=provider,
        requested_model=requested_model,
        model=reply.model,
        input_tokens=used.read,
        output_tokens=used.output,
        cache_read_tokens=used.cache_read,
        cost=reply.cost,
        finish=(
            "tool_call" if reply.calls and finish == "done" else _FINISH_REASONS[finish]
        ),
    )
    if used.cache_write or reply.shortening:
        turn = replace(
            turn, cache_write_tokens=used.cache_write, summary=reply.is_summary
        )
    if finish == "too_long":
        turn = replace(
            turn,
            cost=reply.cost if used.read else None,
            error=ContextTooLong.__name__,
            message=reply.text if tracer.payloads else None,
        )
    tracer.send(turn)


def trace_failed_turn(
    frame: Frame,
    tracer: Tracer,
    started: float,
    error: ProviderError,
    retried: bool,
) -> None:
    provider, requested_model = _asked(frame)
    frame.trace(
        events.Turn,
        seconds=tracer.clock.monotonic() - started,
        provider=provider,
        requested_model=requested_model,
        error=type(error).__name__,
        message=error.message,
        retried=retried,
    )


def _asked(frame: Frame) -> tuple[str | None, str | None]:
    """A replay may have no provider."""
    provider = frame.run.providers.get(frame.declaration)
    return names_of(provider) if provider else (None, None)


def trace_decision(
    frame: Frame, tracer: Tracer, position: str, target: str, arguments: object
) -> None:
    tracer.send(
        events.Decision(
            run_id=tracer.run_id,
            sequence=tracer.sequence + 1,
            time=tracer.clock.now(),
            position=position,
            name=frame.declaration.qualified,
            source=frame.declaration.source,
            target=target,
            arguments=tracer.payload(arguments) if tracer.payloads else None,
        )
    )
