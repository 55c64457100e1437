"""A reply that format 1 stored takes the course that it took then, or its run would be
held for good.

Its calls ran one by one, up to the first answer that fitted, and that answer stood
whatever had become of them. A missing Optional and an empty reply were refused.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from ..deciding.arguments import written_data
from ..deciding.menu import ENDINGS, GIVE, Menu
from ..provider import Json, ToolCall
from ..values import NOTHING, TEXT, Codec, Mismatch, decode_reply, parse, shown_data
from .choices import NO_ANSWER, Choices

_Fit = Literal["wholly", "partly", "not"]  # partly: but for a missing Optional
_LEFT_OUT = "an Optional is left out"


def refusal_of_prose(menu: Menu, text: str) -> str | None:
    if not text.strip():
        return "the reply is empty"
    is_json = menu.result not in (NOTHING, TEXT)
    return _LEFT_OUT if is_json and _fit(menu.result, text) == "partly" else None


async def follow(
    choices: Choices,
    sent: Sequence[ToolCall],
    calls: Sequence[ToolCall],
    finish: Callable[[ToolCall], object],
) -> object:
    """`calls` are those `sent`, with ids made unique."""
    menu, frame, seen = choices.turns.menu, choices.frame, set()
    for index, call in enumerate(calls):
        name, later = call["name"], calls[index + 1 :]
        fit = _fit_of_call(menu, call)
        if (identity := (sent[index]["id"], name, call["arguments"])) in seen:
            choices.pass_over(call, "this very call, with this id, was just made")
        elif fit == "partly":
            choices.pass_over(call, _LEFT_OUT)
            choices.all_succeeded &= name == GIVE
        elif name == GIVE and fit == "wholly":
            # Today's rule holds for an answer that the run had yet to go on from.
            whole = choices.all_succeeded and all(c["name"] == GIVE for c in later)
            choices.all_succeeded = whole or frame.run.effects.went_past(frame)
            answer = finish(call)
            for each in later:
                choices.pass_over(each, "it comes after an answer")
            return answer
        elif name in ENDINGS:
            finish(call)  # it gives up, or is refused
        else:
            await choices.make(call)
        seen.add(identity)
    return NO_ANSWER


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
