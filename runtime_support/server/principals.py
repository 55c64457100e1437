"""Who is asking, and what they may see and do. It never comes from a body."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from hashlib import sha256
from typing import Literal, TypeAlias, get_args

import msgspec
from msgspec.structs import replace
from starlette.requests import Request

from ..errors import SetupError
from ..hosting import checks
from ..requests import HumanRequest
from ..running.callables import as_async
from ..running.judging import same_person
from ..values import json_text
from .wire import Refused

Action: TypeAlias = Literal["fire", "read", "decide", "chat", "monitor", "operate"]
ACTIONS: tuple[Action, ...] = get_args(Action)
# Not `chat`, or an end user whose `may` was forgotten would read and decide everything.
DEFAULT_ACTIONS: tuple[Action, ...] = ("fire", "read", "decide", "monitor")
_SHORTEST_SECRET = 16
SESSION_NAME = "1 to 128 printable ASCII characters"


def is_session_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch("[ -~]{1,128}", name))


class Principal(msgspec.Struct, frozen=True):
    """`id` is the initiator of its runs and the author of its decisions.

    Its runs get its `labels`, and it sees only runs that have them all. So with no
    labels it sees every run. With a `session`, it cannot choose another, and so cannot
    start a cap over `calls` afresh.
    """

    id: str
    roles: Collection[str] = ()
    labels: Mapping[str, str] = {}
    may: Collection[Action] = DEFAULT_ACTIONS
    session: str | None = None

    def __post_init__(self) -> None:
        if not checks.text("a principal's id", self.id).strip():
            raise SetupError("a principal's id must not be blank")
        checks.names("roles", self.roles)
        checks.labels(self.labels)
        if self.session is not None and not is_session_name(self.session):
            raise SetupError(f"a principal's session is {SESSION_NAME}")
        if unknown := sorted(checks.names("may", self.may).difference(ACTIONS)):
            raise SetupError(f"may: {unknown[0]!r} is not one of {', '.join(ACTIONS)}")

    def sees(self, labels: Mapping[str, str]) -> bool:
        return self.labels.items() <= labels.items()

    def sees_request(self, request: HumanRequest, action: Action) -> bool:
        """Without leave for the action, only one that is for this very person."""
        is_theirs = request.person is not None and same_person(request.person, self.id)
        return self.sees(request.labels) and (action in self.may or is_theirs)

    def view_of(self, request: HumanRequest) -> HumanRequest:
        """An end user is not told which of the staff have approved."""
        if "read" in self.may or "decide" in self.may:
            return request
        own = tuple(name for name in request.excluded if same_person(name, self.id))
        return replace(request, excluded=own)

    @property
    def sees_internals(self) -> bool:
        """Whether it is shown messages that quote the host's exceptions and set-up."""
        return "operate" in self.may or ("read" in self.may and not self.labels)

    def private_id(self, kind: str, name: str) -> str:
        """Each principal has names of its own, so none can take or find another's."""
        identity = [kind, self.id, sorted(self.labels.items()), name]
        return sha256(json_text(identity).encode()).hexdigest()[:32]


Authenticate: TypeAlias = Callable[
    [Request], Principal | Awaitable[Principal | None] | None
]


def checked_secret(what: str, secret: object) -> bytes:
    if not isinstance(secret, str) or len(secret) < _SHORTEST_SECRET:
        raise SetupError(
            f"{what} must be text of at least {_SHORTEST_SECRET} characters, such as "
            "secrets.token_urlsafe() gives"
        )
    return secret.encode()


class Tokens:
    """Authenticates `Authorization: Bearer TOKEN` against a fixed set."""

    def __init__(self, principals: Mapping[str, Principal]) -> None:
        if not principals:
            raise SetupError("Tokens(...) needs at least one token")
        # Only digests are compared, so no timing tells how much of a guess was right.
        self._by_digest: dict[bytes, Principal] = {}
        for token, principal in principals.items():
            if not isinstance(principal, Principal):
                raise SetupError("Tokens(...) maps each token to a Principal(...)")
            secret = checked_secret(f"the token of {principal.id!r}", token)
            if token != token.strip() or not token.isprintable():
                raise SetupError(
                    f"the token of {principal.id!r} could never be sent in a header: "
                    "it holds a control character, or a space at one end"
                )
            self._by_digest[sha256(secret).digest()] = principal

    async def __call__(self, request: Request) -> Principal | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        return self._by_digest.get(sha256(token.strip().encode("latin-1")).digest())


class Authenticator:
    """Asks the host's `authenticate`, and lets nobody in on any other answer."""

    def __init__(self, authenticate: Authenticate | None) -> None:
        if not (authenticate is None or callable(authenticate)):
            raise SetupError("authenticate takes Tokens(...) or a function")
        self._authenticate = None if authenticate is None else as_async(authenticate)

    async def admit(self, request: Request, *actions: Action) -> Principal:
        """Any one of the actions will do."""
        principal = self._authenticate and await self._authenticate(request)
        if principal is None:
            headers = {"www-authenticate": "Bearer"}
            raise Refused(401, "the request is not authenticated", headers=headers)
        if not isinstance(principal, Principal):
            kind = type(principal).__name__
            raise SetupError(f"authenticate gave a {kind}, not a Principal or None")
        if actions and set(actions).isdisjoint(principal.may):
            lacks = f"its `may` does not have {actions[0]!r}"
            raise Refused(403, f"{principal.id!r} may not {actions[0]}: {lacks}")
        return principal
