"""Who is at the browser. The server's `authenticate` says, on every request.

Signing in puts a token in a cookie that no script can read, and it is handed to
`authenticate` as a bearer token. So replicas share no secret, and a token that is
withdrawn ends its sessions.
"""

from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from ...values import Fields, Slot
from ..principals import Action, Authenticator, Principal
from ..wire import Refused, read_body, refuse_other_sites, reply

_COOKIE = "tb_console"
_SECONDS_SIGNED_IN = 12 * 3600
_LONGEST_COOKIE = 4000  # a browser drops one of over 4,096 bytes, and says nothing
_CREDENTIALS = Fields([Slot("token", str)])


class SignIn:
    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator

    async def admit(self, request: Request, *actions: Action) -> Principal:
        # Reads too: `SameSite` lets in other ports and subdomains, and a host's own
        # cookie may not have it at all.
        _refuse_other_origins(request)
        return await self.identify(request, *actions)

    async def identify(self, request: Request, *actions: Action) -> Principal:
        if token := request.cookies.get(_COOKIE):
            try:
                bearing = _bearing(request, unquote(token))
                return await self._authenticator.admit(bearing, *actions)
            except Refused as refused:
                if refused.status != 401:
                    raise
        return await self._authenticator.admit(request, *actions)

    async def sign_in(self, request: Request) -> Response:
        _refuse_other_origins(request)
        token = (await read_body(request, _CREDENTIALS))["token"].strip()
        if len(cookie := quote(token, safe="")) > _LONGEST_COOKIE:
            raise Refused(422, "that token is too long for a cookie", field="token")
        with suppress(Refused):
            await self._authenticator.admit(_bearing(request, token))
            return _with_cookie(request, cookie, _SECONDS_SIGNED_IN)
        raise Refused(401, "that token is not recognised", field="token")

    async def sign_out(self, request: Request) -> Response:
        _refuse_other_origins(request)
        return _with_cookie(request, "", 0)

    async def describe(self, request: Request, principal: Principal) -> Response:
        return reply(
            {
                "id": principal.id,
                "roles": sorted(principal.roles),
                "may": sorted(principal.may),
                "by_token": _COOKIE in request.cookies,
            }
        )


def _refuse_other_origins(request: Request) -> None:
    """With a bearer token too, which a proxy may have made from a cookie."""
    try:
        refuse_other_sites(_bearing(request, None))
    except Refused:
        raise Refused(403, "only the console's own pages may ask for this") from None


def _bearing(request: Request, token: str | None) -> Request:
    headers = MutableHeaders(raw=list(request.headers.raw))
    del headers["authorization"]
    if token is not None:
        headers["authorization"] = f"Bearer {token}".encode().decode("latin-1")

    async def receive() -> Message:
        """`authenticate` may read the body, which the route then reads again."""
        return {"type": "http.request", "body": await request.body()}

    return Request({**request.scope, "headers": headers.raw}, receive)


def _with_cookie(request: Request, value: str, seconds: int) -> Response:
    # A proxy may have ended the TLS, but the browser says where its page came from.
    scheme = urlsplit(request.headers.get("origin", "")).scheme or request.url.scheme
    response = reply({})
    # With no path it is for this folder, under whatever name the browser knows it.
    response.set_cookie(
        _COOKIE,
        value,
        seconds,
        path=None,
        secure=scheme == "https",
        httponly=True,
        samesite="strict",
    )
    return response
