"""A caller's names for sessions are its own, so none can reach or take another's."""

from .principals import Principal
from .wire import Refused

SESSION_HEADER = "Session-Id"
_LONGEST_NAME = 128


def stored_session(owner: Principal, name: str) -> str:
    if not (0 < len(name) <= _LONGEST_NAME and name.isascii() and name.isprintable()):
        wanted = f"1 to {_LONGEST_NAME} printable ASCII characters"
        raise Refused(422, f"a session's id is {wanted}", field=SESSION_HEADER)
    return name + _suffix(owner)


def is_owner(principal: Principal, stored: str) -> bool:
    return stored.endswith(_suffix(principal))


def _suffix(owner: Principal) -> str:
    return f"@{owner.private_id('session', '')}"
