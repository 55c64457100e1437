"""Requests in the format of OpenAI's Responses API, which is asked to store nothing."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Raw

from ..provider import AssistantMessage, Json, Message, Request, ToolSpec
from .faults import Quirk
from .files import Part, parts_of
from .history import EMPTY, arguments_of, filled, own_state, wire_name
from .listener import Listener
from .responses_reply import ResponseDraft
from .wire import Draft, Offer, Wire, encode, lean

# Where this API keeps the settings of chat completions that it has moved.
_MOVED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
}
_WITHOUT_REASONING = ("gpt-3", "gpt-4")
_TOKEN_CAPS = ("max_tokens", "max_completion_tokens")


class Responses(Wire):
    path = "/responses"

    def __init__(
        self,
        origin: str,
        model: str,
        max_tokens: int | None,
        settings: Mapping[str, object],
        quirks: frozenset[Quirk],
    ) -> None:
        defaults: dict[str, object] = {
            "model": model,
            "max_output_tokens": max_tokens,
            "store": False,
        }
        if "no_include" not in quirks and not model.startswith(_WITHOUT_REASONING):
            defaults["include"] = ["reasoning.encrypted_content"]
        settings = _translated(settings)
        super().__init__(f"responses {origin}", defaults, settings)
        self._token_cap = settings.get("max_output_tokens", max_tokens)

    def draft(self, listener: Listener | None) -> Draft:
        return ResponseDraft(self.origin, listener, self._token_cap)

    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        # Here a tool is strict unless it says otherwise, and not every type can be.
        tools = [{"type": "function", **lean(spec), "strict": False} for spec in specs]
        return Offer({"tools": Raw(encode(tools))})

    def _body(
        self, request: Request, offer: Offer, messages: list[Raw], streaming: bool
    ) -> dict[str, object]:
        body = {"instructions": request.instructions, "input": messages}
        return body | {"stream": True} if streaming else {**body}

    def _messages(self, messages: Sequence[Message], start: int) -> Iterator[object]:
        for message in messages[start:]:
            if message["role"] == "assistant":
                yield from self._assistant(message)
                continue
            content: object = filled(message["text"])
            if parts := parts_of(message):
                content = [_part(p) for p in (Part("text", str(content)), *parts)]
            if message["role"] == "user":
                yield {"role": "user", "content": content}
            else:
                call_id = wire_name(message["id"])
                yield {
                    "type": "function_call_output",
                    "call_id": call_id,
                    "output": content,
                }

    def _assistant(self, message: AssistantMessage) -> Iterator[object]:
        """The reply's items in their first order: reasoning needs the one after it."""
        text = message["text"]
        calls = (
            {
                "type": "function_call",
                "call_id": wire_name(call["id"]),
                "name": wire_name(call["name"]),
                "arguments": arguments_of(call),
            }
            for call in message["calls"]
        )
        layout = own_state(message, self.origin).get("layout")
        items: list[Mapping[str, object]] = []
        for item in layout if isinstance(layout, list) else ():
            if not isinstance(item, dict):
                continue
            match item:
                case {"type": "function_call"}:
                    if call := next(calls, None):
                        items.append({**item, **call})
                case {"type": "message", "content": _} | {"type": "reasoning"}:
                    items.append(item)
                case {"type": "message"}:
                    items.append(_output_message(item, filled(text)))
                    text = ""
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        if text.strip() or not (items or message["calls"]):
            yield {"role": "assistant", "content": text if text.strip() else EMPTY}
        yield from items
        yield from calls


def _output_message(item: dict[str, Json], text: str) -> dict[str, object]:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {**item, "role": "assistant", "status": "completed", "content": content}


def _part(part: Part) -> object:
    match part.kind:
        case "text":
            return {"type": "input_text", "text": part.content}
        case "image":
            return {"type": "input_image", "image_url": part.url, "detail": "auto"}
        case "pdf":
            return {"type": "input_file", "filename": part.name, "file_data": part.url}


def _translated(settings: Mapping[str, object]) -> dict[str, object]:
    """A host need not know which of the two APIs its provider ends up on."""
    fields = {k: v for k, v in settings.items() if k != "stream_options"}
    for name in _TOKEN_CAPS:
        if name in fields:
            fields["max_output_tokens"] = fields.pop(name)
    for name, (group, member) in _MOVED.items():
        if (value := fields.pop(name, None)) is not None:
            others = fields.get(group)
            fields[group] = {member: value} | (
                others if isinstance(others, dict) else {}
            )
    if isinstance(choice := fields.get("tool_choice"), dict) and "function" in choice:
        fields["tool_choice"] = {"type": "function", **choice["function"]}
    return fields
