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
from ..declared.terms import NO_CONDITIONS
from ..errors import BudgetExceeded, RunBudgetSpent, TbError
from ..values import work
from .admission import Admission
from .agents import run_agent
from .budget import CALL_UNITS, TOOL_CALL
from .frames import NOTHING_LENT, Caller, Frame, Start
from .lanes import Halted
from .tracer import Tracer, outcome_of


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
    return start(rt.child(target, target.within_bounds(arguments), lent))


def start(frame: Frame) -> Awaitable[object]:
    """Begin a call that has passed its caller's `guard`."""
    target, parent, run = frame.declaration, frame.parent, frame.run
    if frame.depth > MAX_CALL_DEPTH and target.kind not in ("tool", "function"):
        message = f"{target!r} would be more than {MAX_CALL_DEPTH} calls deep"
        raise frame.exceeded(BudgetExceeded(message), "depth")
    terms = parent.declaration.uses[target] if parent else target.own_conditions
    ledger = run.ledger_for(target) if run.ledger else None
    if terms is NO_CONDITIONS and ledger is None:
        return _begin(frame, _perform)
    frame.passage = admission = Admission(frame, terms, ledger)
    admission.check()
    if not admission.needs_more:
        frame.passage = None
        return _begin(frame, _perform)
    try:
        return _begin(frame, lambda _: admission.perform(_perform))
    except (RunBudgetSpent, Halted) as error:
        admission.failed(error, begun=False)
        raise


def _begin(frame: Frame, perform: Start) -> Awaitable[object]:
    target = frame.declaration
    for unit in CALL_UNITS[target.kind]:
        if limit := frame.lane.reserve(unit):
            raise frame.out_of(limit)
    tracer = frame.run.tracer
    if tracer is None:
        return perform(frame)
    source = (frame.parent and frame.parent.statement()) or target.source
    frame.trace(
        events.Call,
        frame.position,
        source,
        declared_as=target.kind,
        arguments=tracer.payloads and target.named(frame.arguments),
        undo=frame.lane.unlimited,
    )
    return _until_return(frame, perform, tracer, source)


def _perform(frame: Frame) -> Awaitable[object]:
    match target := frame.declaration:
        case ToolDeclaration():
            if limit := frame.lane.reserve(TOOL_CALL):
                raise frame.run.effects.refusal(frame, frame.out_of(limit))
            if work.current_meter():
                # An agent begins a meter of its own whenever it next computes.
                if frame.parent and frame.parent.declaration is frame.agent:
                    work.pause()
                else:
                    work.begin()
            return frame.run.effects.tool(frame)
        case AgentDeclaration():
            return run_agent(frame, target, start)
        case Routine():
            work.spend(work.CALL)
            body: Awaitable[object] = target.signed(frame, **frame.arguments)
            return body
        case Function():
            return _compute(frame)


async def _compute(frame: Frame) -> object:
    return frame.declaration.signed(**frame.arguments)


async def _until_return(
    frame: Frame, perform: Start, tracer: Tracer, source: str | None
) -> object:
    started = tracer.clock.monotonic()
    ending: dict[str, object] = {}
    try:
        result = await perform(frame)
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
