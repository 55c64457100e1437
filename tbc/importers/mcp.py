"""An MCP server's tools -> an `Api`."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from tbc.check.types import Scalar

from . import constraints, names
from .document import MAX_BYTES, Document
from .mapping import Mapper
from .model import Api, Credential, McpCall, Tool, Type, Unsupported
from .records import settle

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
        async with connect(server, credentials, timeout, MAX_BYTES) as client:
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
    tool_names = [symbols.claim(names.symbol(tool.name, "Call")) for tool in listed]
    mapper = Mapper(Document(None), symbols)
    for name, tool in zip(tool_names, listed, strict=True):
        try:
            api.tools.append(_tool(name, tool, mapper, credentials))
        except Unsupported as reason:
            api.skipped.append((tool.name, str(reason)))
    settle(api)


def _tool(
    name: str, tool: types.Tool, mapper: Mapper, credentials: list[Credential]
) -> Tool:
    notes: list[str] = []
    mapper.read(Document(tool.input_schema))
    schema = mapper.schemas[tool.input_schema]
    if schema.variants and "properties" not in schema.keywords:
        raise Unsupported("its arguments are a union")
    if schema.variants:
        notes.append("the union over its arguments is left out")
    if left := constraints.rules(schema.keywords):
        notes.append(f"arguments: not checked: {', '.join(left)}")
    arguments = mapper.record(f"{name}Arguments")
    mapper.fill(arguments, schema)
    if not arguments.fields:
        notes += arguments.notes

    gives: Type = Scalar.TEXT
    reply: Literal["text", "structured", "boxed"] = "text"
    if (output := tool.output_schema) is not None:
        mapper.read(Document(output))
        reply, title = "structured", output.get("title")
        properties = mapper.schemas[output].keywords.get("properties")
        # The SDK boxes whatever is not an object, as `{"result": ...}`.
        if properties and list(properties) == output.get("required") == ["result"]:
            reply, output, title = "boxed", properties["result"], None
        gives = mapper.result(output, title or f"{name}Result", notes)

    hints = tool.annotations
    read_only = bool(hints and hints.read_only_hint)
    return Tool(
        name=name,
        wire=tool.name,
        description=(tool.description or "").strip() or tool.title or tool.name,
        arguments=arguments if arguments.fields else None,
        gives=gives,
        call=McpCall(reply),
        credentials=credentials,
        read_only=read_only,
        idempotent=read_only or bool(hints and hints.idempotent_hint),
        notes=notes,
    )
