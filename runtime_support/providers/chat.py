"""Requests in the chat-completions format, which most model servers speak."""

import re
from collections.abc import Iterator, Mapping, Sequence
from zlib import crc32

from msgspec import Raw

from ..provider import AssistantMessage, Json, Message, Request, ToolSpec
from .chat_reply import ChatDraft
from .faults import Quirk
from .files import Part, parts_of
from .history import arguments_of, filled, own_state, stand_in, wire_name
from .listener import Listener
from .wire import Draft, Offer, Wire, encode, lean

MAX_ID_LENGTH = 40
# Gemini demands a signature on each call, and documents this for another model's.
_UNSIGNED: Json = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Chat(Wire):
    """It sends no `tool_choice`: DeepSeek, Kimi and others refuse a forced one."""

    path = "/chat/completions"

    def __init__(
        self,
        origin: str,
        model: str,
        max_tokens: int | None,
        settings: Mapping[str, object],
        quirks: frozenset[Quirk],
    ) -> None:
        # OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        cap = "max_completion_tokens" if "new_token_cap" in quirks else "max_tokens"
        rest = dict(settings)
        # Without `include_usage` a stream reports no tokens, and budgets count none.
        options = rest.pop("stream_options", {"include_usage": True})
        super().__init__(f"openai {origin}", {"model": model, cap: max_tokens}, rest)
        self._streaming: dict[str, object] = {"stream": True}
        if options is not None and "no_stream_options" not in quirks:
            self._streaming["stream_options"] = options
        self._always_reasoning = "reasoning_on_every_reply" in quirks
        self._is_mistral = re.search(r"(?i)[sx]tral", model) is not None
        self._is_gemini = origin.partition(" ")[0].endswith(".googleapis.com")

    def draft(self, listener: Listener | None) -> Draft:
        return ChatDraft(self.origin, listener)

    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        tools = [{"type": "function", "function": lean(spec)} for spec in specs]
        return Offer({"tools": Raw(encode(tools))})

    def _body(
        self, request: Request, offer: Offer, messages: list[Raw], streaming: bool
    ) -> dict[str, object]:
        system = {
            "role": "system",
            "content": request.instructions + offer.instructions,
        }
        body: dict[str, object] = {"messages": [system, *messages]}
        return body | self._streaming if streaming else body

    def _messages(self, messages: Sequence[Message], start: int) -> Iterator[object]:
        # A tool's message can hold only text, so its pictures follow as the user's.
        pictures: list[Part] = []
        for index in range(start, len(messages)):
            message = messages[index]
            if message["role"] == "assistant":
                yield self._assistant(message)
                continue
            text, parts = filled(message["text"]), parts_of(message)
            if message["role"] == "user":
                if index and _ends_in_a_result(messages, index):
                    yield self._between(messages, index)
                yield {"role": "user", "content": content_of(text, parts)}
                continue
            if parts and any(part.kind != "text" for part in parts):
                pictures, parts = pictures + parts, []
            call_id = self._id(message["id"])
            content = content_of(text, parts)
            yield {"role": "tool", "tool_call_id": call_id, "content": content}
            if pictures and all(
                m["role"] != "tool" for m in messages[index + 1 : index + 2]
            ):
                yield self._between(messages, index)
                content = content_of("The files of those results:", pictures)
                yield {"role": "user", "content": content}
                pictures = []

    def _between(self, messages: Sequence[Message], index: int) -> object:
        """Mistral's template lets no user speak straight after a tool."""
        while index and messages[index]["role"] != "assistant":
            index -= 1
        reply = messages[index]
        wire = {"role": "assistant", "content": "OK"}
        state = own_state(reply, self.origin) if reply["role"] == "assistant" else {}
        if "reasoning_content" in self._echo(state):
            wire["reasoning_content"] = ""
        return wire

    def _assistant(self, message: AssistantMessage) -> object:
        text = message["text"]
        calls: list[dict[str, object]] = [
            {
                "id": self._id(call["id"]),
                "type": "function",
                "function": {
                    "name": wire_name(call["name"]),
                    "arguments": arguments_of(call),
                },
            }
            for call in message["calls"]
        ]
        state = own_state(message, self.origin)
        if isinstance(signed := state.get("calls"), list):
            for call, signature in zip(calls, signed, strict=False):
                if signature is not None:
                    call["extra_content"] = signature
        elif self._is_gemini and calls:
            calls[0]["extra_content"] = _UNSIGNED
        wire = self._echo(state)
        wire["role"] = "assistant"
        if calls:
            return wire | {"content": text or None, "tool_calls": calls}
        return wire | {"content": filled(text)}

    def _echo(self, state: dict[str, Json]) -> dict[str, object]:
        """The reply's reasoning, which DeepSeek wants even where there was none."""
        wire: dict[str, object] = {}
        if self._always_reasoning:
            wire["reasoning_content"] = ""
        if isinstance(kept := state.get("message"), dict):
            wire |= kept
        return wire

    def _id(self, call_id: str) -> str:
        if self._is_mistral:  # Its template takes exactly nine letters and digits.
            fits = len(call_id) == 9 and call_id.isascii() and call_id.isalnum()
            return call_id if fits else f"c{crc32(ascii(call_id).encode()):08x}"
        fits = 0 < len(call_id) <= MAX_ID_LENGTH
        return call_id if fits else stand_in(call_id, MAX_ID_LENGTH)


def content_of(text: str, parts: list[Part]) -> object:
    """Plain text where that will do, since many servers take nothing else."""
    if not parts:
        return text
    if all(part.kind == "text" for part in parts):
        return "\n\n".join([text, *(part.content for part in parts)])
    return [_part(part) for part in (Part("text", text), *parts)]


def _part(part: Part) -> object:
    match part.kind:
        case "text":
            return {"type": "text", "text": part.content}
        case "image":
            return {"type": "image_url", "image_url": {"url": part.url}}
        case "pdf":
            file = {"filename": part.name, "file_data": part.url}
            return {"type": "file", "file": file}


def _ends_in_a_result(messages: Sequence[Message], index: int) -> bool:
    """Whether a tool's message, with no pictures after it, comes just before."""
    if messages[index - 1]["role"] != "tool":
        return False
    for earlier in reversed(range(index)):
        result = messages[earlier]
        if result["role"] != "tool":
            break
        if any(part.kind != "text" for part in parts_of(result)):
            return False
    return True
