"""The decision loop. Nothing that a model says takes effect unless it passes here.

A reply comes from `turns`. Each capability that it chose goes through `choices`, which
guards it and hands it to `calls.start`; an answer is read here.
"""

from ..deciding.closing import NOT_STARTED
from ..deciding.exchange import CheckedReply
from ..deciding.menu import ENDINGS, GIVE, GIVE_UP, read_reason
from ..errors import BudgetExceeded, BusinessError, ProviderError, RunFailed
from ..provider import ToolCall
from ..values import NOTHING, Mismatch, work
from .choices import NO_ANSWER, Choices, Refused, ill_typed
from .frames import Start
from .turns import Turns

_MOST_WASTED_REPLIES = 3
_MOST_FAILED_CHECKS = 3
_UNUSABLE = {"cut_off": "was cut off", "refused": "was a refusal"}


class DecisionLoop:
    def __init__(self, turns: Turns, start: Start) -> None:
        self.turns = turns
        self.frame = turns.frame
        self.agent = turns.agent
        self.talk = turns.talk
        self.choices = Choices(turns, start)
        self.failed_checks = 0

    async def run(self) -> object:
        turns, choices, talk, wasted = self.turns, self.choices, self.talk, 0
        conversations = self.frame.run.conversations
        conversations[self.agent] = talk.messages
        try:
            while turns.steps_left:
                if work.current_meter():
                    work.pause()
                reply = await turns.next_reply()
                if reply.finish in _UNUSABLE:
                    raise self._unusable(reply)
                calls, answer = talk.hear(reply), NO_ANSWER
                choices.count, choices.refusals, choices.all_succeeded = 0, [], True
                if reply.format == 1:
                    answer = await self._in_format_1(reply, calls)
                elif not calls:
                    answer = self._prose(reply)
                elif len(calls) > 1:
                    answer = await self._several(reply.calls, calls)
                elif calls[0]["name"] in ENDINGS:
                    answer = self._finish(calls[0])
                else:
                    await choices.make(calls[0])
                if answer is not NO_ANSWER:
                    if turns.streams:
                        turns.finish_stream(str(answer))
                    return answer
                wasted = wasted + 1 if len(choices.refusals) == choices.count else 0
                if wasted == _MOST_WASTED_REPLIES and turns.steps_left:
                    raise self._wasted()
        finally:
            # Another invocation of this agent may have begun meanwhile.
            conversations[self.agent] = talk.messages
            work.begin()
        raise self._out_of_steps()

    async def _in_format_1(self, reply: CheckedReply, calls: list[ToolCall]) -> object:
        from . import format_1

        if calls:
            return await format_1.follow(self.choices, reply.calls, calls, self._finish)
        if reason := format_1.refusal_of_prose(self.turns.menu, reply.text):
            return self._refuse_prose(Refused(reason))
        return self._prose(reply)

    def _prose(self, reply: CheckedReply) -> object:
        menu, self.choices.count = self.turns.menu, 1
        if reply.finish == "broken":
            refused = Refused("the call was malformed, or written as text")
        elif not reply.text.strip() and menu.result is not NOTHING:
            refused = Refused("the reply is empty")
        else:
            try:
                answer = menu.read_prose(reply.text)
                if not (objection := self._objection_to(answer)):
                    return answer
                self.talk.tell(objection)
                return NO_ANSWER
            except Mismatch as mismatch:
                reason = f"the answer is not JSON for {menu.result.name}"
                refused = Refused(reason, mismatch.invalid().message)
        return self._refuse_prose(refused)

    def _refuse_prose(self, refused: Refused) -> object:
        choices = self.choices
        choices.count = 1
        choices.refusals.append(refused)
        choices.trace_refusal(GIVE, refused)
        self.talk.tell(f"Refused: {refused}. Make a real call to one of your tools.")
        return NO_ANSWER

    async def _several(self, sent: list[ToolCall], calls: list[ToolCall]) -> object:
        """`calls` are those `sent`, with ids made unique."""
        choices, answer = self.choices, NO_ANSWER
        # A stutter on the wire must not become a second payment.
        originals: dict[tuple[str, str, str], ToolCall] = {}
        for as_sent, call in zip(sent, calls, strict=True):
            originals.setdefault((as_sent["id"], call["name"], call["arguments"]), call)
        distinct = list(originals.values())
        ends = (n for n, call in enumerate(distinct) if call["name"] in ENDINGS)
        end = next(ends, len(distinct))
        answered_before = len(self.talk.messages)
        try:
            for group in choices.together(distinct[:end]):
                await (
                    choices.make_at_once(group) if group[1:] else choices.make(*group)
                )
            choices.all_succeeded &= all(c["name"] == GIVE for c in distinct[end:])
            for call in distinct[end:]:
                if call["name"] in ENDINGS and answer is NO_ANSWER:
                    answer = self._finish(call)
                else:
                    choices.pass_over(call, "it comes after an answer")
            if len(distinct) < len(calls):
                made = {call["id"] for call in distinct}
                for call in (call for call in calls if call["id"] not in made):
                    choices.pass_over(
                        call, "this very call, with this id, was just made"
                    )
        except BaseException:
            answered = {m.get("id") for m in self.talk.messages[answered_before:]}
            for call in (call for call in calls if call["id"] not in answered):
                self.talk.answer(call, NOT_STARTED, error=True)
            raise
        return answer

    def _finish(self, call: ToolCall) -> object:
        choices = self.choices
        if call["name"] == GIVE and not choices.all_succeeded:
            choices.pass_over(call, "another call in this reply failed or did not run")
            return NO_ANSWER
        choices.count += 1
        try:
            if call["name"] == GIVE_UP:
                raise self._given_up(call, read_reason(call["arguments"]))
            answer = self.turns.menu.read_give(call["arguments"])
        except Mismatch as mismatch:
            choices.refuse(call, ill_typed(mismatch))
            return NO_ANSWER
        try:
            objection = self._objection_to(answer)
        except RunFailed:
            self.talk.answer(call, "Refused.", error=True)
            raise
        self.talk.answer(call, objection or "Accepted.", error=bool(objection))
        return NO_ANSWER if objection else answer

    def _given_up(self, call: ToolCall, reason: str) -> BusinessError:
        self.choices.trace_decision(GIVE_UP, {"reason": reason})
        self.talk.answer(call, "Accepted.")
        message = f"{self.agent!r} gave up: {reason}"
        return BusinessError(message, source=self.agent.source)

    def _objection_to(self, answer: object) -> str | None:
        """What the model is told if the answer fails the agent's own check."""
        try:
            if self.agent.answer_check:
                work.begin()
                self.frame.check_answer(self.agent.answer_check, answer)
        except BusinessError as error:
            self.choices.trace_refusal(GIVE, Refused("a check failed", error.message))
            self.failed_checks += 1
            if self.failed_checks == _MOST_FAILED_CHECKS:
                raise
            return f"Refused: {error.message}\nCorrect your answer, and give it again."
        self.choices.trace_decision(GIVE, {"result": answer})
        return None

    def _unusable(self, reply: CheckedReply) -> RunFailed:
        why = f": {reply.text[-300:]}" if reply.text else ""
        message = f"the reply to {self.agent!r} {_UNUSABLE[reply.finish]}{why}"
        return self._failure(ProviderError, message)

    def _out_of_steps(self) -> RunFailed:
        limit = self.turns.step_limit
        message = f"{self.agent!r} gave no answer within its max_agent_steps of {limit}"
        error = BudgetExceeded(message, source=self.agent.source)
        return self.frame.exceeded(error, "max_agent_steps")

    def _wasted(self) -> RunFailed:
        refusals = self.choices.refusals
        overreach = (r for r in refusals if r.fails_as is not ProviderError)
        refused = next(overreach, refusals[-1])
        return self._failure(
            refused.fails_as,
            f"{_MOST_WASTED_REPLIES} replies in a row to {self.agent!r} had nothing "
            f"acceptable; the last was refused because {refused}",
        )

    def _failure(self, kind: type[RunFailed], message: str) -> RunFailed:
        failure = kind(message, source=self.agent.source)
        failure.positions = (self.turns.position,)
        return failure
