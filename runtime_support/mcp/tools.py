"""A strategy's schemas and result, for a client that hands them to a model.

So hidden fields are left out, and a File stands beside the result and not in it.
"""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from mcp import types

from ..cli.shapes import Shape, is_file
from ..declared.declarations import Declaration
from ..errors import SetupError
from ..values import (
    NOTHING,
    Fields,
    File,
    RecordCodec,
    Slot,
    json_schema,
    json_text,
    model_schema,
    shown_data,
)


def tool_for(strategy: Declaration) -> types.Tool:
    takes: dict[str, Any] = model_schema(strategy.parameters)
    whole = Shape.of(json_schema(strategy.parameters))
    for hidden in _required_but_hidden(whole, Shape.of(takes), set()):
        raise SetupError(
            f"no client could call {strategy!r}: it takes the hidden field "
            f"{hidden}, which has no default"
        )
    for slot in strategy.parameters.slots:
        if slot.has_default:
            default, _ = shown_data(slot.default, slot.codec)
            takes["properties"][slot.name]["default"] = default
    gives = None
    if isinstance(strategy.result, RecordCodec):
        gives = {"title": strategy.result.name, **model_schema(strategy.result.fields)}
    elif strategy.result is not NOTHING:
        # Structured content is an object, so anything else is boxed, as the SDK does.
        gives = model_schema(Fields([Slot("result", strategy.result_type)]))
    return types.Tool(
        name=strategy.name,
        description=strategy.description or None,
        input_schema=takes,
        output_schema=_without_file_data(gives),
    )


def _required_but_hidden(whole: Shape, shown: Shape, seen: set[int]) -> Iterator[str]:
    # Their members match, but for Json, which is spelled out only for a model.
    for all_of, part in zip(whole.members, shown.members, strict=False):
        [schema], [visible] = all_of.choices, part.choices
        if id(schema) in seen:  # a type may hold itself
            continue
        seen.add(id(schema))
        names = visible.get("properties", {})
        yield from (name for name in schema.get("required", ()) if name not in names)
        yield from _required_but_hidden(all_of.item, part.item, seen)
        for name in names or [""]:  # any key reaches a Map's values
            if (inner := part.at([name])).choices:
                yield from _required_but_hidden(all_of.at([name]), inner, seen)


def _without_file_data(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_without_file_data, schema))
    if not isinstance(schema, dict):
        return schema
    if is_file(schema):
        parts = {k: part for k, part in schema["properties"].items() if k != "data"}
        return {**schema, "properties": parts, "required": list(parts)}
    return {key: _without_file_data(part) for key, part in schema.items()}


def result_of(strategy: Declaration, result: object) -> types.CallToolResult:
    if strategy.result is NOTHING:
        return types.CallToolResult(content=[types.TextContent(text="Done.")])
    data, files = shown_data(result, strategy.result)
    text = types.TextContent(text=data if isinstance(data, str) else json_text(data))
    is_record = isinstance(strategy.result, RecordCodec)
    return types.CallToolResult(
        content=[text, *map(_attachment, files)],
        structured_content=data if is_record else {"result": data},
    )


def _attachment(file: File) -> types.ImageContent | types.EmbeddedResource:
    data = b64encode(file.data).decode()
    if file.media_type.startswith("image/"):
        return types.ImageContent(data=data, mime_type=file.media_type)
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(
            uri=f"attachment:{quote(file.name)}", mime_type=file.media_type, blob=data
        )
    )
