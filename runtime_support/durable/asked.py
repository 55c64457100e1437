"""What a journal keeps of the question behind each effect, to compare on replay."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ..deciding.exchange import TurnRequest
from ..requests import HumanRequest
from ..running.frames import Frame
from .comparing import essence
from .encoding import decode, encode
from .records import StoredEffect


def of_turn(
    frame: Frame, request: TurnRequest, recorded: StoredEffect | None
) -> dict[str, Any]:
    """The data that is new to the model. Wording, ours or the author's, may change."""
    if frame.ordinal == 1:
        return {"inputs": request.inputs}
    texts = _latest_results(request)
    # Format 1 digested the texts as they were, so a reordered field changed it.
    if recorded and recorded.kind == "turn" and "results" in recorded.asked:
        return {"results": _digest("".join(f"{text}\n" for text in texts))}
    return {"essence": _digest(encode([_essence_of(text) for text in texts]))}


def _latest_results(request: TurnRequest) -> Iterator[str]:
    for index in reversed(range(request.length)):
        message = request.conversation[index]
        if message["role"] == "assistant":
            return
        if message["role"] == "tool" and not message["error"]:
            yield message["text"]


def _essence_of(text: str) -> object:
    with suppress(ValueError):
        return essence(decode(text, object))
    return None  # only our own words are not JSON


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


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
