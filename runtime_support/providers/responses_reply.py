"""Reads a reply of the Responses API, whole or as events.

A reply that holds reasoning keeps its layout in `opaque`: its reasoning and commentary
as they came, and of each call and of the answer only what the message itself lacks.
"""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from ..provider import Json, Reply, ToolCall
from . import faults
from .faults import Fault
from .listener import Listener
from .wire import tokens_within


class _Content(Struct):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str = ""
    id: str | None = None
    status: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    content: list[_Content] | None = None
    phase: str | None = None
    encrypted_content: str | None = None


class _InputDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _InputDetails | None = None


class _Incomplete(Struct):
    reason: str | None = None


class _Response(Struct):
    status: str | None = None
    output: list[Raw] | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None
    model: str | None = None
    error: object = None


class _Event(Struct):
    type: str = ""
    response: _Response | None = None
    item: Raw = Raw(b"{}")
    item_id: str | None = None
    delta: Any = None
    error: object = None


_decode_response = msgspec.json.Decoder(_Response).decode
_decode_event = msgspec.json.Decoder(_Event).decode
_decode_item = msgspec.json.Decoder(_Item).decode


class ResponseDraft:
    def __init__(
        self, origin: str, listener: Listener | None, token_cap: object
    ) -> None:
        self._token_cap = token_cap
        self._origin = origin
        self._listener = listener
        self._response: _Response | None = None
        self._done: list[Raw] = []
        self._latest = _Item()
        self._give: _Item | None = None
        self._called = False

    def whole(self, body: bytes) -> None:
        self._response = _decode_response(body)

    def event(self, data: bytes) -> bool:
        if data == b"[DONE]":
            return True
        event = _decode_event(data)
        match event.type.removeprefix("response."):
            case "completed" | "incomplete" | "failed":
                self._response = event.response
                return True
            case "error" | "" if event.error or event.type:
                raise faults.from_event(event.error or msgspec.json.decode(data))
            case "output_item.added":
                self._begin(_decode_item(event.item))
            case "output_item.done":
                self._done.append(event.item.copy())
            case kind if self._listener and isinstance(event.delta, str):
                self._report(self._listener, kind, event)
        return False

    def reply(self) -> Reply:
        response = self._response or _Response()
        if response.error:
            raise faults.from_event(response.error)
        output = self._done or response.output
        if output is None or response.status not in (None, "completed", "incomplete"):
            raise Fault("transient", "sent an unfinished reply")
        try:
            reply = self._decision(output)
        except msgspec.DecodeError as error:
            raise Fault(
                "transient", f"sent a reply that is not valid: {error}"
            ) from None
        # llama.cpp calls a reply "completed" though it has stopped at the cap.
        used = response.usage and response.usage.output_tokens
        if response.status == "incomplete" or (used and used == self._token_cap):
            why = response.incomplete_details or _Incomplete()
            if why.reason == "content_filter":
                reply = {"finish": "refused", "text": why.reason}
            else:
                reply = {"finish": "cut_off", "text": reply.get("text", "")}
        if usage := response.usage:
            cache = usage.input_tokens_details or _InputDetails()
            reply["tokens"] = tokens_within(
                usage.input_tokens,
                usage.output_tokens,
                cache.cached_tokens,
                cache.cache_write_tokens,
            )
        if response.model:
            reply["model"] = response.model
        return reply

    def _begin(self, item: _Item) -> None:
        self._latest = item
        if item.type == "function_call":
            self._called = True
            if self._give is None and item.name == "give":
                self._give = item

    def _report(self, listener: Listener, kind: str, event: _Event) -> None:
        match kind:
            case "reasoning_text.delta" | "reasoning_summary_text.delta":
                listener.reasoning(event.delta)
            case "output_text.delta" if self._latest.phase == "commentary":
                listener.reasoning(event.delta)
            case "output_text.delta" if not self._called:
                listener.prose(event.delta)
            case "function_call_arguments.delta" if give := self._give:
                if event.item_id == give.id if give.id else self._latest is give:
                    listener.json(event.delta)

    def _decision(self, output: list[Raw]) -> Reply:
        texts: list[str] = []
        calls: list[ToolCall] = []
        layout: list[Json] = []
        worth_keeping = commented = False
        for raw in output:
            item = _decode_item(raw)
            parts = item.content or ()
            if item.type == "function_call":
                if item.status == "incomplete":
                    return {"finish": "broken"}
                call_id, name = item.call_id or "", item.name or ""
                calls.append(
                    {"id": call_id, "name": name, "arguments": item.arguments or "{}"}
                )
                layout.append(_outline(item))
            elif item.type == "reasoning":
                # With nothing stored, an id alone refers to nothing.
                if item.encrypted_content or parts:
                    worth_keeping = True
                    layout.append(_as_it_came(raw))
            elif item.type != "message":
                continue
            elif refusal := "".join(part.refusal or "" for part in parts):
                return {"finish": "refused", "text": refusal}
            elif item.phase == "commentary":
                worth_keeping = commented = True
                layout.append(_as_it_came(raw))
            else:
                worth_keeping |= item.phase is not None
                layout += [] if texts else [_outline(item)]
                texts.append("".join(part.text or "" for part in parts))
        if commented and not (calls or texts):
            return {"finish": "broken"}  # It announced a call, and made none.
        reply: Reply = {"finish": "done", "text": "".join(texts), "calls": calls}
        if worth_keeping:
            reply["opaque"] = {"origin": self._origin, "layout": layout}
        return reply


def _outline(item: _Item) -> Json:
    fields = {"type": item.type, "id": item.id, "phase": item.phase}
    return {name: value for name, value in fields.items() if value}


def _as_it_came(raw: Raw) -> Json:
    """Less its nulls, which the API sends and then refuses."""
    return {k: v for k, v in msgspec.json.decode(raw).items() if v is not None}
