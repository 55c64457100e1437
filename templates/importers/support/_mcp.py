"""Calling a tool of an MCP server, and sorting its failures into families."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import ClassVar, Literal

import httpx2
import mcp
from mcp import types

from runtime_support import BusinessError, OutcomeUnknown, Unavailable, connections

from ._client import (
    MAX_REPLY_BYTES,
    TIMEOUT,
    BaseClient,
    Credential,
    excerpt,
    reveal,
    turned_away,
)
from ._connect import connect, replies, root_cause
from ._wire import Shape, json_text

_UNSENT = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError


class _SessionExpired(Unavailable):
    """The server has forgotten the session, and so ran nothing."""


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
    ) -> object:
        sent = self._arguments(arguments, shape)
        try:
            result = await self._exchange(tool, sent)
        except _SessionExpired:
            result = await self._exchange(tool, sent)
        self._check_size(len(result.model_dump_json(exclude_none=True).encode()))
        text = "\n".join(map(_text, result.content))
        structured: object = result.structured_content
        if not text and structured is not None:
            text = json_text(structured)
        if result.is_error:
            raise BusinessError(excerpt(text) or f"{tool} failed")
        if reply == "text":
            return text
        if reply == "boxed" and isinstance(structured, dict):
            return structured.get("result")
        return structured

    async def _exchange(
        self, tool: str, arguments: dict[str, object]
    ) -> types.CallToolResult:
        credentials = reveal(self._credentials)
        named = {each.name: each.text for each in credentials}
        opening = partial(
            connect, self._address, named, self._timeout, self._max_reply_bytes
        )
        pool = await connections.join(self)
        async with AsyncExitStack() as stack:
            try:
                # Runs with different secrets never share a connection.
                loan = pool.borrow(self, credentials, opening)
                client, retire = await stack.enter_async_context(loan)
            except Exception as error:
                cause = excerpt(root_cause(error))
                raise Unavailable(f"the server cannot be reached: {cause}") from None
            heard: list[httpx2.Response] = []
            stack.callback(replies.reset, replies.set(heard))
            try:
                return await client.call_tool(tool, arguments)
            except mcp.MCPError as error:
                raise _failure(tool, error, heard, retire) from None


def _failure(
    tool: str,
    error: mcp.MCPError,
    heard: list[httpx2.Response],
    retire: Callable[[], None],
) -> Exception:
    message = f"{tool}: {excerpt(error.message)}"
    if error.code == types.INVALID_PARAMS:
        return BusinessError(message)
    if heard and not any(each.is_success for each in heard):
        status, headers = heard[-1].status_code, heard[-1].headers
        message += f" (HTTP {status})"
        # The standard says 404 for a session that is gone, and many servers say 400.
        if status in (400, 404) and "mcp-session-id" in heard[-1].request.headers:
            retire()
            return _SessionExpired(message)
        if refusal := turned_away(status, headers, message):
            return refusal
        if heard[-1].is_client_error:
            return Unavailable(message)
    if error.code == types.CONNECTION_CLOSED:
        retire()
    unsent = not heard and isinstance(error.__cause__, _UNSENT)
    if unsent or error.code == types.METHOD_NOT_FOUND:
        return Unavailable(message)
    return OutcomeUnknown(message)


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return str(block.uri)
    return f"[{block.type} content left out]"
