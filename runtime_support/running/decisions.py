"""The decision loop. Nothing that a model says takes effect unless it passes here.

A reply comes from `turns`. Each capability that it chose goes through `choices`, which
guards it and hands it to `calls.start`, and an answer through `answers`.
"""

from ..deciding.closing import NOT_STARTED
from ..deciding.exchange import CheckedReply
from ..deciding.menu import ENDINGS, GIVE
from ..errors import BudgetExceeded, ProviderError, RunFailed
from ..provider import ToolCall
from ..values import TEXT, work
from .answers import NO_ANSWER, answer_in_call, answer_in_prose
from .choices import make, make_all
from .invocation import Invocation
from .turns import finish_stream, next_reply

_MOST_WASTED_REPLIES = 3
_UNUSABLE = {"cut_off": "was cut off", "refused": "was a refusal"}


async def decide(this: Invocation) -> object:
    frame, talk, wasted = this.frame, this.talk, 0
    frame.run.conversations[frame.declaration] = talk.messages
    try:
        while this.steps_left:
            if work.current_meter():
                work.pause()
            reply = await next_reply(this)
            if reply.finish in _UNUSABLE:
                raise _unusable(this, reply)
            calls = talk.hear(reply)
            this.count, this.all_succeeded = 0, True
            if reply.format == 1:
                from .format_1 import follow

                answer = await follow(this, reply, calls)
            elif len(calls) != 1:
                answer = await _none_or_several(this, reply, calls)
            elif calls[0]["name"] in ENDINGS:
                answer = answer_in_call(this, calls[0])
            else:
                await make(this, calls[0])
                answer = NO_ANSWER
            if answer is not NO_ANSWER:
                if frame.run.options.stream and this.menu.result is TEXT:
                    finish_stream(this, str(answer))
                return answer
            wasted = _after_refusals(this, wasted) if this.refusals else 0
    finally:
        # Another invocation of this agent may have begun meanwhile.
        frame.run.conversations[frame.declaration] = talk.messages
        work.begin()
    raise _out_of_steps(this)


async def _none_or_several(
    this: Invocation, reply: CheckedReply, calls: list[ToolCall]
) -> object:
    """`calls` are the reply's, with ids made unique."""
    if not calls:
        return answer_in_prose(this, reply)
    # A stutter on the wire must not become a second payment.
    originals: dict[tuple[str, str, str], ToolCall] = {}
    for as_sent, call in zip(reply.calls, calls, strict=True):
        originals.setdefault((as_sent["id"], call["name"], call["arguments"]), call)
    distinct, answer = list(originals.values()), NO_ANSWER
    ends = (n for n, call in enumerate(distinct) if call["name"] in ENDINGS)
    end = next(ends, len(distinct))
    answered_before = len(this.talk.messages)
    try:
        await make_all(this, distinct[:end])
        this.all_succeeded &= all(c["name"] == GIVE for c in distinct[end:])
        for call in distinct[end:]:
            if call["name"] in ENDINGS and answer is NO_ANSWER:
                answer = answer_in_call(this, call)
            else:
                this.pass_over(call, "it comes after an answer")
        if len(distinct) < len(calls):
            made = {call["id"] for call in distinct}
            for call in (call for call in calls if call["id"] not in made):
                this.pass_over(call, "this very call, with this id, was just made")
    except BaseException:
        answered = {m.get("id") for m in this.talk.messages[answered_before:]}
        for call in (call for call in calls if call["id"] not in answered):
            this.talk.answer(call, NOT_STARTED, error=True)
        raise
    return answer


def _unusable(this: Invocation, reply: CheckedReply) -> RunFailed:
    why = f": {reply.text[-300:]}" if reply.text else ""
    agent, fault = this.frame.declaration, _UNUSABLE[reply.finish]
    return _failure(this, ProviderError, f"the reply to {agent!r} {fault}{why}")


def _out_of_steps(this: Invocation) -> RunFailed:
    agent, limit = this.frame.declaration, this.step_limit()
    message = f"{agent!r} gave no answer within its max_agent_steps of {limit}"
    error = BudgetExceeded(message, source=agent.source)
    return this.frame.exceeded(error, "max_agent_steps")


def _after_refusals(this: Invocation, wasted: int) -> int:
    """How many replies in a row have now been refused whole."""
    refusals, this.refusals = this.refusals, []
    wasted = wasted + 1 if len(refusals) == this.count else 0
    if wasted < _MOST_WASTED_REPLIES or not this.steps_left:
        return wasted
    overreach = (r for r in refusals if r.fails_as is not ProviderError)
    refused = next(overreach, refusals[-1])
    raise _failure(
        this,
        refused.fails_as,
        f"{_MOST_WASTED_REPLIES} replies in a row to {this.frame.declaration!r} had "
        f"nothing acceptable; the last was refused because {refused}",
    )


def _failure(this: Invocation, kind: type[RunFailed], message: str) -> RunFailed:
    failure = kind(message, source=this.frame.declaration.source)
    failure.positions = (this.position,)
    return failure
