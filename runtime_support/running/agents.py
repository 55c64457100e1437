"""Who decides for an agent: its model, or with one capability and none, nobody."""

from collections.abc import Awaitable

from .. import events
from ..deciding.conversation import Conversation
from ..declared.declarations import AgentDeclaration, Arguments, passes_inputs_on
from ..provider import Json
from ..values.json_form import to_json
from ..values.scalars import Codec, Mismatch
from .decisions import DecisionLoop
from .frames import Frame, Start


def run_agent(frame: Frame, agent: AgentDeclaration, start: Start) -> Awaitable[object]:
    launch, frame.agent = frame.run.launch, agent
    if agent.qualified not in launch.with_model:
        return _select(frame, agent, start)
    inputs: dict[str, Json] = {} if agent.has_signature else dict(launch.inputs)
    for name, value in _given(frame).items():
        inputs[name] = to_json(value)
    talk = Conversation(launch.history.get(agent.qualified, ()), inputs)
    return DecisionLoop(frame, agent, talk, start).run()


async def _select(frame: Frame, agent: AgentDeclaration, start: Start) -> object:
    """Run the only capability. The run's set-up check saw that all of it fits."""
    (target,) = agent.uses
    given, arguments = _given(frame), Arguments()
    for slot in target.parameters.slots:
        if slot.name in given:
            value = _widened(slot.codec, given[slot.name])
        elif slot.python in frame.lent:
            value = _widened(slot.codec, frame.lent[slot.python])
        else:
            value = slot.codec.decode(frame.run.launch.inputs[slot.name], 0, False)
        arguments[slot.python] = value
    frame.guard_and_trace(target)
    frame.trace(
        events.Decision,
        target=target.name,
        automatic=True,
        arguments=target.named(arguments),
    )
    result = await start(frame.child(target, arguments))
    return _widened(agent.result, result) if agent.has_signature else None


def _widened(codec: Codec, value: object) -> object:
    """The types fit, yet an Int can be too large for a Float."""
    try:
        return codec.check(value)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def _given(frame: Frame) -> dict[str, object]:
    """An agent's `takes`, or without a signature its caller's, by `.tb` name."""
    while frame.parent and passes_inputs_on(frame.declaration):
        frame = frame.parent
    return frame.declaration.named(frame.arguments)
