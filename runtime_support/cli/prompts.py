"""Asks the person at the terminal. The run is paused meanwhile."""

import getpass
import sys
from argparse import Namespace

from ..errors import SetupError
from ..requests import Answer, Approve, HumanRequest, Reject, Response
from ..running.terminal import one_line
from .guidance import describe
from .output import say


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def who(options: Namespace) -> str:
    """Whom a decision is recorded under."""
    try:
        return getpass.getuser() if options.by is None else str(options.by)
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        raise SetupError("say who you are, with --by NAME") from None


def _read_line(prompt: str) -> str:
    """Like `input`, which would prompt on standard output."""
    print(one_line(prompt), end="", file=sys.stderr, flush=True)
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    try:
        return line.decode(sys.stdin.encoding).rstrip("\r\n")
    except UnicodeDecodeError:
        say(f"That is not {sys.stdin.encoding}, which is this locale's encoding.")
        return _read_line(prompt)


def ask_question(request: HumanRequest) -> str:
    say(f"\n{describe(request)}")
    return _read_line("Your answer: ")


def ask(request: HumanRequest, by: str) -> Response | None:
    """The person's response, or None if they leave the request for later."""
    if request.kind == "ask":
        return Answer(ask_question(request), by)
    _forget_typeahead()
    say(f"\n{describe(request)}")
    roles = [] if request.role is None else [request.role]
    capacity = "".join(f", in the role {role}" for role in roles)
    while True:
        reply = _read_line(f"Approve as {by}{capacity}? [yes/no/later] ")
        match reply.strip().lower():
            case "y" | "yes":
                return Approve(by=by, roles=roles)
            case "n" | "no":
                comment = _read_line("Why (optional)? ").strip()
                return Reject(by=by, roles=roles, comment=comment or None)
            case "l" | "later":
                return None


def _forget_typeahead() -> None:
    """A `y` typed before a request was shown must not approve it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
