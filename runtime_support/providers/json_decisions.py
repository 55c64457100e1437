"""Decisions as JSON under a schema, for small models that are poor at tool calls.

The server turns the schema into a grammar, so every reply is one well-formed choice:

    {"name": "LookUp", "arguments": {"code": "17"}}
"""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Raw

from ..deciding.menu import GIVE, GIVE_UP
from ..deciding.prose import without_thinking
from ..provider import Json, Message, Reply, Request, ToolSpec
from .chat import Chat, content_of
from .chat_reply import ChatDraft
from .files import parts_of
from .history import arguments_of, filled
from .listener import GIVE_OPENING, Listener
from .wire import Draft, Offer, encode


class _Decision(msgspec.Struct):
    name: str
    arguments: Raw


class JsonDecisions(Chat):
    opening = r'\s*\{\s*"name"\s*:\s*"give"\s*,\s*"arguments"\s*:' + GIVE_OPENING

    def draft(self, listener: Listener | None) -> Draft:
        return _DecisionDraft(self.origin, listener)

    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        """The tools in words too, since no model sees the schema."""
        lines = [
            "\n\nYou can call these tools:",
            *(encode(spec).decode() for spec in specs),
            'Answer with one call, as JSON: {"name": NAME, "arguments": {...}}',
        ]
        return Offer(_response_format(specs), "\n".join(lines))

    def _body(
        self, request: Request, offer: Offer, messages: list[Raw], streaming: bool
    ) -> dict[str, object]:
        body = super()._body(request, offer, messages, streaming)
        if getattr(request, "last_step", False):
            endings = [t for t in request.tools if t["name"] in (GIVE, GIVE_UP)]
            body |= _response_format(endings)
        return body

    def _messages(self, messages: Sequence[Message], start: int) -> Iterator[object]:
        """As plain text, since a small model's template may know no tools."""
        for message in messages[start:]:
            text = message["text"]
            if message["role"] == "assistant":
                calls = [
                    encode(_Decision(call["name"], Raw(arguments_of(call)))).decode()
                    for call in message["calls"]
                ]
                yield {"role": "assistant", "content": "\n".join(calls) or filled(text)}
                continue
            if message["role"] == "tool":
                text = f"{'Error' if message['error'] else 'Result'}: {text}"
            content = content_of(filled(text), parts_of(message))
            yield {"role": "user", "content": content}


class _DecisionDraft(ChatDraft):
    def reply(self) -> Reply:
        reply = super().reply()
        if reply["finish"] != "done" or reply["calls"]:
            return reply
        text = without_thinking(reply["text"]).strip()
        if text.startswith("```"):
            text = text.partition("\n")[2].removesuffix("```")
        try:
            chosen = msgspec.json.decode(text, type=_Decision)
        except (ValueError, RecursionError):
            return reply  # The server has ignored the schema.
        arguments = str(chosen.arguments, "utf-8")
        reply["text"] = ""
        reply["calls"] = [{"id": "", "name": chosen.name, "arguments": arguments}]
        return reply

    def _report(self, listener: Listener, text: str) -> None:
        listener.json(text)


def _response_format(specs: Sequence[ToolSpec]) -> dict[str, object]:
    choices: list[Json] = []
    definitions: dict[str, Json] = {}
    for index, spec in enumerate(specs):
        # References start at the root, and two tools may each define the same name.
        prefix = f"tool{index}-"
        parameters = {k: _prefixed(v, prefix) for k, v in spec["parameters"].items()}
        if isinstance(own := parameters.pop("$defs", None), dict):
            definitions |= {prefix + name: schema for name, schema in own.items()}
        name: Json = {"type": "string", "enum": [spec["name"]]}
        choices.append(
            {
                "type": "object",
                "properties": {"name": name, "arguments": parameters},
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
        )
    schema = {"anyOf": choices} | ({"$defs": definitions} if definitions else {})
    format = {"type": "json_schema", "json_schema": {"name": "call", "schema": schema}}
    return {"response_format": Raw(encode(format))}


def _prefixed(schema: Json, prefix: str) -> Json:
    if isinstance(schema, list):
        return [_prefixed(item, prefix) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: _prefixed(value, prefix) for key, value in schema.items()}
    if isinstance(target := copy.get("$ref"), str):
        copy["$ref"] = target.replace("#/$defs/", f"#/$defs/{prefix}")
    return copy
