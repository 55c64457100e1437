"""The table of routes. None of them, not even a 404, answers before authentication."""

import logging
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..errors import SetupError, StoreError, UnknownRun
from .bindings import Binding
from .operations import Operation
from .principals import Action, Authenticator, Principal
from .wire import Refused, limited

Endpoint: TypeAlias = Callable[[Request], Awaitable[Response]]
Guarded: TypeAlias = Callable[[Request, Principal], Awaitable[Response]]

_log = logging.getLogger(__package__)


class RouteTable:
    def __init__(
        self, authenticator: Authenticator, prefix: str, max_body_bytes: int
    ) -> None:
        self.routes: list[Route] = []
        self._authenticator = authenticator
        self._prefix = prefix
        self._max_body_bytes = max_body_bytes

    def add_operation(self, operation: Operation) -> None:
        path = operation.path.replace("{id}", "{id:path}")
        self.add(operation.method, path, operation.action, operation.serve)

    def add(
        self, method: str, path: str, action: Action | None, serve: Guarded
    ) -> None:
        endpoint = partial(self._answer, partial(self._guarded, action, serve))
        self.routes.append(Route(self._prefix + path, endpoint, methods=[method]))

    def add_trigger(self, binding: Binding, fire: Endpoint) -> None:
        """For exactly its method and path, in which braces are plain text."""
        name, method = binding.trigger.name, binding.route.method
        path = unquote(binding.route.path)
        for other in self.routes:
            if method in (other.methods or ()) and other.path_regex.match(path):
                raise SetupError(
                    f"trigger {name} is on {method} {path}, which is taken by "
                    f"{other.path_format}: change its path, or move the server's own "
                    'routes with prefix="/api" (--prefix)'
                )
        route = Route("/", partial(self._answer, fire), name=name)
        route.path = route.path_format = path
        route.path_regex = re.compile(rf"{re.escape(path)}\Z")
        # Starlette adds HEAD to GET, and a probe must not fire.
        route.methods = {method}
        self.routes.append(route)

    async def unrouted(self, request: Request, error: Exception) -> Response:
        """For Starlette's 404 and 405."""

        async def refuse(request: Request, principal: Principal) -> Response:
            raise error

        return await self._answer(partial(self._guarded, None, refuse), request)

    async def _guarded(
        self, action: Action | None, serve: Guarded, request: Request
    ) -> Response:
        return await serve(request, await self._authenticator.admit(request, action))

    async def _answer(self, endpoint: Endpoint, request: Request) -> Response:
        try:
            return await endpoint(limited(request, self._max_body_bytes))
        except Refused as error:
            return error.response
        except HTTPException as error:  # the host's `authenticate` may raise one too
            refused = Refused(error.status_code, error.detail, headers=error.headers)
        except UnknownRun:
            refused = Refused(404, "there is no such run")
        except StoreError as error:
            _log.error("%s", error)
            message = "the store cannot be used just now: send the request again"
            refused = Refused(503, message, headers={"retry-after": "1"})
        return refused.response
