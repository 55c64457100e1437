"""Requests in Anthropic's messages format, with prompt caching."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Unpack

from msgspec import Raw

from ..provider import AssistantMessage, Message, Request, ToolSpec
from .answer import Answer
from .anthropic_reply import MessageDraft
from .base import Draft, HttpProvider, Offer, Options, encode
from .history import EMPTY, arguments_of, filled, own_state, stand_in, wire_name

API_VERSION = "2026-10-21"
# The API has no default. Thinking counts against it too.
MAX_TOKENS = 16_000

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
# Every message ends with a block, in a list, in an object.
_MESSAGE_END = b"}]}"
_MARKED_MESSAGE_END = b"," + encode(_CACHE_MARK)[1:-1] + _MESSAGE_END
_PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Anthropic(HttpProvider):
    """Claude, or with `base_url` any server of the messages API.

    Each turn caches the prompt for the next, unless `cache` is False.
    """

    default_url = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"

    def __init__(
        self, model: str, *, cache: bool = True, **options: Unpack[Options]
    ) -> None:
        super().__init__(model, **options)
        self._cache = cache
        self._origin = f"anthropic {self._host}"

    def _path(self, base_path: str) -> str:
        return base_path.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def _headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": API_VERSION} | ({"x-api-key": key} if key else {})

    def _defaults(self, max_tokens: int | None) -> dict[str, object]:
        # No `tool_choice`: thinking rules out a forced one, and so do some models.
        return {"max_tokens": MAX_TOKENS if max_tokens is None else max_tokens}

    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        tools = []
        for spec in specs:
            tool: dict[str, object] = {
                "name": spec["name"],
                "description": spec["description"],
                "input_schema": spec["parameters"],
            }
            if streaming and spec["name"] == "give":
                # Or the answer comes in one piece.
                tool["eager_input_streaming"] = True
            tools.append(tool)
        return Offer({"tools": Raw(encode(tools))})

    def _messages(self, messages: Sequence[Message]) -> Iterable[object]:
        # The results of one reply's calls must share a message.
        for spoke, group in groupby(messages, lambda m: m["role"] == "assistant"):
            content = [block for message in group for block in self._blocks(message)]
            yield {"role": "assistant" if spoke else "user", "content": content}

    def _blocks(self, message: Message) -> Iterator[object]:
        if message["role"] == "assistant":
            yield from self._assistant(message)
        elif message["role"] == "user":
            yield _text(filled(message["text"]))
        else:
            yield {
                "type": "tool_result",
                "tool_use_id": _id(message["id"]),
                "content": filled(message["text"]),
                "is_error": message["error"],
            }

    def _assistant(self, message: AssistantMessage) -> Iterator[object]:
        """The reply's blocks in their first order, which its signatures depend on."""
        text = message["text"]
        calls = (
            {
                "type": "tool_use",
                "id": _id(call["id"]),
                "name": wire_name(call["name"]),
                "input": Raw(arguments_of(call)),
            }
            for call in message["calls"]
        )
        layout = own_state(message, self._origin).get("layout")
        start = 0
        for entry in [*(layout if isinstance(layout, list) else ()), len(text)]:
            if isinstance(entry, int):
                piece, start = text[start : start + entry], start + entry
                if piece.strip():
                    yield _text(piece)
            elif isinstance(entry, dict):
                yield entry
            elif call := next(calls, None):
                yield call
        yield from calls
        if not message["calls"] and not text.strip():
            yield _text(EMPTY)

    def _body(
        self, request: Request, offer: Offer, messages: list[Raw]
    ) -> dict[str, object]:
        system = _text(filled(request.instructions))
        if self._cache:
            # One mark serves every run of this agent, and the other its next turn.
            system |= _CACHE_MARK
            last = bytes(messages[-1]).removesuffix(_MESSAGE_END)
            messages = [*messages[:-1], Raw(last + _MARKED_MESSAGE_END)]
        body = {**offer.fields, "system": [system], "messages": messages}
        return body | {"stream": True} if request.on_text else body

    def _draft(self, answer: Answer | None) -> Draft:
        return MessageDraft(self._origin, answer)


def _text(text: str) -> dict[str, object]:
    return {"type": "text", "text": text}


def _id(call_id: str) -> str:
    return call_id if _PLAIN_ID.fullmatch(call_id) else stand_in(call_id, 64)
