"""What the pages send, and how they are told which part of it is wrong."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ...values import Fields, Mismatch
from ..wire import (
    Refused,
    bad_field,
    json_object,
    refuse_unknown,
    reply,
    require_json,
)


def parameter(request: Request, name: str) -> str:
    """Ids go in the query, since a host's own may hold anything, such as `../`."""
    if (value := request.query_params.get(name)) is None:
        raise Refused(422, f"{name} is missing from the query", field=name)
    return value


async def read_body(request: Request, fields: Fields) -> dict[str, Any]:
    require_json(request)
    data = json_object(await request.body())
    refuse_unknown(data, fields.by_name)
    try:
        fields.decode(data)
    except Mismatch as mismatch:
        raise bad_field(mismatch) from None
    return data


def refused_value(error: BaseException, message: str) -> Response:
    """With the path inside the value, if it was refused for not fitting its type."""
    behind: BaseException | None = error
    while behind and not isinstance(behind, Mismatch):
        behind = behind.__context__
    if isinstance(behind, Mismatch):
        return reply({"error": behind.problem, "path": behind.path}, 422)
    return reply({"error": message}, 422)
