"""The decision loop. Nothing that a model says takes effect unless it passes here.

Each request comes from `turns`. A capability that a reply chose goes through `choices`,
which guards it and hands it to `calls.start`, and an answer through `answers`.
"""

from ..deciding.closing import NOT_STARTED
from ..deciding.exchange import CheckedReply
from ..deciding.menu import ENDINGS, GIVE
from ..declared.limits import DEFAULT_AGENT_STEPS
from ..errors import BudgetExceeded, ProviderError, RunFailed
from ..provider import ToolCall
from ..values import work
from .answers import NO_ANSWER, answer_in_call, answer_in_prose
from .choices import make, make_all
from .invocation import Invocation
from .tracing import trace_reply
from .turns import finish_stream, made_room, next_request, wait_after

_MOST_WASTED_REPLIES = 3
_UNUSABLE = {"cut_off": "was cut off", "refused": "was a refusal"}


async def decide(this: Invocation) -> object:
    frame, run, talk, wasted = this.frame, this.frame.run, this.talk, 0
    run.conversations[frame.declaration] = talk.messages
    try:
        while this.steps_left:
            if work.current_meter():
                work.pause()
            try:
                reply = await run.effects.turn(frame, next_request(this))
            except ProviderError as error:
                if (wait := wait_after(this, error)) is None:
                    raise
                await run.effects.back_off(frame, this.position(), wait)
                continue
            if not (run.budget.by_lane and frame.lane.replays_reply()):
                run.budget.charge(reply.tokens, reply.cost)
            if run.tracer:
                trace_reply(frame, run.tracer, this.started, reply)
            this.attempt = 0
            if (reply.shortening or reply.window) and made_room(this, reply):
                continue
            this.steps_left -= 1
            if reply.finish in _UNUSABLE:
                raise _unusable(this, reply)

            calls, this.count, this.all_succeeded = talk.hear(reply), 0, True
            if len(calls) != 1 or reply.format == 1:
                answer = await _follow(this, reply, calls)
            elif calls[0]["name"] in ENDINGS:
                answer = answer_in_call(this, calls[0])
            else:
                answer = NO_ANSWER
                await make(this, calls[0])
            if answer is not NO_ANSWER:
                if run.options.stream:
                    finish_stream(this, answer)
                return answer
            wasted = _after_refusals(this, wasted) if this.refusals else 0
    finally:
        # Another invocation of this agent may have begun meanwhile.
        run.conversations[frame.declaration] = talk.messages
        work.begin()
    raise _out_of_steps(this)


async def _follow(
    this: Invocation, reply: CheckedReply, calls: list[ToolCall]
) -> object:
    """`calls` are the reply's, with ids made unique."""
    if reply.format == 1:
        from . import format_1

        return await format_1.follow(this, reply, calls)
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
    agent = this.frame.declaration
    limit = this.frame.run.budget.limits.max_agent_steps or DEFAULT_AGENT_STEPS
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
    failure.positions = (this.position(),)
    return failure
