"""Replies, the one shape of every refusal, and the checks of a query or a header."""

import re
from collections.abc import Mapping

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from ..durable.encoding import encode

JSON = "application/json"
PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_TEXT = r'"(?:[^"\\]|\\.)*+"'
_FILE_WRITTEN = re.compile(
    rf'(\{{"name":{_TEXT},"media_type":{_TEXT}),"data":"[^"\\]*+"\}}'
)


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


def whole_number(field: str, text: str, least: int = 0, most: int = 2**53) -> int:
    """A number in a query or a header."""
    if not (text.isascii() and text.isdecimal() and least <= float(text) <= most):
        wanted = f"a whole number from {least} to {most}"
        raise Refused(422, f"{field}: expected {wanted}", field=field)
    return int(float(text))  # `int` refuses thousands of leading zeros
