"""How a call starts, and what each kind of declaration does when it is called."""

from collections.abc import Awaitable, Mapping

from .. import events
from ..declared.declarations import (
    AgentDeclaration,
    Arguments,
    Declaration,
    Function,
    Routine,
    ToolDeclaration,
)
from ..declared.limits import MAX_CALL_DEPTH
from ..declared.terms import Gate
from ..errors import BudgetExceeded, TbError
from .agents import run_agent
from .budget import CALL_UNITS, TOOL_CALL
from .frames import NOTHING_LENT, Caller, Frame
from .tracer import Tracer, outcome_of
from .waits import pass_gate


def call(
    rt: Caller,
    target: Declaration,
    arguments: Arguments,
    lent: Mapping[str, object] = NOTHING_LENT,
) -> Awaitable[object]:
    """A call written in Python: by a generated body, or by the host."""
    if not isinstance(rt, Frame):
        return rt.call(target, arguments)
    rt.guard_and_trace(target)
    return start(rt.child(target, checked(target, arguments), lent))


def checked(target: Declaration, arguments: Arguments) -> Arguments:
    """The compiler has proved a body's arguments well typed, but not within bounds."""
    return arguments


def start(frame: Frame) -> Awaitable[object]:
    """Begin a call that has passed its caller's `guard`."""
    target = frame.declaration
    if frame.depth > MAX_CALL_DEPTH and target.kind not in ("tool", "function"):
        message = f"{target!r} would be more than {MAX_CALL_DEPTH} calls deep"
        raise frame.exceeded(BudgetExceeded(message), "depth")
    for unit in CALL_UNITS[target.kind]:
        frame.spend(unit)
    tracer = frame.run.tracer
    if tracer is None:
        return _perform(frame)
    source = (frame.parent and frame.parent.statement()) or target.source
    frame.trace(
        events.Call,
        frame.position,
        source,
        declared_as=target.kind,
        arguments=tracer.payloads and target.named(frame.arguments),
    )
    return _until_return(frame, tracer, source)


def _perform(frame: Frame) -> Awaitable[object]:
    match target := frame.declaration:
        case ToolDeclaration():
            return _act_if_approved(frame, target.gate) if target.gate else _act(frame)
        case AgentDeclaration():
            return run_agent(frame, target, start)
        case Routine():
            body: Awaitable[object] = target.signed(frame, **frame.arguments)
            return body
        case Function():
            return _compute(frame)


async def _act_if_approved(frame: Frame, gate: Gate) -> object:
    await pass_gate(frame, gate)
    return await _act(frame)


def _act(frame: Frame) -> Awaitable[object]:
    frame.spend(TOOL_CALL)
    return frame.run.effects.tool(frame)


async def _compute(frame: Frame) -> object:
    return frame.declaration.signed(**frame.arguments)


async def _until_return(frame: Frame, tracer: Tracer, source: str | None) -> object:
    started = tracer.clock.monotonic()
    ending: dict[str, object] = {}
    try:
        result = await _perform(frame)
        ending = {"outcome": "done", "result": result}
        return result
    except BaseException as error:
        ending = {"outcome": outcome_of(error)}
        if isinstance(error, TbError):
            ending |= {"error": type(error).__name__, "message": error.message}
        raise
    finally:
        frame.trace(
            events.Return,
            frame.position,
            source,
            declared_as=frame.declaration.kind,
            seconds=tracer.clock.monotonic() - started,
            **ending,
        )
