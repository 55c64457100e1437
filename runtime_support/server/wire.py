"""JSON in and out over HTTP, and the one shape of every refusal."""

import asyncio
from collections.abc import Collection, Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ..codecs import parse
from ..durable.encoding import encode
from ..scalars import Mismatch

JSON = "application/json"
PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_SECONDS_FOR_A_BODY = 30
_LONGEST_NAME = 100


class Refused(Exception):
    """Ends a request with this status and `{"error": ..., "field": ...}`."""

    def __init__(
        self,
        status: int,
        message: str,
        *,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        body = {"error": message, "field": field} if field else {"error": message}
        self.response = reply(body, status, headers)


def reply(
    data: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode(data), status, {**PRIVATE, **(headers or {})}, JSON)


def bad_field(mismatch: Mismatch) -> Refused:
    return Refused(422, mismatch.invalid().message, field=mismatch.path.lstrip("."))


def refuse_unknown(data: Mapping[str, object], known: Collection[str]) -> None:
    for name in data:
        if name not in known:
            name, fields = name[:_LONGEST_NAME], ", ".join(known) or "none"
            message = f"{name}: unknown field (the fields are: {fields})"
            raise Refused(422, message, field=name)


async def read_body(request: Request, most_bytes: int) -> bytes:
    """The body. One that is too large is refused before the rest of it is read."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > most_bytes:
        raise _too_large(most_bytes)
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    raise _too_large(most_bytes)
    except TimeoutError:
        raise Refused(408, f"the body took over {_SECONDS_FOR_A_BODY} s") from None
    except ClientDisconnect:
        raise Refused(400, "the body was cut short") from None
    return bytes(body)


def _too_large(most_bytes: int) -> Refused:
    return Refused(413, f"the body is over the limit of {most_bytes:,} bytes")


def require_json(request: Request) -> None:
    """Another site's form cannot send this type, so it cannot borrow a cookie."""
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind != JSON:
        raise Refused(415, f"send Content-Type: {JSON}", field="Content-Type")


def json_object(body: bytes) -> dict[str, object]:
    """No body at all is an empty object."""
    try:
        data = parse(body or b"{}")
    except Mismatch as mismatch:
        raise Refused(400, f"the body is {mismatch.problem}") from None
    if not isinstance(data, dict):
        raise Refused(422, "the body must be a JSON object")
    return data


def whole_number(field: str, text: str, least: int = 0, most: int = 2**53) -> int:
    """A number in a query or a header."""
    if not (text.isascii() and text.isdecimal() and least <= float(text) <= most):
        wanted = f"a whole number from {least} to {most}"
        raise Refused(422, f"{field}: expected {wanted}", field=field)
    return int(float(text))  # `int` refuses thousands of leading zeros
