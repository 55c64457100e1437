"""Reads a reply of the messages API, whole or as events.

A reply that holds reasoning keeps its layout in `opaque`: a list with each reasoning
block as it came, the length of each text block, and a null in the place of each call.
"""

import msgspec
from msgspec import Raw, Struct

from ..provider import Json, Reply, Tokens, ToolCall
from . import faults
from .faults import Fault
from .listener import Listener
from .wire import FILLED_THE_WINDOW


class _Block(Struct):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = Raw(b"{}")


class _StopDetails(Struct):
    category: str | None = None
    explanation: str | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Ending(Struct):
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Message(_Ending):
    content: list[Raw] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: object = None


class _Delta(_Ending):
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    signature: str | None = None


class _Event(Struct):
    type: str = ""
    index: int = 0
    message: _Message | None = None
    content_block: Raw = Raw(b"{}")
    delta: _Delta | None = None
    usage: _Usage | None = None
    error: object = None


_decode_message = msgspec.json.Decoder(_Message).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_block = msgspec.json.Decoder(_Block).decode


class _BlockDraft:
    def __init__(self, raw: Raw) -> None:
        self.start = _decode_block(raw)
        self.pieces: list[str] = []
        self.reasoning: dict[str, Json] = {}
        if self.start.type in ("thinking", "redacted_thinking"):
            self.reasoning = msgspec.json.decode(raw)


class MessageDraft:
    def __init__(self, origin: str, listener: Listener | None) -> None:
        self._origin = origin
        self._listener = listener
        self._message = _Message()
        self._blocks: dict[int, _BlockDraft] = {}
        self._give: _BlockDraft | None = None
        self._called = self._complete = False
        self._tokens: Tokens = {}

    def whole(self, body: bytes) -> None:
        self._begin(_decode_message(body))
        self._complete = self._message.content is not None

    def event(self, data: bytes) -> bool:
        event = _decode_event(data)
        match event.type:
            case "error":
                raise faults.from_event(event.error)
            case "message_start" if event.message:
                self._begin(event.message)
            case "content_block_start":
                self._open(event.index, _BlockDraft(event.content_block))
            case "content_block_delta" if event.delta:
                if event.index not in self._blocks:
                    raise Fault("transient", "sent part of a block that it never began")
                self._extend(self._blocks[event.index], event.delta)
            case "message_delta" if event.delta:
                self._message.stop_reason = event.delta.stop_reason
                self._message.stop_details = event.delta.stop_details
                self._count(event.usage)
            case "message_stop":
                self._complete = True
        return self._complete

    def reply(self) -> Reply:
        reply: Reply
        match self._message.stop_reason:
            case "max_tokens" | "pause_turn":
                reply = {"finish": "cut_off", "text": self._decision()["text"]}
            case "model_context_window_exceeded":
                reply = {"finish": "too_long", "text": FILLED_THE_WINDOW}
            case "refusal":
                why = self._message.stop_details or _StopDetails()
                text = why.explanation or why.category or "refusal"
                reply = {"finish": "refused", "text": text}
            case "schema_enforcement_failed":
                reply = {"finish": "broken"}
            case "tool_use" if not any(b.start.name for b in self._blocks.values()):
                reply = {"finish": "broken"}
            case None if not self._complete:
                raise Fault("transient", "sent an unfinished reply")
            case _:
                reply = self._decision()
        if self._tokens:
            reply["tokens"] = self._tokens
        if self._message.model:
            reply["model"] = self._message.model
        return reply

    def _begin(self, message: _Message) -> None:
        if message.error:
            raise faults.from_event(message.error)
        self._message = message
        self._blocks = dict(enumerate(map(_BlockDraft, message.content or ())))
        self._count(message.usage)

    def _open(self, index: int, block: _BlockDraft) -> None:
        self._blocks[index] = block
        if block.start.type == "tool_use":
            self._called = True
            if self._give is None and block.start.name == "give":
                self._give = block
        elif self._listener and block.start.text and not self._called:
            self._listener.prose(block.start.text)

    def _extend(self, block: _BlockDraft, delta: _Delta) -> None:
        if delta.signature is not None and block.reasoning:
            block.reasoning["signature"] = delta.signature
        piece = delta.text or delta.partial_json or delta.thinking or ""
        block.pieces.append(piece)
        if self._listener and block.reasoning:
            self._listener.reasoning(piece)
        elif self._listener and block is self._give:
            self._listener.json(piece)
        elif self._listener and block.start.type == "text" and not self._called:
            self._listener.prose(piece)

    def _count(self, usage: _Usage | None) -> None:
        """Later counts are totals, and replace earlier ones."""
        if usage is None:
            return
        if usage.input_tokens is not None:
            self._tokens["input"] = max(usage.input_tokens, 0)
        if usage.output_tokens is not None:
            self._tokens["output"] = max(usage.output_tokens, 0)
        if usage.cache_read_input_tokens is not None:
            self._tokens["cache_read"] = max(usage.cache_read_input_tokens, 0)
        if usage.cache_creation_input_tokens is not None:
            self._tokens["cache_write"] = max(usage.cache_creation_input_tokens, 0)

    def _decision(self) -> Reply:
        texts: list[str] = []
        calls: list[ToolCall] = []
        layout: list[Json] = []
        for block in self._blocks.values():
            start, streamed = block.start, "".join(block.pieces)
            if start.type == "text":
                texts.append((start.text or "") + streamed)
                layout.append(len(texts[-1]))
            elif start.type == "tool_use":
                arguments = streamed or str(start.input, "utf-8", "replace")
                name = start.name or ""
                calls.append(
                    {"id": start.id or "", "name": name, "arguments": arguments}
                )
                layout.append(None)
            elif block.reasoning:
                if streamed:
                    begun = block.reasoning.get("thinking") or ""
                    block.reasoning["thinking"] = f"{begun}{streamed}"
                layout.append(block.reasoning)
        reply: Reply = {"finish": "done", "text": "".join(texts), "calls": calls}
        if any(block.reasoning for block in self._blocks.values()):
            reply["opaque"] = {"origin": self._origin, "layout": layout}
        return reply
