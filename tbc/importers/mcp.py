"""An MCP server's tools -> an `Api`."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tbc.check.types import FILE, JSON, TEXT, ListOf, OptionalOf, Type

from . import names, settling
from .document import MAX_BYTES, Document
from .fields import Fields
from .model import Api, Credential, Field, Raw, Record, Tool, Unsupported
from .rules import Rules

if TYPE_CHECKING:
    from mcp import types

_MAX_PAGES = 1000


async def list_tools(
    server: str | list[str], credentials: Mapping[str, str], timeout: float
) -> tuple[str, list[types.Tool]]:
    """The server's name and all its tools."""
    from .mcp_connect import connect, root_cause

    tools, cursor = [], None
    try:
        async with connect(server, credentials, timeout, MAX_BYTES) as (client, _):
            name = client.server_info.name if client.server_info else ""
            async with asyncio.timeout(timeout):
                for _ in range(_MAX_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools += page.tools
                    if not (cursor := page.next_cursor):
                        return name, tools
    except Exception as error:  # The SDK lets its transports' own errors through.
        raise Unsupported(
            f"its tools could not be listed: {root_cause(error)}"
        ) from None
    raise Unsupported(f"its list of tools runs past {_MAX_PAGES} pages")


def read(
    api: Api,
    listed: Sequence[types.Tool],
    chosen: Sequence[str],
    credentials: list[Credential],
) -> None:
    """Add to `api` the tools named in `chosen`, or all of them."""
    names.require(chosen, {tool.name for tool in listed}, "tool")
    listed = [tool for tool in listed if not chosen or tool.name in chosen]
    symbols = names.Scope(names.BUILT_IN_TYPES)
    content = _content(api)
    for tool in listed:
        name = symbols.claim(names.symbol(tool.name, "Call"))
        try:
            api.tools.append(_tool(api, name, tool, content, credentials))
        except Unsupported as reason:
            api.skipped.append((tool.name, str(reason)))
    settling.simplify(api)
    _make_room_for_files(api)
    settling.name_all(api)


def _content(api: Api) -> Type:
    """What a tool without an output schema gives."""
    record = Record(wanted="Content", description="All that a tool sent back.")
    record.fields = [
        Field("text", "text", TEXT),
        _files("files"),
        Field("data", "data", OptionalOf(JSON), True, "What it sent besides, as JSON."),
    ]
    return api.declare(record).type


def _files(name: str) -> Field:
    about = "The images, sounds and documents that came with it."
    return Field(name, name, ListOf(FILE), description=about, role="files")


def _make_room_for_files(api: Api) -> None:
    """A structured result may come with files too. A model could not pass them on."""
    sent = {each.type for each in api.reached(tool.arguments for tool in api.tools)}
    roomy: dict[Type, Type] = {}
    for tool in api.tools:
        record = api.drafts.get(tool.gives or JSON)
        if tool.found_in != "structured" or not isinstance(record, Record):
            continue
        if record.type not in sent:
            if record.type not in roomy:
                name = names.Scope((f.name for f in record.fields), "_").claim("files")
                fields = [*map(replace, record.fields), _files(name)]
                twin = replace(record, fields=fields, suffix="Result")
                roomy[record.type] = api.declare(twin).type
            tool.gives = roomy[record.type]


def _tool(
    api: Api, name: str, tool: types.Tool, content: Type, credentials: list[Credential]
) -> Tool:
    notes: list[str] = []
    arguments = _arguments(api, name, tool.input_schema, notes)
    gives, found_in = content, "content"
    if (output := tool.output_schema) is not None:
        fields = Fields(api, Document(output))
        found_in, title = "structured", output.get("title")
        properties = fields.schemas[output].properties
        # The SDK boxes whatever is not an object, as `{"result": ...}`.
        if list(properties) == output.get("required") == ["result"]:
            found_in, output, title = "boxed", properties["result"], None
        gives = fields.result(output, title or f"{name}Result", notes)

    hints = tool.annotations
    read_only = bool(hints and hints.read_only_hint)
    return Tool(
        name=name,
        wire=tool.name,
        description=(tool.description or "").strip() or tool.title or tool.name,
        arguments=arguments,
        gives=gives,
        found_in=found_in,
        credentials=credentials,
        read_only=read_only,
        idempotent=not read_only and bool(hints and hints.idempotent_hint),
        notes=notes,
    )


def _arguments(api: Api, name: str, raw: Raw, notes: list[str]) -> Type | None:
    fields = Fields(api, Document(raw))
    record = api.declare(Record(wanted=f"{name}Arguments"))
    [schema, *others] = fields.schemas.of(raw)
    if others:
        fields.add(record, Field("value", "value", role="whole"), raw, "json")
    # A bare `{"type": "object"}` is how a tool says that it takes nothing.
    elif any(
        map(schema.keywords.get, ("properties", "required", "additionalProperties"))
    ):
        fields.fill(record, schema)
        asked = Rules(fields.schemas, raw)
        if (
            left := asked.checked.keys() - {"additionalProperties"}
            | asked.unchecked.keys()
        ):
            notes.append(f"arguments: not checked: {', '.join(sorted(left))}")
    return record.type if record.fields else None
