"""How a call starts, and what each kind of declaration does when it is called."""

from collections.abc import Awaitable, Mapping
from functools import cache
from typing import Any

from ..declared.declarations import Arguments, Declaration, Kind
from ..declared.limits import MAX_CALL_DEPTH
from ..declared.terms import NO_CONDITIONS
from ..errors import BudgetExceeded, RunBudgetSpent
from ..values import work
from .admission import Admission
from .agents import run_agent
from .budget import AGENT_INVOCATION, STEP, TOOL_CALL
from .frames import NOTHING_LENT, Caller, Frame, Start
from .lanes import Halted
from .tracing import traced


def call(
    rt: Caller,
    target: Declaration,
    arguments: Arguments,
    lent: Mapping[str, object] = NOTHING_LENT,
) -> Awaitable[object]:
    """A call written in Python: by a generated body, or by the host."""
    if type(rt) is not Frame:
        return rt.call(target, arguments)
    rt.guard_and_trace(target)
    callee = rt.child(target, target.within_bounds(arguments), lent)
    rt.latest_call = rt.ordinal
    return start(callee)


def start(frame: Frame) -> Awaitable[object]:
    """Begin a call that has passed its caller's `guard`."""
    target, parent, run = frame.declaration, frame.parent, frame.run
    kind, tracer = target.kind, run.tracer
    if frame.depth > MAX_CALL_DEPTH and kind not in ("tool", "function"):
        message = f"{target!r} would be more than {MAX_CALL_DEPTH} calls deep"
        raise frame.exceeded(BudgetExceeded(message), "depth")
    terms = parent.declaration.uses[target] if parent else target.own_conditions
    perform = _PERFORM[kind]
    ledger = run.ledger if target in run.logged else None
    if terms is not NO_CONDITIONS or ledger is not None:
        admitting = _gated() if terms.gates else Admission
        frame.passage = admission = admitting(terms, perform, ledger)
        # Otherwise it is told of a failure from here, or by `handler_failed`.
        if admission.check(frame) or tracer:
            perform = admission.perform
    try:
        if kind != "function":
            frame.spend(STEP)
        if kind == "agent":
            frame.spend(AGENT_INVOCATION)
        return perform(frame) if tracer is None else traced(frame, tracer, perform)
    except (RunBudgetSpent, Halted) as error:
        if frame.passage:
            frame.passage.failed(frame, error, begun=False)
        raise


@cache
def _gated() -> type[Admission]:
    from .gates import GatedAdmission

    return GatedAdmission


def _use_tool(frame: Frame) -> Awaitable[object]:
    try:
        frame.spend(TOOL_CALL)
    except RunBudgetSpent as spent:
        raise frame.run.effects.refusal(frame, spent) from None
    if work.current_meter():
        # An agent begins a meter of its own whenever it next computes.
        if frame.parent and frame.parent.declaration is frame.agent:
            work.pause()
        else:
            work.begin()
    return frame.run.effects.tool(frame)


def _run_body(frame: Frame) -> Awaitable[object]:
    work.spend(work.CALL)
    body: Awaitable[object] = frame.declaration.signed(frame, **frame.arguments)
    return body


async def _compute(frame: Frame) -> object:
    return frame.declaration.signed(**frame.arguments)


def _ask_agent(frame: Frame) -> Awaitable[object]:
    agent: Any = frame.declaration
    return run_agent(frame, agent, start)


_PERFORM: Mapping[Kind, Start] = {
    "function": _compute,
    "tool": _use_tool,
    "skill": _run_body,
    "strategy": _run_body,
    "agent": _ask_agent,
}
