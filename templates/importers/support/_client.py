"""What clients of every protocol share: connections, limits, and reading a reply."""

from __future__ import annotations

import asyncio
from base64 import b64encode
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar
from urllib.parse import quote, quote_plus

from runtime_support import InvalidValue, current_call, from_json, to_json

from ._wire import ServerError, Shape, Shapes, from_wire, json_text, to_wire

T = TypeVar("T")
Connection = TypeVar("Connection")

TIMEOUT = 30.0
MAX_REPLY_BYTES = 4 * 2**20
_LONGEST_EXCERPT = 1000
# A loop holds its tasks weakly, and a connection must be closed, not collected.
_holders: set[asyncio.Task[None]] = set()


class Credential(NamedTuple):
    """Where a secret goes: bearer, basic, header, query, cookie or environment."""

    secret: str
    place: str
    name: str = ""


class Revealed(NamedTuple):
    """A credential as it is sent. `private` are the parts that no message may hold."""

    place: str
    name: str
    text: str
    private: tuple[str, ...]


def reveal(credentials: Sequence[Credential]) -> tuple[Revealed, ...]:
    """The credentials of the running tool call."""
    revealed = []
    for secret, place, name in credentials:
        text = current_call().secret(secret)
        private: tuple[str, ...] = (text,)
        if place == "basic":
            password, text = text.partition(":")[2], b64encode(text.encode()).decode()
            private += text, password
        if place in ("basic", "bearer"):
            text, place, name = f"{place.title()} {text}", "header", "Authorization"
        if place in ("header", "cookie") and not text.isprintable():
            raise ServerError(f"the secret {secret} holds a control character")
        revealed.append(Revealed(place, name, text, private))
    return tuple(revealed)


def excerpt(text: str, credentials: Iterable[Revealed]) -> str:
    """The start of a server's text, without any form of a secret that it echoed."""
    for part in (part for each in credentials for part in each.private if part):
        escaped = json_text(part)[1:-1]
        forms = escaped.replace("/", "\\/"), escaped, part
        for form in *forms, quote(part, safe=""), quote_plus(part):
            text = text.replace(form, "[secret]")
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}..."


class BaseClient(Generic[Connection]):
    """A connection opens on first use, and lasts until `aclose()` or its loop's end."""

    _shapes: ClassVar[Shapes]

    def __init__(self, timeout: float, max_reply_bytes: int) -> None:
        self._timeout = timeout
        self._max_reply_bytes = max_reply_bytes
        self._connections: dict[
            tuple[asyncio.AbstractEventLoop, Hashable],
            tuple[asyncio.Task[None], asyncio.Future[Connection]],
        ] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the running loop's connections."""
        for loop, key in list(self._connections):
            if loop is asyncio.get_running_loop():
                await self._disconnect(key)

    async def _disconnect(self, key: Hashable) -> None:
        if held := self._connections.pop((asyncio.get_running_loop(), key), None):
            held[0].cancel()
            await asyncio.wait([held[0]])

    async def _connected(
        self,
        key: Hashable,
        connect: Callable[[], AbstractAsyncContextManager[Connection]],
    ) -> Connection:
        loop = asyncio.get_running_loop()
        held = self._connections.get((loop, key))
        if held is None or held[0].done():
            ready: asyncio.Future[Connection] = loop.create_future()
            # Its own task and context, since it outlives the call that opened it.
            task = loop.create_task(self._hold(key, connect, ready), context=Context())
            _holders.add(task)
            task.add_done_callback(_holders.discard)
            held = self._connections[loop, key] = task, ready
        return await asyncio.shield(held[1])

    async def _hold(
        self,
        key: Hashable,
        connect: Callable[[], AbstractAsyncContextManager[Connection]],
        ready: asyncio.Future[Connection],
    ) -> None:
        try:
            async with connect() as connection:
                ready.set_result(connection)
                await asyncio.Event().wait()
        except Exception as error:
            # Once it is open, a failure reaches the calls that are using it.
            if not ready.done():
                ready.set_exception(error)
        finally:
            ready.cancel()
            slot = asyncio.get_running_loop(), key
            if slot in self._connections and self._connections[slot][1] is ready:
                del self._connections[slot]

    def _arguments(self, arguments: object, shape: Shape) -> dict[str, object]:
        sent = to_wire(to_json(arguments), shape, self._shapes, "arguments")
        return sent if isinstance(sent, dict) else {}

    def _read(self, kind: type[T], shape: Shape, reply: object) -> T:
        try:
            return from_json(kind, from_wire(reply, shape, self._shapes, "reply"))
        except (InvalidValue, ServerError) as error:
            raise ServerError(
                f"the call succeeded, but its reply is not as described: {error}"
            ) from None

    def _check_size(self, size: int) -> None:
        if size > self._max_reply_bytes:
            raise ServerError(
                f"the reply is over max_reply_bytes ({self._max_reply_bytes})"
            )
