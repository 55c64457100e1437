"""Who is at the browser. The server's `authenticate` says, on every request.

Signing in makes a random key, which goes into a cookie that no script can read. The
store keeps the token, enciphered by that key, and it is handed to `authenticate` as a
bearer token. So neither a cookie nor the store gives a token away, signing out ends
every copy of the cookie, and a token that is withdrawn ends its sessions.
"""

import secrets
from collections.abc import Callable
from hashlib import sha256, shake_256
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from ...durable.records import Bulletin
from ...durable.store import Store
from ...values import Fields, Slot
from ..bodies import read_body
from ..principals import Action, Authenticator, Principal
from ..wire import Refused, refuse_other_sites, reply

_COOKIE = "tb_console"
_SECONDS_SIGNED_IN = 12 * 3600
_LONGEST_TOKEN = 16_384
_CREDENTIALS = Fields([Slot("token", str)])


class SignIn:
    def __init__(
        self, authenticator: Authenticator, store: Store, now: Callable[[], float]
    ) -> None:
        self._authenticator = authenticator
        self._store = store
        self._now = now

    async def admit(self, request: Request, *actions: Action) -> Principal:
        # Reads too: `SameSite` lets in other ports and subdomains, and a host's own
        # cookie may not have it at all.
        _refuse_other_origins(request)
        if token := await self._token(request):
            try:
                return await self._authenticator.admit(
                    _bearing(request, token), *actions
                )
            except Refused as refused:
                if refused.status != 401:
                    raise
        return await self._authenticator.admit(request, *actions)

    async def sign_in(self, request: Request) -> Response:
        _refuse_other_origins(request)
        token: str = (await read_body(request, _CREDENTIALS))["token"].strip()
        stranger = Refused(401, "that token is not recognised", field="token")
        if not (0 < len(token) <= _LONGEST_TOKEN and token.isprintable()):
            raise stranger
        try:
            await self._authenticator.admit(_bearing(request, token.encode()))
        except (Refused, HTTPException):  # a host's way to refuse, or to redirect
            raise stranger from None
        key = secrets.token_urlsafe()
        await self._keep(key, token.encode())
        return _with_cookie(request, key, _SECONDS_SIGNED_IN)

    async def sign_out(self, request: Request) -> Response:
        _refuse_other_origins(request)
        if await self._token(request):  # so that a stranger writes nothing
            await self._keep(request.cookies[_COOKIE], b"")
        return _with_cookie(request, "", 0)

    async def _keep(self, key: str, token: bytes) -> None:
        now, text = self._now(), _ciphered(key, token).hex()
        kept = Bulletin(_topic(key), 0, text, now + _SECONDS_SIGNED_IN)
        await self._store.post(kept, now)

    async def _token(self, request: Request) -> bytes | None:
        if key := request.cookies.get(_COOKIE):
            for kept in await self._store.bulletins(_topic(key), self._now()):
                return _ciphered(key, bytes.fromhex(kept.text))
        return None

    async def describe(self, request: Request, principal: Principal) -> Response:
        return reply(
            {
                "id": principal.id,
                "roles": sorted(principal.roles),
                "may": sorted(principal.may),
                "by_token": _COOKIE in request.cookies,
            }
        )


def _topic(key: str) -> str:
    return f"sign-in {sha256(key.encode()).hexdigest()}"


def _ciphered(key: str, data: bytes) -> bytes:
    """Its own inverse. A key is used for one token only, so its stream is a pad."""
    pad = shake_256(key.encode()).digest(len(data))
    return bytes(a ^ b for a, b in zip(data, pad, strict=True))


def _refuse_other_origins(request: Request) -> None:
    """With a bearer token too, which a proxy may have made from a cookie."""
    try:
        refuse_other_sites(_bearing(request, None))
    except Refused:
        raise Refused(403, "only the console's own pages may ask for this") from None


def _bearing(request: Request, token: bytes | None) -> Request:
    headers = MutableHeaders(raw=list(request.headers.raw))
    del headers["authorization"]
    if token is not None:
        headers["authorization"] = f"Bearer {token.decode('latin-1')}"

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
