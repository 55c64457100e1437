"""Agents: who may call one, what it sees, and who decides for it."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from .. import events
from ..deciding.conversation import Conversation
from ..deciding.decisions import DecisionLoop
from ..deciding.menu import Menu
from ..errors import CallerNotAllowed
from ..provider import Json
from ..running.budget import AGENT_INVOCATION, STEP
from ..running.frames import Caller, Frame, not_a_runtime
from ..values.json_form import to_json
from ..values.scalars import NOTHING, Codec, Mismatch
from .declarations import Arguments, Declaration, declaration_of

R_co = TypeVar("R_co", covariant=True)


class Agent(Generic[R_co]):
    """The base of every generated agent, by the type of its answer."""

    name: ClassVar[str | None] = None  # the `.tb` name, if the class's has to differ
    responsibility: ClassVar[str]
    uses: ClassVar[Sequence[object]] = ()
    callable_by: ClassVar[Sequence[str]] = ()
    memory: ClassVar[Sequence[str]] = ()

    def __init__(self, rt: Caller, /, **lent: object) -> None:
        """`lent` are locals of the caller, for automatic selection only."""
        if not isinstance(rt, Caller):
            raise not_a_runtime(rt, type(self).__name__)
        self._rt = rt
        self._lent = lent

    def decide(self, /, **inputs: object) -> Awaitable[R_co]:
        # The answer is checked against `gives` where the model gives it.
        answer: Awaitable[Any] = self._rt._call(
            declaration_of(self), inputs, self._lent
        )
        return answer


class AgentDeclaration(Declaration):
    kind = "agent"
    units = (STEP, AGENT_INVOCATION)
    responsibility: str
    callable_by: Sequence[str]

    @cached_property
    def menu(self) -> Menu:
        return Menu(self)

    @cached_property
    def bare(self) -> bool:
        """Whether it has no signature. `takes` requires `gives`."""
        return self.result is NOTHING

    def admit(self, caller: Frame) -> None:
        if repr(caller.declaration) not in self.callable_by:
            raise CallerNotAllowed(
                f"{caller.declaration!r} is not in the `callable_by` of {self!r}"
            )

    def perform(self, frame: Frame) -> Awaitable[object]:
        frame.agent = self
        if self.qualified not in frame.run.launch.guided:
            return self._select(frame)
        inputs: dict[str, Json] = dict(frame.run.launch.inputs) if self.bare else {}
        for name, value in _given(frame).items():
            inputs[name] = to_json(value)
        return DecisionLoop(Conversation(frame, self, inputs)).run()

    async def _select(self, frame: Frame) -> object:
        """Run the only capability. The run's set-up check saw that all of it fits."""
        (target,) = self.uses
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
        if tracer := frame.run.tracer:
            tracer.emit(
                events.Decision,
                frame,
                None,
                self.source,
                target=target.name,
                automatic=True,
                arguments=target.named(arguments),
            )
        result = await frame.enter(target, arguments)
        return None if self.bare else _widened(self.result, result)


def _widened(codec: Codec, value: object) -> object:
    """The types fit, yet an Int can be too large for a Float."""
    try:
        return codec.check(value)
    except Mismatch as mismatch:
        raise mismatch.invalid() from None


def is_bare(declaration: Declaration) -> bool:
    return isinstance(declaration, AgentDeclaration) and declaration.bare


def _given(frame: Frame) -> dict[str, object]:
    """An agent's `takes`, or without a signature its caller's, by `.tb` name."""
    while frame.parent and is_bare(frame.declaration):
        frame = frame.parent
    return frame.declaration.named(frame.arguments)
