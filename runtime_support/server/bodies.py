"""Reads a request's body, within the limits of its size and time."""

import asyncio
import json
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message

from ..cli.inputs import once_each
from ..values import TOO_DEEP, Fields, Mismatch, parse
from .wire import JSON, Refused

_SECONDS_FOR_A_BODY = 30  # and a second more for each so many bytes that have come:
_SLOWEST_BYTES_A_SECOND = 1 << 16
_LONGEST_NAME = 100
_PLAIN_LIMIT = "tb.max_body_bytes"
_FILE_SENT = re.compile(rb'"data"\s*+:\s*+"[A-Za-z0-9+/=\\]*+"')


class BodyLimits(NamedTuple):
    plain: int
    upload: int  # for a body with files, all but which must still be within `plain`


def bad_field(mismatch: Mismatch) -> Refused:
    return Refused(422, mismatch.invalid().message, field=mismatch.path.lstrip("."))


def refuse_unknown(data: Mapping[str, object], known: Collection[str]) -> None:
    for name in data:
        if name not in known:
            name, fields = name[:_LONGEST_NAME], ", ".join(known) or "none"
            message = f"{name}: unknown field (the fields are: {fields})"
            raise Refused(422, message, field=name)


def limited(request: Request, limits: BodyLimits, takes_files: bool) -> Request:
    """The request, with limits on its body whoever reads it: `authenticate` may.

    A body that is too large is refused before the rest of it is read.
    """
    most_bytes = max(limits) if takes_files else limits.plain
    length = request.headers.get("content-length", "")
    declared = float(length) if length.isdecimal() else 0
    deadline = asyncio.get_running_loop().time() + _SECONDS_FOR_A_BODY
    size = 0

    async def receive() -> Message:
        nonlocal size
        if declared <= most_bytes:
            try:
                async with asyncio.timeout_at(
                    deadline + size // _SLOWEST_BYTES_A_SECOND
                ):
                    message = await request.receive()
            except TimeoutError:
                raise Refused(408, "the body came too slowly") from None
            if message["type"] == "http.disconnect":
                raise Refused(400, "the body was cut short")
            if (size := size + len(message.get("body", b""))) <= most_bytes:
                return message
        raise _too_large("the body", most_bytes)

    return Request({**request.scope, _PLAIN_LIMIT: limits.plain}, receive)


def plain_limit(request: Request) -> int:
    """Of all but the files, in the body of a `limited` request."""
    return int(request.scope[_PLAIN_LIMIT])


def _too_large(what: str, most_bytes: int) -> Refused:
    return Refused(413, f"{what} is over the limit of {most_bytes:,} bytes")


def media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def require_json(request: Request) -> None:
    """Another site's form cannot send this type, so it cannot borrow a cookie."""
    if media_type(request.headers) != JSON:
        raise Refused(415, f"send Content-Type: {JSON}", field="Content-Type")


def parse_json(text: str | bytes) -> object:
    """A proxy that checks a request may take the other one of a repeated key."""
    data = parse(text)
    try:
        json.loads(text, object_pairs_hook=once_each, parse_int=str, parse_float=str)
    except RecursionError:
        raise Mismatch(TOO_DEEP) from None
    except ValueError as error:
        raise Mismatch(f"ambiguous: {error}") from None
    return data


def json_object(body: bytes) -> dict[str, object]:
    """No body at all is an empty object."""
    try:
        data = parse_json(body.removeprefix(BOM_UTF8) or b"{}")
    except Mismatch as mismatch:
        raise Refused(400, f"the body is {mismatch.problem}") from None
    if not isinstance(data, dict):
        raise Refused(422, "the body must be a JSON object")
    return data


async def json_body(request: Request) -> dict[str, object]:
    body, most = await request.body(), plain_limit(request)
    if len(body) > most and len(_FILE_SENT.sub(b"", body)) > most:
        raise _too_large("the body, apart from its files,", most)
    return json_object(body)


async def read_body(request: Request, fields: Fields) -> dict[str, Any]:
    """As parsed, so a Decimal keeps its digits. Any other field is refused."""
    require_json(request)
    data = await json_body(request)
    refuse_unknown(data, fields.by_name)
    try:
        fields.decode(data)
    except Mismatch as mismatch:
        raise bad_field(mismatch) from None
    return data
