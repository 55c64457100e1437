"""Sending an operation over HTTP, and sorting its failures into families."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import aiohttp
import msgspec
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
    Revealed,
    conceal,
    excerpt,
    reveal,
    turned_away,
)
from ._request import Operation, Request, build
from ._wire import ServerError, Shape

_SAFE_METHODS = {"GET", "HEAD", "OPTIONS"}
_UNSENT = aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError


class HttpClient(BaseClient):
    _base_url: ClassVar[str | None] = None

    def __init__(
        self,
        base_url: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        proxy: str | None = None,
        timeout: float = TIMEOUT,
        max_reply_bytes: int = MAX_REPLY_BYTES,
    ) -> None:
        """`headers` go with every request, and no argument replaces them."""
        super().__init__(timeout, max_reply_bytes)
        base = URL(base_url or self._base_url or "")
        if base.scheme not in ("http", "https") or not base.host:
            raise SetupError("pass the server's address: Client('https://...')")
        if base.user or base.password or base.query or base.fragment:
            raise SetupError("base_url may not hold a user, a query or a fragment")
        self._base = str(base).rstrip("/")
        self._headers = {name.lower(): text for name, text in (headers or {}).items()}
        self._proxy = proxy
        # The host's headers often hold a key, and a model is shown a refusal.
        words = [word for t in self._headers.values() for word in (t, *t.split()[-1:])]
        self._private = [*words, URL(proxy or "").password or ""]

    async def _send(
        self, operation: Operation, arguments: object = None, shape: Shape = None
    ) -> object:
        """The reply's JSON or text; None if it has neither."""
        request = build(operation, self._arguments(arguments, shape))
        self._complete(request, operation, reveal(operation.credentials))
        conceal(self._private)
        what = f"{operation.method} {operation.path}"
        try:
            response, body = await self._exchange(operation, request)
        except aiohttp.ClientError as error:
            # Not chained: aiohttp's errors hold the URL and the headers.
            cause = excerpt(f"{type(error).__name__}: {error}")
            if isinstance(error, _UNSENT):
                raise Unavailable(f"{what} failed: {cause}") from None
            raise OutcomeUnknown(f"{what} was cut short: {cause}") from None

        if (status := response.status) >= 300:
            raise _failure(what, response, body)
        if operation.accept is None or status == 204:
            return None
        try:
            if not operation.accept.endswith("json"):
                return body.decode(response.charset or "utf-8")
            return msgspec.json.decode(body) if body else None
        except (ValueError, LookupError, RecursionError) as error:
            raise ServerError(
                f"{what} succeeded, but its reply is not {operation.accept}: {error}"
            ) from None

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
            else:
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
                URL(self._base + request.target(), encoded=True),
                headers=request.headers,
                data=request.body,
                proxy=self._proxy,
                allow_redirects=False,
                middlewares=() if operation.method in _SAFE_METHODS else (_send_once,),
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_chunked(2**16):
                    body += chunk
                    self._check_size(len(body))
                return response, bytes(body)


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
