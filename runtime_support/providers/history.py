"""Makes any conversation one that a vendor accepts, whichever model wrote it."""

import re
from zlib import crc32

import msgspec

from ..provider import AssistantMessage, Json, ToolCall

# Vendors refuse a message with nothing in it.
EMPTY = "(empty)"

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def filled(text: str) -> str:
    return EMPTY if not text or text.isspace() else text


def arguments_of(call: ToolCall) -> str:
    """The call's arguments if they are a JSON object. Servers parse them again."""
    try:
        _decode_object(call["arguments"])
    except (ValueError, RecursionError):
        return "{}"
    return call["arguments"]


def wire_name(name: str) -> str:
    """A name or id as every vendor allows it. A model may have made up anything."""
    return name if _PLAIN_NAME.fullmatch(name) else stand_in(name, 64)


def stand_in(text: str, length: int) -> str:
    """A plain name that stands for `text`: the same in every turn and process."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", text[: length - 10])
    return f"_{plain}_{crc32(text.encode(errors='replace')):08x}"


def own_state(message: AssistantMessage, origin: str) -> dict[str, Json]:
    """The message's opaque state, unless it came from another vendor."""
    state = message.get("opaque")
    return state if isinstance(state, dict) and state.get("origin") == origin else {}
