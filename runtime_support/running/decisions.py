"""The decision loop. Nothing that a model says takes effect unless it passes here."""

from .. import events
from ..deciding.conversation import Conversation
from ..deciding.exchange import CheckedReply
from ..deciding.menu import (
    GIVE,
    GIVE_UP,
    LONGEST_WIRE_NAME,
    read_arguments,
    read_reason,
)
from ..declared.declarations import (
    AgentDeclaration,
    Arguments,
    Declaration,
    ToolDeclaration,
)
from ..errors import (
    AuthorityError,
    BudgetExceeded,
    BusinessError,
    CapabilityNotAllowed,
    ProviderError,
    RunFailed,
    Stopped,
)
from ..provider import ToolCall
from ..values.json_form import json_text_of
from ..values.scalars import Mismatch
from .budget import CALL_UNITS, TOOL_CALL
from .frames import Frame, Start
from .turns import Turns

_MOST_WASTED_REPLIES = 3
_NO_ANSWER = object()
_UNUSABLE = {"cut_off": "was cut off", "refused": "was a refusal"}


class _Refused(Exception):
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


class DecisionLoop:
    def __init__(
        self, frame: Frame, agent: AgentDeclaration, talk: Conversation, start: Start
    ) -> None:
        self.frame = frame
        self.agent = agent
        self.talk = talk
        self.start = start
        self.turns = Turns(frame, agent, talk)
        self.menu = self.turns.menu
        self.tracer = frame.run.tracer
        # Of the latest reply: how many choices were read, and which were refused.
        self.choices = 0
        self.refusals: list[_Refused] = []

    async def run(self) -> object:
        turns, wasted = self.turns, 0
        while turns.steps_left:
            reply = await turns.next_reply()
            if reply.finish != "done":
                why = f": {reply.text[-300:]}" if reply.text else ""
                message = f"the reply to {self.agent!r} {_UNUSABLE[reply.finish]}{why}"
                raise self._failure(ProviderError, message)
            self.choices, self.refusals = 0, []
            answer = await self._calls(reply) if reply.calls else self._prose(reply)
            if answer is not _NO_ANSWER:
                if turns.streams:
                    turns.finish_stream(str(answer))
                self.frame.run.conversations[self.agent] = self.talk.messages
                return answer
            wasted = wasted + 1 if len(self.refusals) == self.choices else 0
            if wasted == _MOST_WASTED_REPLIES and turns.steps_left:
                raise self._wasted()
        raise self.frame.exceeded(
            BudgetExceeded(
                f"{self.agent!r} gave no answer within its max_agent_steps of "
                f"{turns.step_limit}",
                source=self.agent.source,
            ),
            "max_agent_steps",
        )

    def _prose(self, reply: CheckedReply) -> object:
        self.talk.hear(reply)
        self.choices = 1
        try:
            if not reply.text.strip():
                raise _Refused("the reply is empty")
            try:
                answer = self.menu.read_prose(reply.text)
            except Mismatch as mismatch:
                reason = f"the answer is not JSON for {self.menu.result.name}"
                raise _Refused(reason, mismatch.invalid().message) from None
        except _Refused as refused:
            self._refuse(GIVE, refused)
            self.talk.tell(f"Refused: {refused}. Call one of your tools.")
            return _NO_ANSWER
        self._decided(GIVE, {"result": answer})
        return answer

    async def _calls(self, reply: CheckedReply) -> object:
        talk, answer = self.talk, _NO_ANSWER
        seen: set[tuple[str, str, str]] = set()
        for sent, call in zip(reply.calls, talk.hear(reply), strict=True):
            self.choices += 1
            name = call["name"]
            try:
                if answer is not _NO_ANSWER:
                    raise _Refused("the answer was given already")
                # A stutter on the wire must not become a second payment.
                if (identity := (sent["id"], name, sent["arguments"])) in seen:
                    raise _Refused("this very call, with this id, was just made")
                seen.add(identity)
                if name in (GIVE, GIVE_UP):
                    answer = self._finish(call)
                    continue
                target, arguments = self._check(call)
            except _Refused as refused:
                self._refuse(name, refused)
                talk.answer(call, f"Refused: {refused}.", error=True)
                continue
            try:
                result = await self.start(self.frame.child(target, arguments))
                talk.answer(call, json_text_of(target.result, result))
            except BusinessError as error:
                talk.answer(call, f"Failed: {error.message}", error=True)
            except Stopped as stop:
                if not isinstance(target, ToolDeclaration):
                    raise
                # A tool stops only at its own gate.
                talk.answer(call, f"Not run: {stop.message}", error=True)
        return answer

    def _finish(self, call: ToolCall) -> object:
        try:
            if call["name"] == GIVE:
                answer = self.menu.read_give(call["arguments"])
                self._decided(GIVE, {"result": answer})
                self.talk.answer(call, "Accepted.")
                return answer
            reason = read_reason(call["arguments"])
        except Mismatch as mismatch:
            raise _ill_typed(mismatch) from None
        self._decided(GIVE_UP, {"reason": reason})
        message = f"{self.agent!r} gave up: {reason}"
        raise BusinessError(message, source=self.agent.source)

    def _check(self, call: ToolCall) -> tuple[Declaration, Arguments]:
        target = self.menu.capabilities.get(call["name"])
        if target is None:
            names = ", ".join(tool["name"] for tool in self.turns.offered)
            reason = f"it is not in the `uses` of {self.agent.name}"
            raise _Refused(reason, f"you may call: {names}", CapabilityNotAllowed)
        if not self.turns.steps_left:
            raise _Refused(f"the last step offers only {GIVE} and {GIVE_UP}")
        try:
            self.frame.guard(target)
            arguments = read_arguments(target.parameters, call["arguments"])
        except AuthorityError as error:
            raise _Refused(error.message, fails_as=type(error)) from None
        except Mismatch as mismatch:
            raise _ill_typed(mismatch) from None
        if self.tracer:
            self._trace_choice(target, arguments)
        return target, arguments

    def _trace_choice(self, target: Declaration, arguments: Arguments) -> None:
        """As a refusal if a budget is about to end the run instead."""
        units = CALL_UNITS[target.kind] + (
            (TOOL_CALL,) if target.kind == "tool" else ()
        )
        if limit := next(filter(None, map(self.frame.lane.would_refuse, units)), None):
            self._refuse(target.name, _Refused(f"the run has spent its {limit}"))
        else:
            self._decided(target.name, target.named(arguments))

    def _decided(self, target: str, arguments: object) -> None:
        if self.tracer:
            self.frame.trace(
                events.Decision, *self._place(), target=target, arguments=arguments
            )

    def _refuse(self, target: str, refused: _Refused) -> None:
        self.refusals.append(refused)
        if self.tracer:
            self.frame.trace(
                events.Refusal,
                *self._place(),
                target=_quotable(target),
                reason=refused.reason,
                detail=refused.detail or None,
            )

    def _place(self) -> tuple[str, str | None]:
        return f"{self.turns.position}.{self.choices}", self.agent.source

    def _wasted(self) -> RunFailed:
        overreach = (r for r in self.refusals if r.fails_as is not ProviderError)
        refused = next(overreach, self.refusals[-1])
        return self._failure(
            refused.fails_as,
            f"{_MOST_WASTED_REPLIES} replies in a row to {self.agent!r} had nothing "
            f"acceptable; the last was refused because {refused}",
        )

    def _failure(self, kind: type[RunFailed], message: str) -> RunFailed:
        failure = kind(message, source=self.agent.source)
        failure.positions = (self.turns.position,)
        return failure


def _ill_typed(mismatch: Mismatch) -> _Refused:
    return _Refused("the arguments do not fit", mismatch.invalid().message)


def _quotable(name: str) -> str:
    """A name that a model made up can be any text of any length."""
    return name[:LONGEST_WIRE_NAME].encode(errors="backslashreplace").decode()
