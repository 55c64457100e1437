"""What clients of every protocol share: connections, limits, and reading a reply."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar, get_args

from runtime_support import (
    File,
    InvalidValue,
    Unavailable,
    connections,
    current_call,
    from_json,
    to_json,
)

from ._credential_names import without_credentials
from ._reading import Misfit, Reader
from ._sending import to_wire
from ._shapes import json_text

T = TypeVar("T")

TIMEOUT = 30.0
MAX_REPLY_BYTES = 4 * 2**20
_LONGEST_EXCERPT = 1000
_SHORTEST_SECRET = 6  # A shorter text, such as a version, occurs in any message.
# These turn a request away for its address, credentials or pace, before any work.
_TURNED_AWAY = {301, 307, 308, 401, 403, 405, 406, 407, 408, 415, 421, 425, 426, 429}


class ServerError(Exception):
    """The server answered with what cannot be used. No other argument would help."""


class Reply(Generic[T]):
    """What a tool gives: `T`, which `.tb` spells as `type`, found in this part."""

    __orig_class__: object  # Python sets it for `Reply[Order](...)`.

    def __init__(self, type: str, found_in: str) -> None:
        self.type = type
        self.found_in = found_in

    def of(self, data: object) -> T:
        """The value of `data`, which is in the language's JSON form."""
        value: Any = from_json(get_args(self.__orig_class__)[0], data)
        result: T = value
        return result

    def read(self, data: object, files: Sequence[object] = ()) -> T:
        """The value of `data`, which is the server's."""
        try:
            return self.of(Reader(files).read(data, self.type).data)
        except (Misfit, InvalidValue) as error:
            # Whoever settles a write by hand needs what the server said.
            raise ServerError(
                f"the call succeeded, but {error}: {excerpt(json_text(data))}"
            ) from None


NOTHING = Reply[None]("", "nothing")


class Credential(NamedTuple):
    """Where a secret goes: bearer, basic, header, query, cookie, body, environment."""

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
    text = without_credentials(current_call().scrub(text))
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


def file_form(data: bytes, media_type: str | None, name: str) -> object:
    """The language's JSON form of a File, under whatever type a server gave it."""
    plain = (media_type or "").partition(";")[0].strip().lower()
    usable = re.fullmatch(r"[\w.+-]{1,127}/[\w.+-]{1,127}", plain, re.ASCII)
    media_type = plain if usable else "application/octet-stream"
    # A host may well save the file under this name.
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", name)[-1])).lstrip(".")
    return to_json(File(data=data, media_type=media_type, name=name or "file"))


def wire_arguments(arguments: object, type: str) -> dict[str, object]:
    sent = to_wire(to_json(arguments), type, "arguments")
    return sent if isinstance(sent, dict) else {}


class BaseClient:
    """A connection opens on first use, and lasts until `aclose()` or its loop's end."""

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

    def _check_size(self, size: int) -> None:
        if size > self._max_reply_bytes:
            raise ServerError(
                f"the reply is over max_reply_bytes ({self._max_reply_bytes})"
            )
