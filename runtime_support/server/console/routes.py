"""Where the console's pages and their data are served."""

from functools import cache, partial
from hashlib import sha256
from importlib.resources import files

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from ...durable.store import Store
from ...running.setup import Setup
from ..principals import Action, Authenticator
from ..routing import Guarded, RouteTable
from ..wire import Refused
from .inbox import Inbox
from .runs import Runs
from .signing_in import SignIn

PATH = "/console/"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # a deploy takes effect at the next load
}
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def add_console(
    table: RouteTable, authenticator: Authenticator, setup: Setup, store: Store
) -> None:
    sign_in = SignIn(authenticator, store, setup.config.clock.now)
    inbox, runs = Inbox(setup, store), Runs(setup, store)

    def add(method: str, path: str, serve: Guarded, *actions: Action) -> None:
        async def guarded(request: Request) -> Response:
            return await serve(request, await sign_in.admit(request, *actions))

        takes_files = method == "POST"
        table.add_public(method, f"{PATH}api/{path}", guarded, "console", takes_files)

    table.add_public("GET", PATH.rstrip("/"), _to_the_page, "console")
    table.add_public("GET", PATH, partial(_page, authenticator), "console")
    table.add_public("GET", PATH + "pages/{name:path}", _part, "console")
    table.add_public("POST", PATH + "api/sign-in", sign_in.sign_in, "console")
    table.add_public("POST", PATH + "api/sign-out", sign_in.sign_out, "console")
    add("GET", "me", sign_in.describe)
    add("GET", "inbox", inbox.list_requests, "decide")
    add("GET", "request", inbox.read, "decide", "chat", "read")
    add("GET", "request-file", inbox.read_file, "decide", "chat", "read")
    add("POST", "decide", inbox.decide, "decide", "chat")
    add("GET", "filters", runs.list_filters, "read")
    add("GET", "runs", runs.list_runs, "read")
    add("GET", "run", runs.follow, "read")
    add("GET", "run-file", runs.read_file, "read")
    add("POST", "operate", runs.operate, "operate")


async def _to_the_page(request: Request) -> Response:
    """Its links are relative, so that it works wherever a host or proxy puts it."""
    query = request.url.query
    return RedirectResponse(PATH.lstrip("/") + (query and f"?{query}"))


async def _page(authenticator: Authenticator, request: Request) -> Response:
    """The same for everyone. `authenticate` is asked only so that it can redirect."""
    try:
        await authenticator.admit(request)
    except Refused:
        pass
    except HTTPException as error:
        if 300 <= error.status_code < 400:
            raise
    return Response(_parts()["console/index.html"], 200, _HEADERS, "text/html")


async def _part(request: Request) -> Response:
    name = request.path_params["name"]
    content, kind = _parts().get(name), _MEDIA_TYPES.get(name.rpartition(".")[2])
    if content is None or kind is None:
        raise Refused(404, "the console has no such file")
    headers = {**_HEADERS, "etag": f'"{sha256(content).hexdigest()[:32]}"'}
    if request.headers.get("if-none-match") == headers["etag"]:
        return Response(None, 304, headers)
    return Response(content, 200, headers, kind)


@cache
def _parts() -> dict[str, bytes]:
    pages = files(__name__.rsplit(".", 2)[0]) / "pages"
    return {
        prefix + file.name: file.read_bytes()
        for prefix, folder in (("", pages), ("console/", pages / "console"))
        for file in folder.iterdir()
        if file.is_file()
    }
