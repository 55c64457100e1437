"""What clients of every protocol share: connections, limits, and reading a reply."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self, TypeVar

from runtime_support import (
    InvalidValue,
    Unavailable,
    connections,
    current_call,
    from_json,
    to_json,
)

from ._wire import ServerError, Shape, Shapes, from_wire, to_wire

T = TypeVar("T")

TIMEOUT = 30.0
MAX_REPLY_BYTES = 4 * 2**20
_LONGEST_EXCERPT = 1000
_SHORTEST_SECRET = 6  # A shorter text, such as a version, occurs in any message.
# These turn a request away for its address, credentials or pace, before any work.
_TURNED_AWAY = {301, 307, 308, 401, 403, 405, 406, 407, 408, 415, 421, 425, 426, 429}


class Credential(NamedTuple):
    """Where a secret goes: bearer, basic, header, query, cookie or environment."""

    secret: str
    place: str
    name: str = ""


class Revealed(NamedTuple):
    """A credential as it is sent."""

    place: str
    name: str
    text: str


def reveal(credentials: Sequence[Credential]) -> tuple[Revealed, ...]:
    """The credentials of the running tool call."""
    revealed = []
    for secret, place, name in credentials:
        text = current_call().secret(secret)
        if place == "basic":
            user, _, password = text.partition(":")
            text = b64encode(text.encode()).decode()
            # Some take a key as the user, with little or nothing for a password.
            conceal([text, password if len(password) >= _SHORTEST_SECRET else user])
        if place in ("basic", "bearer"):
            text, place, name = f"{place.title()} {text}", "header", "Authorization"
        if place in ("header", "cookie") and not text.isprintable():
            raise Unavailable(f"the secret {secret} holds a control character")
        revealed.append(Revealed(place, name, text))
    return tuple(revealed)


def conceal(texts: Iterable[str]) -> None:
    for text in texts:
        if len(text) >= _SHORTEST_SECRET:
            current_call().conceal(text)


def excerpt(text: str) -> str:
    """The start of a server's text. Half a secret is not found, so they go first."""
    text = current_call().scrub(text)
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}..."


def turned_away(
    status: int, headers: Mapping[str, str], message: str
) -> Unavailable | None:
    """The failure for an HTTP reply that shows that nothing was done."""
    wait = headers.get("retry-after")
    # A proxy also answers 503 for a server that died at work, but names no time.
    if status not in _TURNED_AWAY and not (status == 503 and wait):
        return None
    seconds = float(wait) if wait and wait.isdecimal() else None
    return Unavailable(message, retry_after=seconds)


class BaseClient:
    """A connection opens on first use, and lasts until `aclose()` or its loop's end."""

    _shapes: ClassVar[Shapes]

    def __init__(self, timeout: float, max_reply_bytes: int) -> None:
        self._timeout = timeout
        self._max_reply_bytes = max_reply_bytes

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the running loop's connections."""
        await connections.leave(self)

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
