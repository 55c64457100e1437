"""Calling a tool of an MCP server, and sorting its failures into families."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

import mcp
from mcp import types

from runtime_support import BusinessError, OutcomeUnknown, connections

from ._client import MAX_REPLY_BYTES, TIMEOUT, BaseClient, Credential, excerpt, reveal
from ._connect import connect, root_cause
from ._wire import ServerError, Shape


class McpClient(BaseClient):
    _server: ClassVar[str | Sequence[str]]
    _credentials: ClassVar[Sequence[Credential]] = ()

    def __init__(
        self,
        server: str | Sequence[str] | None = None,
        *,
        timeout: float = TIMEOUT,
        max_reply_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        """`server` is a URL, or a program and its arguments."""
        super().__init__(timeout, max_reply_bytes)
        self._address = server or self._server

    async def _call(
        self,
        tool: str,
        arguments: object = None,
        shape: Shape = None,
        *,
        reply: Literal["text", "structured", "boxed"] = "text",
        idempotent: bool = False,
    ) -> object:
        sent = self._arguments(arguments, shape)
        # Runs with different secrets never share a connection.
        credentials = reveal(self._credentials)
        named = {each.name: each.text for each in credentials}
        pool = await connections.join(self)
        try:
            client = await pool.held(
                self,
                credentials,
                lambda: connect(
                    self._address, named, self._timeout, self._max_reply_bytes
                ),
            )
        except Exception as error:
            cause = excerpt(root_cause(error))
            raise ServerError(f"the MCP server cannot be reached: {cause}") from None
        try:
            result = await client.call_tool(tool, sent)
        except mcp.MCPError as error:
            said = f"{tool}: {excerpt(error.message)}"
            if error.code == types.INVALID_PARAMS:
                raise BusinessError(said) from None
            if error.code != types.CONNECTION_CLOSED:
                raise ServerError(said) from None
            await pool.drop(self, credentials)
            raise (ServerError if idempotent else OutcomeUnknown)(said) from None

        self._check_size(len(result.model_dump_json(exclude_none=True).encode()))
        text = "\n".join(map(_text, result.content))
        if result.is_error:
            raise BusinessError(excerpt(text) or f"{tool} failed")
        if reply == "text":
            return text
        structured: object = result.structured_content
        if reply == "boxed" and isinstance(structured, dict):
            return structured.get("result")
        return structured


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return str(block.uri)
    return f"[{block.type} content left out]"
