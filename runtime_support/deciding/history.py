"""Checks a conversation that the host carried over from an earlier run."""

from collections.abc import Sequence

import msgspec
from msgspec import UNSET, UnsetType

from ..errors import InvalidValue
from ..provider import FileData, KeptMessage, ToolCall
from ..values import to_json
from .exchange import Count


class _Message(msgspec.Struct, tag_field="role", forbid_unknown_fields=True):
    text: str


class _User(_Message, tag="user"):
    files: list[FileData] | UnsetType = UNSET


class _Assistant(_Message, tag="assistant"):
    calls: list[ToolCall] = []
    opaque: object = UNSET


class _Tool(_Message, tag="tool"):
    id: str
    error: bool = False
    files: list[FileData] | UnsetType = UNSET


class _Shortening(_Message, tag="shortening"):
    keep: Count | UnsetType = UNSET
    inputs: Count | UnsetType = UNSET
    results: Count | UnsetType = UNSET
    longest: Count | UnsetType = UNSET


def checked_history(agent: str, messages: object) -> Sequence[KeptMessage]:
    """A private copy. It can hold no instructions, and grants nothing: it is data."""
    try:
        parsed = msgspec.convert(
            to_json(messages), list[_User | _Assistant | _Tool | _Shortening]
        )
    except msgspec.ValidationError as error:
        raise InvalidValue(f"the history of {agent}: {error}") from None
    unanswered: list[str] = []
    for index, message in enumerate(parsed):
        if isinstance(message, _Tool) and message.id in unanswered:
            unanswered.remove(message.id)
        elif isinstance(message, _Tool) or unanswered:
            raise _unpaired(agent, index)
        elif isinstance(message, _Assistant):
            unanswered = [call["id"] for call in message.calls]
    if unanswered:
        raise _unpaired(agent, len(parsed))
    history: list[KeptMessage] = msgspec.to_builtins(parsed)
    return history


def _unpaired(agent: str, index: int) -> InvalidValue:
    return InvalidValue(
        f"the history of {agent}: at [{index}], calls and answers do not pair up; "
        "shorten a history only just before a user message"
    )
