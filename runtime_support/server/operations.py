"""A route of the server's own, as both the router and OpenAPI read it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from ..values import Fields
from .principals import Action, Principal
from .wire import whole_number

_PAGE, _LARGEST_PAGE = 100, 1000
LIMIT = f"How many to give, {_PAGE} by default and at most {_LARGEST_PAGE}."


class Operation(NamedTuple):
    method: str
    path: str
    actions: Sequence[Action]  # any one of them lets a principal in
    serve: Callable[[Request, Principal], Awaitable[Response]]
    summary: str
    gives: object  # the type of a JSON reply, or the media type of another
    takes: Fields | None = None
    query: Mapping[str, str] = {}  # each parameter's description
    takes_files: bool = False


def page_size(request: Request, default: int = _PAGE, most: int = _LARGEST_PAGE) -> int:
    text = request.query_params.get("limit", str(default))
    return whole_number("limit", text, 1, most)
