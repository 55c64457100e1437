"""What the pages send, and how they are told which part of it is wrong."""

from starlette.requests import Request
from starlette.responses import Response

from ...values import Mismatch
from ..wire import Refused, reply


def parameter(request: Request, name: str) -> str:
    """Ids go in the query, since a host's own may hold anything, such as `../`."""
    if (value := request.query_params.get(name)) is None:
        raise Refused(422, f"{name} is missing from the query", field=name)
    return value


def refused_value(error: BaseException, message: str) -> Response:
    """With the path inside the value, if it was refused for not fitting its type."""
    behind: BaseException | None = error
    while behind and not isinstance(behind, Mismatch):
        behind = behind.__context__
    if isinstance(behind, Mismatch):
        return reply({"error": behind.problem, "path": behind.path}, 422)
    return reply({"error": message}, 422)
