"""The HTTP layer: one request to one server, bounded in time and in size."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import TYPE_CHECKING, Protocol
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec

from .. import connections
from ..errors import SetupError
from . import faults
from .faults import Fault

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientTimeout
    from yarl import URL

CONNECT_TIMEOUT = 15.0
# aiohttp warns about a larger body, unless it can write it a piece at a time.
LARGE_BODY = 2**20
MAX_ERROR_BYTES = 65_536
# The end of a stream follows its last event at once. Seeing it saves the connection.
LINGER = 0.2
# A stream frames each token in some 300 bytes, and a model may write 128,000 of them.
STREAM_ALLOWANCE = 4
# A request may still be in flight with a key that has since been replaced.
KEYS_REMEMBERED = 64


class Reader(Protocol):
    """Takes a reply in either of the forms that a server may send."""

    def whole(self, body: bytes) -> None: ...

    def event(self, data: bytes) -> bool:
        """Take one server-sent event, and say whether it was the last."""


def parse_url(base_url: str) -> SplitResult:
    """Errors do not quote the address, since it may hold a credential."""
    url = None
    with suppress(ValueError):
        parts = urlsplit(base_url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            url = parts
    if url is None:
        raise SetupError("base_url must look like http://HOST:PORT/PATH, or https://")
    if url.username is not None:
        raise SetupError("base_url may not hold a user name: use api_key or headers")
    return url


class Endpoint:
    """A server at `url`. `key_header` makes the header in which it takes a key."""

    def __init__(
        self,
        url: SplitResult,
        headers: Mapping[str, str],
        key_header: Callable[[str], dict[str, str]],
        timeout: float,
        max_reply_bytes: int,
    ) -> None:
        self._url = url
        self._own_headers = headers
        self._key_header = key_header
        self._timeout = timeout
        self._max_reply_bytes = max_reply_bytes
        self._routes: dict[str, URL] = {}
        self._keys: deque[str] = deque(maxlen=KEYS_REMEMBERED)
        self._secrets: list[str] = []
        self._headers: Mapping[str, str] = {}
        self.use_key("")
        in_query = re.findall(r"=([^&]+)", url.query)
        self.conceal(*in_query, *map(unquote, in_query))

    def name(self, path: str) -> str:
        """Without the query, where some gateways want their key."""
        return f"{self._url.scheme}://{self._url.netloc}{self._url.path}{path}"

    def conceal(self, *secrets: str) -> None:
        self._secrets += secrets

    def use_key(self, key: str) -> None:
        if self._keys and key == self._keys[-1]:
            return
        headers = {**(self._key_header(key) if key else {}), **self._own_headers}
        for name, value in headers.items():
            if not re.fullmatch(r"[!-9;-~]+", name) or not value.isprintable():
                raise SetupError(
                    "api_key or a header holds a character that HTTP does not allow, "
                    "such as a line break"
                )
        self._keys.append(key)
        self._headers = headers

    async def send(
        self, path: str, body: bytes | None, reader: Reader, streaming: bool
    ) -> None:
        """POST `body`, or GET, and give the reply to `reader`, or raise a Fault."""
        headers = self._headers
        if streaming and self._url.scheme == "http":
            # llama.cpp hangs up after a stream without saying so, which would fail the
            # next turn. Without TLS a new connection costs next to nothing.
            headers = {**headers, "connection": "close"}
        proxy, timeout = self._way
        pool = await connections.join(self)
        try:
            with pool:
                response = await pool.session.request(
                    "POST" if body else "GET",
                    self._routes.get(path) or self._route(path),
                    data=BytesIO(body) if body and len(body) >= LARGE_BODY else body,
                    headers=headers,
                    proxy=proxy,
                    timeout=timeout,
                    allow_redirects=False,  # Headers and data go to this host only.
                )
                try:
                    await self._receive(response, reader)
                finally:
                    response.release()
        except Exception as error:
            raise self._fault(error) from None

    async def aclose(self) -> None:
        await connections.leave(self)

    def quote(self, text: str) -> str:
        return faults.excerpt(text, [*self._secrets, *self._keys])

    def _route(self, path: str) -> "URL":
        from yarl import URL

        url = self._url._replace(path=self._url.path + path)
        return self._routes.setdefault(path, URL(url.geturl()))

    @cached_property
    def _way(self) -> "tuple[URL | None, ClientTimeout]":
        # aiohttp's `trust_env` would look the proxy up, in a thread, on every request.
        from urllib.request import getproxies, proxy_bypass

        from aiohttp import ClientTimeout
        from yarl import URL

        proxies = getproxies()
        address = proxies.get(self._url.scheme) or proxies.get("all")
        proxy = None
        if address and not proxy_bypass(self._url.netloc):
            with suppress(ValueError):
                proxy = URL(address if "://" in address else f"http://{address}")
            if proxy is None or proxy.scheme not in ("http", "https"):
                raise Fault("setup", "needs an http:// or https:// proxy, or NO_PROXY")
            if password := proxy.raw_password:
                self.conceal(password, unquote(password))
        return proxy, ClientTimeout(total=self._timeout, sock_connect=CONNECT_TIMEOUT)

    async def _receive(self, response: "ClientResponse", reader: Reader) -> None:
        chunks: list[bytes] = []
        if not 200 <= response.status < 300:
            await _read(response, MAX_ERROR_BYTES, chunks.append)
            body = b"".join(chunks)
            raise faults.from_response(response.status, response.headers, body)
        streamed = "event-stream" in response.headers.get("content-type", "")
        take = _Events(reader).feed if streamed else chunks.append
        room = self._max_reply_bytes * (STREAM_ALLOWANCE if streamed else 1)
        if not await _read(response, room, take):
            limit = f"max_reply_bytes ({self._max_reply_bytes:,})"
            raise Fault("final", f"sent a reply larger than {limit}")
        if not streamed:
            reader.whole(b"".join(chunks))

    def _fault(self, error: Exception) -> Exception:
        import aiohttp

        match error:
            case aiohttp.ConnectionTimeoutError():
                return Fault("transient", "did not accept a connection in time")
            case TimeoutError():
                return Fault("transient", f"took over {self._timeout:g} s (timeout)")
            case aiohttp.ClientSSLError():
                return Fault("final", f"could not be reached securely: {error}")
            case aiohttp.ClientHttpProxyError(status=status):
                kind: faults.Kind = "setup" if status in (403, 407) else "transient"
                return Fault(kind, f"could not be reached: the proxy answered {status}")
            case aiohttp.ClientConnectorError():
                return Fault("transient", f"could not be reached: {error}")
            case aiohttp.ClientError() | aiohttp.http.HttpProcessingError():
                return Fault("transient", f"broke off its reply: {error}")
            case msgspec.DecodeError() | UnicodeDecodeError() | RecursionError():
                return Fault("transient", f"sent a reply that is not valid: {error}")
        return error


async def _read(
    response: "ClientResponse", limit: int, take: Callable[[bytes], bool | None]
) -> bool:
    """Pass the body to `take` until it ends or `take` is done. False past `limit`."""
    content = response.content
    while chunk := content.read_nowait() or await content.readany():
        if len(chunk) > limit:
            take(chunk[:limit])
            return False
        limit -= len(chunk)
        if take(chunk):
            with suppress(Exception):  # The reply is complete, whatever comes next.
                async with asyncio.timeout(LINGER):
                    await content.wait_eof()
            break
        if content.at_eof():
            break
    return True


class _Events:
    """Cuts a byte stream into server-sent events. Only their `data` matters here."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._unfinished = bytearray()
        self._data: list[bytearray] = []

    def feed(self, chunk: bytes) -> bool:
        self._unfinished += chunk
        if b"\n" not in chunk:
            return False
        *lines, self._unfinished = self._unfinished.split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line.strip():
                data = b"\n".join(self._data).strip()
                self._data.clear()
                if data and self._reader.event(data):
                    return True
        return False
