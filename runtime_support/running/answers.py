"""How an agent ends: its answer is read and checked, or it gives up."""

from ..deciding.exchange import CheckedReply
from ..deciding.menu import GIVE, GIVE_UP, read_reason
from ..errors import BusinessError, RunFailed
from ..provider import ToolCall
from ..values import NOTHING, Mismatch, work
from .choices import ill_typed
from .invocation import Invocation, Refused

NO_ANSWER = object()  # what a reply comes to unless it ends its agent
_MOST_FAILED_CHECKS = 3


def answer_in_call(this: Invocation, call: ToolCall) -> object:
    """Of a call of `give` or `give_up`."""
    gives = call["name"] == GIVE
    if gives and not this.all_succeeded:
        this.pass_over(call, "another call in this reply failed or did not run")
        return NO_ANSWER
    this.count += 1
    try:
        if not gives:
            raise _given_up(this, call, read_reason(call["arguments"]))
        answer = this.menu.answer.read(call["arguments"]).get("result")
    except Mismatch as mismatch:
        this.refuse(call, ill_typed(mismatch))
        return NO_ANSWER
    try:
        objection = _objection_to(this, answer)
    except RunFailed:
        this.talk.answer(call, "Refused.", error=True)
        raise
    if objection:
        this.talk.answer(call, objection, error=True)
        return NO_ANSWER
    this.talk.answer(call, "Accepted.")
    return answer


def answer_in_prose(this: Invocation, reply: CheckedReply) -> object:
    menu, this.count = this.menu, 1
    if reply.finish == "broken":
        refused = Refused("the call was malformed, or written as text")
    elif not reply.text.strip() and menu.result is not NOTHING:
        refused = Refused("the reply is empty")
    else:
        try:
            answer = menu.read_prose(reply.text)
            if not (objection := _objection_to(this, answer)):
                return answer
            this.talk.tell(objection)
            return NO_ANSWER
        except Mismatch as mismatch:
            reason = f"the answer is not JSON for {menu.result.name}"
            refused = Refused(reason, mismatch.invalid().message)
    return refuse_prose(this, refused)


def refuse_prose(this: Invocation, refused: Refused) -> object:
    this.count = 1
    this.refusals.append(refused)
    this.trace_refusal(GIVE, refused)
    this.talk.tell(f"Refused: {refused}. Make a real call to one of your tools.")
    return NO_ANSWER


def _given_up(this: Invocation, call: ToolCall, reason: str) -> BusinessError:
    agent = this.frame.declaration
    this.trace_decision(GIVE_UP, {"reason": reason})
    this.talk.answer(call, "Accepted.")
    return BusinessError(f"{agent!r} gave up: {reason}", source=agent.source)


def _objection_to(this: Invocation, answer: object) -> str | None:
    """What the model is told if the answer fails the agent's own check."""
    try:
        if check := this.menu.answer_check:
            work.begin()
            this.frame.check_answer(check, answer)
    except BusinessError as error:
        this.trace_refusal(GIVE, Refused("a check failed", error.message))
        this.failed_checks += 1
        if this.failed_checks == _MOST_FAILED_CHECKS:
            raise
        return f"Refused: {error.message}\nCorrect your answer, and give it again."
    if this.frame.run.tracer:
        this.trace_decision(GIVE, {"result": answer})
    return None
