"""A reply that format 1 stored takes the course that it took then, or its run would be
held for good.

Its calls ran one by one, up to the first answer that fitted, and that answer stood
whatever had become of them. A missing Optional and an empty reply were refused.
"""

from collections.abc import Sequence
from typing import Any, Literal

from ..deciding.arguments import written_data
from ..deciding.exchange import CheckedReply
from ..deciding.menu import ENDINGS, GIVE, Menu
from ..provider import Json, ToolCall
from ..values import NOTHING, TEXT, Codec, Mismatch, decode_reply, parse, shown_data
from .answers import NO_ANSWER, answer_in_call, answer_in_prose, refuse_prose
from .choices import make
from .invocation import Invocation, Refused

_Fit = Literal["wholly", "partly", "not"]  # partly: but for a missing Optional
_LEFT_OUT = "an Optional is left out"


async def follow(
    this: Invocation, reply: CheckedReply, calls: Sequence[ToolCall]
) -> object:
    """`calls` are the reply's, with ids made unique."""
    if not calls:
        if reason := _refusal_of_prose(this.menu, reply.text):
            return refuse_prose(this, Refused(reason))
        return answer_in_prose(this, reply)
    frame, seen = this.frame, set()
    for index, call in enumerate(calls):
        name, later = call["name"], calls[index + 1 :]
        fit = _fit_of_call(this.menu, call)
        if (identity := (reply.calls[index]["id"], name, call["arguments"])) in seen:
            this.pass_over(call, "this very call, with this id, was just made")
        elif fit == "partly":
            this.pass_over(call, _LEFT_OUT)
            this.all_succeeded &= name == GIVE
        elif name == GIVE and fit == "wholly":
            # Today's rule holds for an answer that the run had yet to go on from.
            whole = this.all_succeeded and all(c["name"] == GIVE for c in later)
            this.all_succeeded = whole or frame.run.effects.went_past(frame)
            answer = answer_in_call(this, call)
            for each in later:
                this.pass_over(each, "it comes after an answer")
            return answer
        elif name in ENDINGS:
            answer_in_call(this, call)  # it gives up, or is refused
        else:
            await make(this, call)
        seen.add(identity)
    return NO_ANSWER


def _refusal_of_prose(menu: Menu, text: str) -> str | None:
    if not text.strip():
        return "the reply is empty"
    is_json = menu.result not in (NOTHING, TEXT)
    return _LEFT_OUT if is_json and _fit(menu.result, text) == "partly" else None


def _fit_of_call(menu: Menu, call: ToolCall) -> _Fit:
    capability = menu.capabilities.get(call["name"])
    if capability is None and call["name"] != GIVE:
        return "not"
    reader = capability.arguments if capability else menu.answer
    fit = _fit(reader.parameters, call["arguments"] or "{}")
    needs_no_result = capability is None and menu.result is NOTHING
    return "wholly" if needs_no_result and fit == "partly" else fit


def _fit(codec: Codec, text: str) -> _Fit:
    try:
        value = decode_reply(codec, written := written_data(text))
    except Mismatch:
        return "not"
    return "partly" if _leaves_out(written, shown_data(value, codec)[0]) else "wholly"


def _leaves_out(written: Any, whole: Json) -> bool:
    if isinstance(whole, dict | list) and isinstance(written, str):
        written = parse(written)
    if isinstance(whole, list):
        return any(map(_leaves_out, written, whole))
    return isinstance(whole, dict) and any(
        _leaves_out(written[key], part) if key in written else part is None
        for key, part in whole.items()
    )
