"""Calling a tool of an MCP server, and sorting its failures into families."""

from __future__ import annotations

import json
import mimetypes
import re
from base64 import b64decode
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from decimal import Decimal
from functools import partial
from typing import ClassVar, TypeVar
from urllib.parse import unquote, urlsplit

import httpx2
import mcp
from mcp import types

from runtime_support import BusinessError, OutcomeUnknown, Unavailable, connections

from ._client import (
    MAX_REPLY_BYTES,
    TIMEOUT,
    BaseClient,
    Credential,
    Reply,
    excerpt,
    file_form,
    reveal,
    turned_away,
    wire_arguments,
)
from ._connect import connect, replies, root_cause
from ._shapes import json_text

T = TypeVar("T")
_UNSENT = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError


class _SessionExpired(Unavailable):
    """The server has exited or forgotten the session, and so ran nothing."""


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

    async def _send(
        self, tool: str, reply: Reply[T], arguments: object = None, type: str = ""
    ) -> T:
        sent = {k: _with_floats(v) for k, v in wire_arguments(arguments, type).items()}
        try:
            result = await self._exchange(tool, sent)
        except _SessionExpired:
            result = await self._exchange(tool, sent)
        self._check_size(len(result.model_dump_json(exclude_none=True).encode()))
        texts = (text for block in result.content if (text := _text(block)) is not None)
        text, data = "\n".join(texts), result.structured_content
        if result.is_error:
            said = text or json_text(data) * (data is not None)
            is_open = (result.meta or {}).get("tbc/outcome") == "unknown"
            failure = OutcomeUnknown if is_open else BusinessError
            raise failure(excerpt(said) or f"{tool} failed")
        files = [file for block in result.content if (file := _file(block))]
        written: object = None
        with suppress(ValueError):
            written = json.loads(text)
        if reply.found_in == "content":
            # Servers repeat their data as text, and a model need not see both.
            data = None if data == written else data
            return reply.of({"text": text, "files": files, "data": data})
        if reply.found_in == "boxed" and isinstance(data, dict):
            data = data.get("result")
        elif data is None:  # An older server has it only as text.
            data = text if written is None or reply.type == "Text" else written
        if data is not None and data == written:
            data = json.loads(text, parse_float=Decimal)  # with all its digits
        return reply.read(data, files)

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
                connection, retire = await stack.enter_async_context(loan)
            except Exception as error:
                cause = excerpt(root_cause(error))
                raise Unavailable(f"the server cannot be reached: {cause}") from None
            if connection.has_exited:
                retire()
                raise _SessionExpired("the server's program has exited")
            heard: list[httpx2.Response] = []
            stack.callback(replies.reset, replies.set(heard))
            try:
                return await connection.client.call_tool(tool, arguments)
            except mcp.MCPError as error:
                raise _failure(tool, error, heard, retire) from None


def _with_floats(value: object) -> object:
    """The SDK would write a Decimal as text, where the server wants a number."""
    if isinstance(value, list):
        return list(map(_with_floats, value))
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if not isinstance(value, Decimal):
        return value
    number = int(value) if value == int(value) else float(value)
    if Decimal(str(number)) != value:
        raise BusinessError(f"{value} has too many digits to be sent exactly")
    return number


def _failure(
    tool: str,
    error: mcp.MCPError,
    heard: list[httpx2.Response],
    retire: Callable[[], None],
) -> Exception:
    message = f"{tool}: {excerpt(error.message)}"
    if heard and not any(each.is_success for each in heard):
        last = heard[-1]
        status, message = last.status_code, f"{message} (HTTP {last.status_code})"
        if _session_is_gone(last, error):
            retire()
            return _SessionExpired(message)
        if refusal := turned_away(status, last.headers, message):
            return refusal
        if status == 404:
            return Unavailable(message)
        return (BusinessError if last.is_client_error else OutcomeUnknown)(message)
    if error.code == types.INVALID_PARAMS:
        return BusinessError(message)
    if error.code == types.CONNECTION_CLOSED:
        retire()
    unsent = not heard and isinstance(error.__cause__, _UNSENT)
    if unsent or error.code == types.METHOD_NOT_FOUND:
        return Unavailable(message)
    return OutcomeUnknown(message)


def _session_is_gone(reply: httpx2.Response, error: mcp.MCPError) -> bool:
    """The standard says 404 for that, and many servers say 400."""
    if "mcp-session-id" not in reply.request.headers:
        return False
    says_why = "json" in reply.headers.get("content-type", "")
    is_about_it = not says_why or re.search("(?i)session|initializ", error.message)
    return reply.status_code == 404 or (reply.status_code == 400 and bool(is_about_it))


def _text(block: types.ContentBlock) -> str | None:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return str(block.uri)
    return None


def _file(block: types.ContentBlock) -> object:
    match block:
        case types.ImageContent() | types.AudioContent():
            name = block.type + (mimetypes.guess_extension(block.mime_type) or "")
            return file_form(b64decode(block.data), block.mime_type, name)
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            address = urlsplit(str(blob.uri))
            name = unquote(address.path or address.netloc)
            media_type = blob.mime_type or mimetypes.guess_type(name)[0]
            return file_form(b64decode(blob.blob), media_type, name)
    return None
