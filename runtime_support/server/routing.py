"""The table of routes. None of them, not even a 404, answers before authentication."""

import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeAlias
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..errors import SetupError, StoreError, UnknownRun
from .desk import Operation
from .payloads import Binding
from .principals import Door
from .wire import Refused

Endpoint: TypeAlias = Callable[[Request], Awaitable[Response]]

_log = logging.getLogger(__package__)


async def _answer(endpoint: Endpoint, request: Request) -> Response:
    try:
        return await endpoint(request)
    except Refused as refused:
        return refused.response
    except HTTPException as error:  # from the host's `authenticate`
        return Refused(error.status_code, error.detail, headers=error.headers).response
    except UnknownRun:
        return Refused(404, "there is no such run").response
    except StoreError as error:
        _log.error("%s", error)
        message = "the store cannot be used just now: send the request again"
        return Refused(503, message, headers={"retry-after": "1"}).response


def route(path: str, method: str, endpoint: Endpoint, name: str) -> Route:
    return Route(path, partial(_answer, endpoint), methods=[method], name=name)


def operation_route(operation: Operation, door: Door, prefix: str) -> Route:
    async def endpoint(request: Request) -> Response:
        principal = await door.admit(request, operation.action)
        return await operation.serve(request, principal)

    path = prefix + operation.path.replace("{id}", "{id:path}")
    return route(path, operation.method, endpoint, operation.serve.__name__)


def trigger_route(
    binding: Binding, endpoint: Endpoint, others: Sequence[Route]
) -> Route:
    """A route for exactly this method and path, in which braces are plain text."""
    name, method = binding.trigger.name, binding.route.method
    path = unquote(binding.route.path)
    for other in others:
        if method in (other.methods or ()) and other.path_regex.match(path):
            raise SetupError(
                f"trigger {name} is on {method} {path}, which is taken by "
                f"{other.name}: change its path, or move the server's own routes with "
                'prefix="/api" (--prefix)'
            )
    made = route("/", method, endpoint, name)
    made.path = made.path_format = path
    made.path_regex = re.compile(rf"{re.escape(path)}\Z")
    made.methods = {method}  # Starlette adds HEAD to GET, and a probe must fire nothing
    return made


async def unrouted(door: Door, request: Request, error: Exception) -> Response:
    """For a 404 or a 405."""
    assert isinstance(error, HTTPException)

    async def refuse(request: Request) -> Response:
        await door.admit(request, None)
        raise Refused(error.status_code, error.detail, headers=error.headers)

    return await _answer(refuse, request)
