"""The table of routes, and what each does before and after its own work."""

import logging
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import perf_counter
from typing import TypeAlias
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ..errors import SetupError, StoreError, UnknownRun
from .bindings import Binding
from .bodies import BodyLimits, limited
from .metrics import Metrics
from .operations import Operation
from .principals import Action, Authenticator, Principal
from .wire import Refused

Endpoint: TypeAlias = Callable[[Request], Awaitable[Response]]
Guarded: TypeAlias = Callable[[Request, Principal], Awaitable[Response]]

_log = logging.getLogger(__package__)


class RouteTable:
    """The first route that matches answers. A 404 too needs authentication."""

    def __init__(
        self,
        authenticator: Authenticator,
        prefix: str,
        limits: BodyLimits,
        metrics: Metrics,
    ) -> None:
        self.routes: list[Route] = []
        self._authenticator = authenticator
        self._prefix = prefix
        self._limits = limits
        self._metrics = metrics

    def add_operation(self, operation: Operation) -> None:
        path, serve = operation.path.replace("{id}", "{id:path}"), operation.serve
        guarded = partial(self._guarded, operation.actions, serve)
        name, takes_files = serve.__name__, operation.takes_files
        self.add_public(operation.method, path, guarded, name, takes_files)

    def add(
        self, method: str, path: str, actions: Sequence[Action], serve: Guarded
    ) -> None:
        """A route that OpenAPI does not describe."""
        self.add_operation(Operation(method, path, actions, serve, "", None))

    def add_public(
        self,
        method: str,
        path: str,
        serve: Endpoint,
        name: str,
        takes_files: bool = False,
    ) -> None:
        """`name` stands for it in the metrics."""
        endpoint = partial(self._answer, name, serve, takes_files)
        self.routes.append(Route(self._prefix + path, endpoint, methods=[method]))

    def add_binding(self, binding: Binding, fire: Endpoint, *, signed: bool) -> None:
        """For exactly its method and path, in which braces are plain text."""
        method, path = binding.route.method, unquote(binding.route.path)
        for other in self.routes:
            if method in (other.methods or ()) and other.path_regex.match(path):
                raise SetupError(
                    f"{binding.title} is on {method} {path}, which is taken by "
                    f"{other.path_format}: change its path, or move the server's own "
                    'routes with prefix="/api" (--prefix)'
                )
        takes_files = binding.takes_files and not signed  # anyone may send the latter
        endpoint = partial(self._answer, binding.name, fire, takes_files)
        route = Route("/", endpoint, name=binding.name)
        route.path = route.path_format = path
        route.path_regex = re.compile(rf"{re.escape(path)}\Z")
        # Starlette adds HEAD to GET, and a probe must not fire.
        route.methods = {method}
        self.routes.append(route)

    async def unrouted(self, request: Request, error: Exception) -> Response:
        """For Starlette's 404 and 405."""

        async def refuse(request: Request, principal: Principal) -> Response:
            assert isinstance(error, HTTPException)
            message = f"there is no such route: {self._prefix}/openapi.json lists them"
            raise Refused(error.status_code, message, headers=error.headers)

        guarded = partial(self._guarded, (), refuse)
        return await self._answer("none", guarded, False, request)

    async def _guarded(
        self, actions: Sequence[Action], serve: Guarded, request: Request
    ) -> Response:
        return await serve(request, await self._authenticator.admit(request, *actions))

    async def _answer(
        self, name: str, endpoint: Endpoint, takes_files: bool, request: Request
    ) -> Response:
        began, status = perf_counter(), 500
        request = limited(request, self._limits, takes_files)
        try:
            response = await _or_refusal(endpoint, request)
            status = response.status_code
            return response
        finally:
            seconds = perf_counter() - began
            self._metrics.requests.observe(seconds, route=name, status=str(status))


async def _or_refusal(endpoint: Endpoint, request: Request) -> Response:
    try:
        return await endpoint(request)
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
