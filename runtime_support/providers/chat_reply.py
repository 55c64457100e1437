"""Reads a chat completion. A whole one is read as a stream of a single chunk.

Compatible servers leave out or null almost any field, so every field is optional.
"""

from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from ..provider import Json, Reply, Tokens, ToolCall
from . import faults
from .faults import Fault
from .listener import Listener
from .wire import FILLED_THE_WINDOW, encode, tokens_within

# Finish reasons are an open set. These add Gemini's, Mistral's, vLLM's and Z.ai's.
_CUT_OFF = {"length", "max_tokens", "repetition"}
_TOO_LONG = {"model_length", "model_context_window_exceeded"}
_REFUSED = (
    *("content_filter", "safety", "recitation", "prohibited", "blocklist", "spii"),
    "sensitive",
)
_BROKEN = ("malformed", "unexpected_tool_call", "too_many_tool_calls")
_CALLED = ("tool_calls", "function_call")
_FAILED = {"error", "abort", "network_error", "insufficient_system_resource"}


class _Function(Struct):
    name: str | None = None
    arguments: object = None


class _Call(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None  # Gemini's thought signature


class _Part(Struct):
    text: str | None = None


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    reasoning: str | None = None  # Ollama, vLLM, OpenRouter
    reasoning_content: str | None = None  # llama.cpp, DeepSeek
    reasoning_details: list[dict[str, Any]] | None = None  # OpenRouter
    extra_content: Any = None


class _Choice(Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # OpenRouter
    error: object = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    error: object = None


_decode = msgspec.json.Decoder(_Chunk).decode


class _CallDraft(Struct):
    id: str
    name: str = ""
    arguments: list[str] = []
    signature: Json = None


class ChatDraft:
    def __init__(self, origin: str, listener: Listener | None) -> None:
        self._origin = origin
        self._listener = listener
        self._reasoned: list[_Message] = []
        self._text: list[str] = []
        self._calls: list[_CallDraft] = []
        self._by_index: dict[int | None, _CallDraft] = {}
        self._give: _CallDraft | None = None
        self._reason = self._native_reason = self._model = self._refusal = ""
        self._usage: _Usage | None = None
        self.fingerprint: str | None = None
        self._spoke = self._signed = self._complete = False

    def whole(self, body: bytes) -> None:
        self._complete = True
        self._add(_decode(body), streamed=False)

    def event(self, data: bytes) -> bool:
        if data == b"[DONE]":
            self._complete = True
            return True
        self._add(_decode(data), streamed=True)
        return False

    def reply(self) -> Reply:
        reason, refusal = self._reason.lower(), self._refusal
        reply: Reply
        if self._is_broken(reason):
            reply = {"finish": "broken"}
        elif reason in _FAILED or not (reason or self._complete):
            raise Fault("transient", "broke off its reply")
        elif reason in _CUT_OFF:
            reply = {"finish": "cut_off", "text": "".join(self._text)}
        elif reason in _TOO_LONG:
            reply = {"finish": "too_long", "text": FILLED_THE_WINDOW}
        elif refusal or reason.startswith(_REFUSED):
            reply = {"finish": "refused", "text": refusal or reason}
        elif self._spoke:
            reply = self._decision()
        else:
            raise Fault("transient", "sent a reply with no message in it")
        if self._usage:
            reply["tokens"] = _tokens(self._usage)
        if self._model:
            reply["model"] = self._model
        return reply

    def _is_broken(self, reason: str) -> bool:
        if reason in _CALLED and not (self._calls and self._native_reason):
            return not self._calls
        # Gemini's stands inside a longer reason, and OpenRouter passes it on apart.
        reasons = reason + self._native_reason.lower()
        return any(word in reasons for word in _BROKEN)

    def _add(self, chunk: _Chunk, streamed: bool) -> None:
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if error := chunk.error or choice.error:
            raise faults.from_event(error)
        self._usage = chunk.usage or self._usage
        self._model = chunk.model or self._model
        self.fingerprint = chunk.system_fingerprint or self.fingerprint
        self._reason = choice.finish_reason or self._reason
        self._native_reason = choice.native_finish_reason or self._native_reason
        message = choice.delta or choice.message
        if message is None:
            return
        self._spoke = True
        self._refusal += message.refusal or ""
        if (
            message.reasoning_content is not None
            or message.reasoning
            or message.reasoning_details
            or message.extra_content
        ):
            self._reasoned.append(message)
            if self._listener:
                self._listener.reasoning(message.reasoning_content or message.reasoning)
        if not streamed:
            self._listener = None  # The loop reports a whole answer.
        if text := message.content:
            if not isinstance(text, str):
                text = "".join(part.text or "" for part in text)
            self._text.append(text)
            if self._listener and not self._calls and not message.tool_calls:
                self._report(self._listener, text)
        for piece in message.tool_calls or ():
            self._add_call(piece, streamed)

    def _report(self, listener: Listener, text: str) -> None:
        listener.prose(text)

    def _add_call(self, piece: _Call, streamed: bool) -> None:
        function = piece.function or _Function()
        call = self._by_index.get(piece.index) if streamed else None
        # Gemini gives every call the same index, or none, and sometimes an empty id.
        if call is None or (function.name and call.name and _is_another(piece, call)):
            call = self._by_index[piece.index] = _CallDraft(piece.id or "")
            self._calls.append(call)
        call.name = call.name or function.name or ""
        if piece.extra_content:
            call.signature, self._signed = piece.extra_content, True
        if self._give is None and call.name == "give":
            self._give = call
        if (arguments := function.arguments) is not None:
            text = (
                arguments if isinstance(arguments, str) else encode(arguments).decode()
            )
            call.arguments.append(text)
            if self._listener and call is self._give:
                self._listener.json(text)

    def _decision(self) -> Reply:
        text = "".join(self._text)
        calls: list[ToolCall] = [
            {"id": c.id, "name": c.name, "arguments": "".join(c.arguments) or "{}"}
            for c in self._calls
        ]
        reply: Reply = {"finish": "done", "text": text, "calls": calls}
        if self._reasoned or self._signed:
            reply["opaque"] = {
                "origin": self._origin,
                "message": _reasoning(self._reasoned),
                "calls": [call.signature for call in self._calls],
            }
        return reply


def _is_another(piece: _Call, call: _CallDraft) -> bool:
    """Whether a named piece starts a call. Some servers name a call in every piece."""
    return piece.id != call.id if piece.id else not call.id


def _tokens(usage: _Usage) -> Tokens:
    details = usage.prompt_tokens_details or _PromptDetails()
    prompt = usage.prompt_tokens or 0
    read, written = details.cached_tokens, details.cache_write_tokens
    # Gemini bills its thinking as output, but counts it only in the total.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt, 0)
    return tokens_within(prompt, output, read, written)


def _reasoning(messages: list[_Message]) -> dict[str, Json]:
    """The fields that a server wants back unchanged, joined from their pieces."""
    fields: dict[str, Json] = {}
    if text := "".join([message.reasoning or "" for message in messages]):
        fields["reasoning"] = text
    # DeepSeek wants this one back even if it was empty.
    pieces = [m.reasoning_content for m in messages if m.reasoning_content is not None]
    if pieces:
        fields["reasoning_content"] = "".join(pieces)
    details: list[dict[str, Any]] = []
    for message in messages:
        details += message.reasoning_details or ()
        if message.extra_content:
            fields["extra_content"] = message.extra_content
    if details:
        fields["reasoning_details"] = _joined(details) if messages[1:] else [*details]
    return fields


def _joined(details: list[dict[str, Any]]) -> list[Json]:
    """OpenRouter streams one block of reasoning as many, with its signature last."""
    joined: list[Json] = []
    for (kind, _), group in groupby(details, lambda d: (d.get("type"), d.get("index"))):
        pieces = list(group)
        if kind not in ("reasoning.text", "reasoning.summary"):
            joined += pieces
            continue
        field = kind.removeprefix("reasoning.")
        block = {
            k: v for piece in pieces for k, v in piece.items() if v not in (None, "")
        }
        joined.append(block | {field: "".join(str(p.get(field) or "") for p in pieces)})
    return joined
