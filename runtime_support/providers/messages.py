"""Requests in Anthropic's messages format, with prompt caching."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Raw

from ..provider import AssistantMessage, Message, Request, ToolSpec
from .files import Part, parts_of
from .history import EMPTY, arguments_of, filled, own_state, wire_name
from .listener import Listener
from .messages_reply import MessageDraft
from .wire import Draft, Offer, Wire, encode, lean

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
# Every message ends with a block, in a list, in an object.
_MESSAGE_END = b"}]}"
_MARKED_MESSAGE_END = b"," + encode(_CACHE_MARK)[1:-1] + _MESSAGE_END


class Messages(Wire):
    """It sends no `tool_choice`: thinking rules out a forced one, as do some models."""

    path = "/v1/messages"
    caches = True

    def draft(self, listener: Listener | None) -> Draft:
        return MessageDraft(self.origin, listener)

    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        tools = []
        for spec in specs:
            tool: dict[str, object] = {
                "name": spec["name"],
                "description": spec["description"],
                "input_schema": lean(spec)["parameters"],
            }
            if streaming and spec["name"] == "give":
                # Or the answer comes in one piece.
                tool["eager_input_streaming"] = True
            tools.append(tool)
        return Offer({"tools": Raw(encode(tools))})

    def _messages(self, messages: Sequence[Message], start: int) -> Iterable[object]:
        # The results of one reply's calls must share a message.
        for spoke, group in groupby(
            messages[start:], lambda m: m["role"] == "assistant"
        ):
            content = [block for message in group for block in self._blocks(message)]
            yield {"role": "assistant" if spoke else "user", "content": content}

    def _blocks(self, message: Message) -> Iterator[object]:
        if message["role"] == "assistant":
            yield from self._assistant(message)
            return
        text = filled(message["text"])
        files = [_part(part) for part in parts_of(message, self.largest_image)]
        if message["role"] == "user":
            yield from (_text(text), *files)
            return
        result = {
            "type": "tool_result",
            "tool_use_id": wire_name(message["id"]),
            "content": [_text(text), *files] if files else text,
        }
        yield result | {"is_error": True} if message["error"] else result

    def _assistant(self, message: AssistantMessage) -> Iterator[object]:
        """The reply's blocks in their first order, which its signatures depend on."""
        text = message["text"]
        calls = (
            {
                "type": "tool_use",
                "id": wire_name(call["id"]),
                "name": wire_name(call["name"]),
                "input": Raw(arguments_of(call)),
            }
            for call in message["calls"]
        )
        layout = own_state(message, self.origin).get("layout")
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
        self, request: Request, offer: Offer, messages: list[Raw], streaming: bool
    ) -> dict[str, object]:
        system = _text(filled(request.instructions))
        if self.caches and request.tools:
            # One mark serves every run of this agent, and the other its next turn.
            system |= _CACHE_MARK
            last = bytes(messages[-1]).removesuffix(_MESSAGE_END)
            messages = [*messages[:-1], Raw(last + _MARKED_MESSAGE_END)]
        body: dict[str, object] = {"system": [system], "messages": messages}
        return body | {"stream": True} if streaming else body


def _text(text: str) -> dict[str, object]:
    return {"type": "text", "text": text}


def _part(part: Part) -> dict[str, object]:
    if part.kind == "text":
        return _text(part.content)
    source = {"type": "base64", "media_type": part.media_type, "data": part.content}
    return {"type": "image" if part.kind == "image" else "document", "source": source}
