"""Decisions as JSON under a schema, for small models that are poor at tool calls.

The server turns the schema into a grammar, so every reply is one well-formed choice:

    {"name": "LookUp", "arguments": {"code": "17"}}
"""

from collections.abc import Sequence

import msgspec
from msgspec import Raw

from ..provider import Json, Message, ToolCall, ToolSpec
from .answer import GIVE_OPENING
from .base import Offer, encode
from .history import arguments_of, filled

OPENING = r'\s*\{\s*"name"\s*:\s*"give"\s*,\s*"arguments"\s*:' + GIVE_OPENING


class _Decision(msgspec.Struct):
    name: str
    arguments: Raw


def offer(specs: Sequence[ToolSpec]) -> Offer:
    """The schema of one decision, and the tools in words: no model sees the schema."""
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
    lines = [
        "\n\nYou can call these tools:",
        *(encode(spec).decode() for spec in specs),
        'Answer with one call, as JSON: {"name": NAME, "arguments": {...}}',
    ]
    return Offer({"response_format": Raw(encode(format))}, "\n".join(lines))


def wire_message(message: Message) -> dict[str, str]:
    """The message as plain text, since a small model's template may know no tools."""
    if message["role"] == "tool":
        label = "Error" if message["error"] else "Result"
        return {"role": "user", "content": f"{label}: {message['text']}"}
    text = message["text"]
    if message["role"] == "assistant" and message["calls"]:
        text = "\n".join(
            encode(_Decision(call["name"], Raw(arguments_of(call)))).decode()
            for call in message["calls"]
        )
    return {"role": message["role"], "content": filled(text)}


def decision(text: str) -> ToolCall | None:
    """The call that `text` spells, or None if the server ignored the schema."""
    text = text.strip()
    if text.startswith("```"):
        text = text.partition("\n")[2].removesuffix("```")
    try:
        chosen = msgspec.json.decode(text, type=_Decision)
    except (ValueError, RecursionError):
        return None
    return {"id": "", "name": chosen.name, "arguments": str(chosen.arguments, "utf-8")}


def _prefixed(schema: Json, prefix: str) -> Json:
    if isinstance(schema, list):
        return [_prefixed(item, prefix) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: _prefixed(value, prefix) for key, value in schema.items()}
    if isinstance(target := copy.get("$ref"), str):
        copy["$ref"] = target.replace("#/$defs/", f"#/$defs/{prefix}")
    return copy
