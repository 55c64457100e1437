"""Who decides for an agent: its model, or with one capability and none, nobody."""

from collections.abc import Awaitable

from .. import events
from ..deciding.conversation import Conversation
from ..deciding.menu import menu_of
from ..deciding.showing import Shown, shown_by_name
from ..declared.declarations import (
    AgentDeclaration,
    Arguments,
    Declaration,
    passes_inputs_on,
)
from ..values import Mismatch, work
from .decisions import decide
from .frames import Frame, Start
from .invocation import Invocation


def run_agent(frame: Frame, agent: AgentDeclaration, start: Start) -> Awaitable[object]:
    launch, frame.agent = frame.run.launch, agent
    if agent.qualified not in launch.with_model:
        return _select(frame, agent, start)
    if agent.has_signature:
        given = shown_by_name(frame.arguments, agent.parameters)
    else:
        giver, hosts = _giver(frame), launch.inputs_shown or Shown(dict(launch.inputs))
        given = shown_by_name(giver.arguments, giver.declaration.parameters)
        given = Shown(hosts.data | given.data, [*hosts.files, *given.files])
    talk = Conversation(launch.history.get(agent.qualified, ()), given)
    return decide(Invocation(frame, menu_of(agent), talk, start))


async def _select(frame: Frame, agent: AgentDeclaration, start: Start) -> object:
    """Run the only capability. The run's set-up check saw that all of it fits."""
    (target,) = agent.uses
    frame.guard_and_trace(target)
    try:
        arguments = _selected_arguments(frame, target)
    except Mismatch as mismatch:  # an Int too large for a Float, or a constraint
        raise mismatch.invalid() from None
    frame.trace(
        events.Decision,
        target=target.name,
        automatic=True,
        arguments=target.named(arguments),
    )
    result = await start(frame.child(target, arguments))
    if not work.current_meter():
        work.begin()
    if not agent.has_signature:
        return None
    try:
        result = agent.result.check(result)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None
    if agent.answer_check:
        frame.check_answer(agent.answer_check, result)
    return result


def _selected_arguments(frame: Frame, target: Declaration) -> Arguments:
    giver, terms = _giver(frame), frame.declaration.uses[target]
    pinned = terms.pinned(frame, frame.arguments, frame.run.launch.labels)
    given, inputs = giver.declaration.named(giver.arguments), frame.run.launch.inputs
    arguments = Arguments()
    for slot in target.parameters.slots:
        if slot.name in pinned:
            arguments[slot.python] = pinned[slot.name]
        elif slot.name in given:
            arguments[slot.python] = given[slot.name]
        elif slot.python in frame.lent:
            arguments[slot.python] = frame.lent[slot.python]
        elif slot.name in inputs and passes_inputs_on(frame.declaration):
            arguments[slot.python] = slot.codec.decode(inputs[slot.name])
        elif not slot.required:
            arguments[slot.python] = slot.default
    return target.parameters.replace(target.parameters.check(arguments), pinned)


def _giver(frame: Frame) -> Frame:
    """The call whose arguments are an agent's: its own, or without a signature its
    caller's."""
    while frame.parent and passes_inputs_on(frame.declaration):
        frame = frame.parent
    return frame
