"""One call of an agent that has a model: what its turns and its choices share."""

from .. import events
from ..deciding.conversation import Conversation
from ..deciding.exchange import Progress
from ..deciding.menu import LONGEST_WIRE_NAME, Menu
from ..declared.limits import DEFAULT_AGENT_STEPS
from ..errors import ProviderError, RunFailed
from ..provider import ToolCall
from .frames import Frame, Start
from .tracing import trace_decision

_BEGINNING = Progress()


class Refused(Exception):
    """`reason` is safe to trace. `detail` may quote values, and is for the model."""

    def __init__(
        self,
        reason: str,
        detail: str = "",
        fails_as: type[RunFailed] = ProviderError,
    ) -> None:
        self.reason = reason
        self.detail = detail
        self.fails_as = fails_as

    def __str__(self) -> str:
        return f"{self.reason} ({self.detail})" if self.detail else self.reason


class Invocation:
    turn: int  # the latest one's ordinal
    started: float  # when that began, if it is traced
    streamed: list[str]  # of its text, if the answer is streamed
    failed_checks = 0  # of answers

    def __init__(
        self, frame: Frame, menu: Menu, talk: Conversation, start: Start
    ) -> None:
        self.frame = frame
        self.menu = menu
        self.talk = talk
        self.start = start
        self.steps_left = frame.run.budget.limits.max_agent_steps or DEFAULT_AGENT_STEPS
        self.attempt = 0  # how many turns in a row have failed
        self.memo: dict[str, object] = {}
        # These three are of the latest reply.
        self.count = 0  # the choices read
        self.refusals: list[Refused] = []
        self.all_succeeded = True
        self.progress = _BEGINNING
        if talk.inputs_at:
            self.progress = Progress(talk.inputs_at, False, talk.shortened)

    def position(self) -> str:
        """Of the latest turn."""
        return f"{self.frame.position}.{self.turn}"

    def pass_over(self, call: ToolCall, reason: str) -> None:
        """Refuse a call without reading it."""
        self.count += 1
        self.refuse(call, Refused(reason))

    def refuse(self, call: ToolCall, refused: Refused) -> None:
        self.refusals.append(refused)
        self.trace_refusal(call["name"], refused)
        self.talk.answer(call, f"Refused: {refused}.", error=True)

    def trace_decision(self, target: str, arguments: object) -> None:
        if tracer := self.frame.run.tracer:
            position = f"{self.position()}.{self.count}"
            trace_decision(self.frame, tracer, position, target, arguments)

    def trace_refusal(self, target: str, refused: Refused) -> None:
        # A name that a model made up can be any text of any length.
        name = target[:LONGEST_WIRE_NAME].encode(errors="backslashreplace").decode()
        self.frame.trace(
            events.Refusal,
            f"{self.position()}.{self.count}",
            target=name,
            reason=refused.reason,
            detail=refused.detail or None,
        )
