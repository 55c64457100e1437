"""What a journal keeps of the question behind each effect, to compare on replay."""

from hashlib import sha256
from typing import Any

from ..deciding.exchange import TurnRequest
from ..requests import HumanRequest
from ..running.frames import Frame
from .comparing import essence_text
from .encoding import decode
from .records import StoredEffect

# Results this short are cheaper to keep than to digest, and they can be quoted.
_LONGEST_KEPT = 256


def of_turn(
    frame: Frame, request: TurnRequest, recorded: StoredEffect | None
) -> dict[str, Any]:
    """The data that is new to the model. Wording, ours or the author's, may change."""
    if frame.ordinal == 1:
        return {"inputs": request.inputs}
    texts, messages, index = [], request.conversation, request.length - 1
    while index >= 0 and (message := messages[index])["role"] != "assistant":
        if message["role"] == "tool" and not message["error"]:
            texts.append(message["text"])
        index -= 1
    if not (recorded and recorded.kind == "turn"):
        if sum(map(len, texts)) <= _LONGEST_KEPT:
            return {"told": texts}
    elif (told := recorded.asked.get("told")) is not None:
        is_same = told == texts or _essence_of(told) == _essence_of(texts)
        return {"told": told if is_same else texts}
    elif "results" in recorded.asked:
        # Format 1 digested the texts as they were, so a reordered field changed it.
        return {"results": _digest("".join(f"{text}\n" for text in texts).encode())}
    return {"essence": _digest(_essence_of(texts))}


def _essence_of(texts: list[str]) -> bytes:
    return essence_text([*map(_data_in, texts)])


def _data_in(text: str) -> object:
    try:
        return decode(text, object)
    except ValueError:
        return None  # only our own words are not JSON


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


def of_person(request: HumanRequest) -> dict[str, Any]:
    """All that a decision rests on. A request keeps its first deadline and summary."""
    asked = {
        "kind": request.kind,
        "context": request.context,
        "role": request.role,
        "excluded": list(request.excluded),
    }
    if request.person is not None:
        asked["person"] = request.person
    if request.approvers != 1:
        asked["approvers"] = request.approvers
    if request.editable:
        asked["editable"] = sorted(request.editable)
    return asked
