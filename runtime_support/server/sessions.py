"""A caller's names for sessions are its own, so none can reach or take another's."""

from starlette.requests import Request

from .principals import SESSION_NAME, Principal, is_session_name
from .wire import Refused

SESSION_HEADER = "Session-Id"


def session_name(request: Request, sender: Principal) -> str | None:
    name = request.headers.get(SESSION_HEADER, sender.session)
    if sender.session not in (None, name):
        only = f"{sender.id!r} may use only the session {sender.session!r}"
        raise Refused(403, only, field=SESSION_HEADER)
    return name


def stored_session(owner: Principal, name: str) -> str:
    if not is_session_name(name):
        raise Refused(422, f"a session's id is {SESSION_NAME}", field=SESSION_HEADER)
    return name + _suffix(owner)


def is_owner(principal: Principal, stored: str) -> bool:
    return stored.endswith(_suffix(principal))


def _suffix(owner: Principal) -> str:
    return f"@{owner.private_id('session', '')}"
