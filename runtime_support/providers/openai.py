"""Requests in the chat-completions format, which most model servers speak."""

from collections.abc import Iterable, Sequence
from typing import Literal, Unpack

from msgspec import Raw

from ..errors import SetupError
from ..provider import AssistantMessage, Message, Request, ToolSpec
from . import constrained
from .answer import Answer
from .base import Draft, HttpProvider, Offer, Options, encode
from .history import arguments_of, filled, own_state, stand_in, wire_name
from .openai_reply import ChatDraft

MAX_ID_LENGTH = 40


class OpenAI(HttpProvider):
    """OpenAI, or with `base_url` Azure, Gemini, OpenRouter, Ollama, vLLM or llama.cpp.

    `decisions="json"` asks for JSON under a schema in place of tool calls, which suits
    small local models.
    """

    default_url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"

    def __init__(
        self,
        model: str,
        *,
        decisions: Literal["tools", "json"] = "tools",
        **options: Unpack[Options],
    ) -> None:
        if decisions not in ("tools", "json"):
            raise SetupError(f'decisions must be "tools" or "json", not {decisions!r}')
        self._constrained = decisions == "json"
        if self._constrained:
            self._opening = constrained.OPENING
        super().__init__(model, **options)
        # One gateway serves many vendors, so a signature holds only for its own model.
        self._origin = f"openai {self._host} {model}"
        # Without `include_usage` a stream reports no tokens, and budgets count none.
        self._streaming: dict[str, object] = {"stream": True}
        if "stream_options" not in (options.get("settings") or ()):
            self._streaming["stream_options"] = {"include_usage": True}

    def _path(self, base_path: str) -> str:
        return base_path.removesuffix("/chat/completions") + "/chat/completions"

    def _headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def _defaults(self, max_tokens: int | None) -> dict[str, object]:
        # OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        renamed = self._at_home or self._host.endswith((".openai.com", ".azure.com"))
        return {
            "max_completion_tokens" if renamed else "max_tokens": max_tokens,
            "tool_choice": None if self._constrained else "required",
        }

    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        if self._constrained:
            return constrained.offer(specs)
        tools = [{"type": "function", "function": spec} for spec in specs]
        return Offer({"tools": Raw(encode(tools))})

    def _messages(self, messages: Sequence[Message]) -> Iterable[object]:
        convert = constrained.wire_message if self._constrained else self._message
        return map(convert, messages)

    def _message(self, message: Message) -> object:
        if message["role"] == "assistant":
            return self._assistant(message)
        text = filled(message["text"])
        if message["role"] == "user":
            return {"role": "user", "content": text}
        return {"role": "tool", "tool_call_id": _id(message["id"]), "content": text}

    def _assistant(self, message: AssistantMessage) -> object:
        text, state = message["text"], own_state(message, self._origin)
        calls: list[dict[str, object]] = [
            {
                "id": _id(call["id"]),
                "type": "function",
                "function": {
                    "name": wire_name(call["name"]),
                    "arguments": arguments_of(call),
                },
            }
            for call in message["calls"]
        ]
        if isinstance(signatures := state.get("calls"), list):
            for call, signature in zip(calls, signatures, strict=False):
                if signature is not None:
                    call["extra_content"] = signature
        reasoning = state.get("message")
        wire: dict[str, object] = dict(reasoning) if isinstance(reasoning, dict) else {}
        wire["role"] = "assistant"
        if calls:
            return wire | {"content": text or None, "tool_calls": calls}
        return wire | {"content": filled(text)}

    def _body(
        self, request: Request, offer: Offer, messages: list[Raw]
    ) -> dict[str, object]:
        system = {
            "role": "system",
            "content": request.instructions + offer.instructions,
        }
        body = {**offer.fields, "messages": [system, *messages]}
        return body | self._streaming if request.on_text else body

    def _draft(self, answer: Answer | None) -> Draft:
        return ChatDraft(self._origin, answer, self._constrained)


def _id(call_id: str) -> str:
    fits = 0 < len(call_id) <= MAX_ID_LENGTH
    return call_id if fits else stand_in(call_id, MAX_ID_LENGTH)
