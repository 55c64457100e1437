"""Sending an operation over HTTP, and sorting its failures into families."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, TypeVar

import aiohttp
from yarl import URL

from runtime_support import (
    BusinessError,
    OutcomeUnknown,
    SetupError,
    Unavailable,
    connections,
    current_call,
)

from ._client import (
    MAX_REPLY_BYTES,
    TIMEOUT,
    BaseClient,
    Reply,
    Revealed,
    ServerError,
    conceal,
    excerpt,
    file_form,
    reveal,
    turned_away,
    wire_arguments,
)
from ._reading import parse
from ._request import Operation, Request, build

T = TypeVar("T")

_SAFE_METHODS = {"GET", "HEAD", "OPTIONS", "QUERY"}
# A write that is described as sending its caller on has not acted if it is moved.
_REDIRECTS = {"location": {301, 302, 303, 307, 308}, "sequel": {302, 303}}
_UNSENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


class HttpClient(BaseClient):
    _base_url: ClassVar[str | None] = None
    _described_url: ClassVar[str | None] = None  # if the import was given another

    def __init__(
        self,
        base_url: str | None = None,
        *,
        servers: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        proxy: str | None = None,
        timeout: float = TIMEOUT,
        max_reply_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        """`headers` go with every request, and no argument replaces them.

        `servers` has an address for each of the description's other servers.
        """
        super().__init__(timeout, max_reply_bytes)
        self._base = _address(base_url or self._base_url or "")
        self._is_moved = self._base != (self._described_url or self._base_url)
        self._servers = {name: _address(to) for name, to in (servers or {}).items()}
        self._headers = {name.lower(): text for name, text in (headers or {}).items()}
        self._proxy = proxy
        # Before the call's own time is up, or a write that never left would be unknown.
        self._connecting = aiohttp.ClientTimeout(connect=timeout / 2)
        # The host's headers often hold a key, and a model is shown a refusal.
        words = [word for t in self._headers.values() for word in (t, *t.split()[-1:])]
        self._private = [*words, URL(proxy or "").password or ""]

    async def _send(
        self,
        operation: Operation,
        reply: Reply[T],
        arguments: object = None,
        type: str = "",
    ) -> T:
        credentials = reveal(operation.credentials)
        conceal(self._private)
        signed = {each.name: each.text for each in credentials if each.place == "body"}
        request = build(operation, wire_arguments(arguments, type), signed)
        self._complete(request, operation, credentials)
        what = f"{operation.method} {operation.path}"
        try:
            response, body = await self._exchange(operation, request)
        except aiohttp.ClientError as error:
            # Not chained: aiohttp's errors hold the URL and the headers.
            cause = excerpt(f"{error.__class__.__name__}: {error}")
            if isinstance(error, _UNSENT):
                raise Unavailable(f"{what} failed: {cause}") from None
            raise OutcomeUnknown(f"{what} was cut short: {cause}") from None

        if response.status in _REDIRECTS.get(reply.found_in, ()):
            return reply.read(response.headers.get("location"))
        if response.status >= 300:
            raise _failure(what, response, body)
        try:
            return _result(reply, response, body)
        except (ValueError, LookupError, RecursionError) as error:
            said = excerpt(body.decode(errors="replace"))
            raise ServerError(
                f"{what} succeeded, but its reply is not {operation.accept} "
                f"({error}): {said}"
            ) from None

    def _origin(self, server: str | None) -> str:
        if server is None:
            return self._base
        if server in self._servers:
            return self._servers[server]
        # A client that was pointed at a test server must not call the real one.
        if self._is_moved or "{" in server or not URL(server).host:
            raise Unavailable(f"pass its address: Client(servers={{{server!r}: ...}})")
        return server

    def _complete(
        self, request: Request, operation: Operation, credentials: tuple[Revealed, ...]
    ) -> None:
        """Add what the host decides. It comes last, so it wins."""
        headers = request.headers
        headers["accept"] = operation.accept or "*/*"
        if operation.idempotency_header:
            headers[operation.idempotency_header.lower()] = (
                current_call().idempotency_key
            )
        headers |= self._headers
        for place, name, text in credentials:
            if place == "query":
                request.query.append((name, text))
            elif place == "cookie":
                request.cookies[name] = text
            elif place == "header":
                headers[name.lower()] = text
        cookies = [f"{name}={text}" for name, text in request.cookies.items()]
        if cookies:
            headers["cookie"] = "; ".join(
                filter(None, [headers.get("cookie"), *cookies])
            )

    async def _exchange(
        self, operation: Operation, request: Request
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        pool = await connections.join(self)
        with pool:
            async with pool.session.request(
                operation.method,
                URL(self._origin(operation.server) + request.target(), encoded=True),
                headers=request.headers,
                data=request.body,
                skip_auto_headers=["Content-Type"],
                proxy=self._proxy,
                timeout=self._connecting,
                allow_redirects=False,
                middlewares=() if operation.method in _SAFE_METHODS else (_send_once,),
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_chunked(2**16):
                    body += chunk
                    self._check_size(len(body))
                return response, bytes(body)


def _address(url: str) -> str:
    parsed = URL(url)
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise SetupError("pass the server's address: Client('https://...')")
    if parsed.user or parsed.password or parsed.query or parsed.fragment:
        raise SetupError("an address may not hold a user, a query or a fragment")
    return str(parsed).rstrip("/")


def _result(reply: Reply[T], response: aiohttp.ClientResponse, body: bytes) -> T:
    is_empty = not body and reply.type.startswith("Optional ")
    if reply.found_in == "nothing" or is_empty:
        return reply.of(None)
    if reply.found_in in _REDIRECTS:
        raise ServerError("the call succeeded, but not with a redirect")
    if reply.found_in == "file":
        attached = response.content_disposition
        name = (attached and attached.filename) or response.url.name
        return reply.of(file_form(body, response.content_type, name))
    text = body.decode(response.charset or "utf-8").removeprefix("\ufeff")
    # Servers that are described as giving a string often send it without quotes.
    is_bare = "json" not in response.content_type
    if reply.found_in == "text" or (is_bare and reply.type == "Text"):
        return reply.of(text)
    try:
        data = parse(text) if text else None
    except ValueError:
        if not (is_bare and reply.type == "Json"):
            raise
        data = text
    return reply.read(data)


def _failure(what: str, response: aiohttp.ClientResponse, body: bytes) -> Exception:
    status = response.status
    said = excerpt(body.decode(errors="replace"))
    said = "redirects are not followed" if status < 400 else said
    message = f"{what} answered {status}: {said}".removesuffix(": ")
    if refusal := turned_away(status, response.headers, message):
        return refusal
    # A server may fail, or send its caller elsewhere, after it has done the work.
    return BusinessError(message) if 400 <= status < 500 else OutcomeUnknown(message)


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After either of these errors, aiohttp would quietly repeat a PUT or a DELETE."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from None
