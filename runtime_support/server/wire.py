"""JSON in and out over HTTP, and the one shape of every refusal."""

import asyncio
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import msgspec
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from ..durable.encoding import encode
from ..values import Fields, Mismatch, parse

JSON = "application/json"
PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_SECONDS_FOR_A_BODY = 30  # and a second more for each so many bytes that have come:
_SLOWEST_BYTES_A_SECOND = 1 << 16
_LONGEST_NAME = 100
_PLAIN_LIMIT = "tb.max_body_bytes"
_TEXT = r'"(?:[^"\\]|\\.)*+"'
_FILE_SENT = re.compile(rb'"data"\s*+:\s*+"[A-Za-z0-9+/=\\]*+"')
_FILE_WRITTEN = re.compile(
    rf'(\{{"name":{_TEXT},"media_type":{_TEXT}),"data":"[^"\\]*+"\}}'
)


class BodyLimits(NamedTuple):
    plain: int
    upload: int  # for a body with files, all but which must still be within `plain`


class Problem(msgspec.Struct, omit_defaults=True):
    error: str
    field: str = ""
    run_id: str = ""  # the run that stands in the way


class Refused(Exception):
    """Ends a request with this status and a `Problem`."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        field: str | None = None,
        run_id: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        body = Problem(message, field or "", run_id or "")
        super().__init__(message)
        self.status, self.message, self.field = status, message, field
        self.response = reply(body, status, headers)


def reply(
    data: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(data), status, {**PRIVATE, **(headers or {})}, JSON)


def listing(items: object) -> Response:
    """A reply in which each File is without its data, or a page could be gigabytes."""
    return Response(_FILE_WRITTEN.sub(r"\1}", encode(items)), 200, PRIVATE, JSON)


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


def refuse_other_sites(request: Request) -> None:
    """For a request that another site's page could send, with this site's cookies."""
    headers = request.headers
    if headers.get("authorization", "").lower().startswith("bearer "):
        return  # no browser adds this by itself
    if (site := headers.get("sec-fetch-site")) is not None:
        is_own = site in ("same-origin", "none")
    else:
        origin = headers.get("origin")
        is_own = origin is None or origin.partition("://")[2] == headers.get("host")
    if not is_own:
        raise Refused(403, f"a request from another site must be sent as {JSON}")


def json_object(body: bytes) -> dict[str, object]:
    """No body at all is an empty object."""
    try:
        data = parse(body or b"{}")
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


def whole_number(field: str, text: str, least: int = 0, most: int = 2**53) -> int:
    """A number in a query or a header."""
    if not (text.isascii() and text.isdecimal() and least <= float(text) <= most):
        wanted = f"a whole number from {least} to {most}"
        raise Refused(422, f"{field}: expected {wanted}", field=field)
    return int(float(text))  # `int` refuses thousands of leading zeros
