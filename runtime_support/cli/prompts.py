"""Asks the person at the terminal. The run is paused meanwhile."""

import getpass
import sys
from argparse import Namespace
from collections.abc import Iterator

from ..errors import SetupError
from ..requests import Answer, Approve, HumanRequest, Reject, Response
from ..running.terminal import one_line
from .guidance import describe
from .output import say
from .typed_values import typed_answer, typed_edit


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def who(options: Namespace) -> str:
    """Whom a decision is recorded under."""
    try:
        return getpass.getuser() if options.by is None else str(options.by)
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        raise SetupError("say who you are, with --by NAME") from None


def read_line(prompt: str) -> str:
    """Like `input`, which would prompt on standard output."""
    print(one_line(prompt), end="", file=sys.stderr, flush=True)
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    try:
        return line.decode(sys.stdin.encoding).rstrip("\r\n")
    except UnicodeDecodeError:
        say(f"That is not {sys.stdin.encoding}, which is this locale's encoding.")
        return read_line(prompt)


def piped_lines() -> Iterator[str]:
    try:
        for line in sys.stdin.buffer if sys.stdin else ():
            yield line.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError as error:
        raise SetupError(f"standard input is not UTF-8: {error.reason}") from None
    except OSError as error:
        raise SetupError(f"cannot read standard input: {error.strerror}") from None


def roles_for(request: HumanRequest) -> list[str]:
    """To respond at a prompt attests the role that it names."""
    return [] if request.role is None else [request.role]


def ask_question(request: HumanRequest) -> object:
    say(f"\n{describe(request)}")
    while True:
        try:
            return typed_answer(request, read_line("Your answer: "))
        except SetupError as slip:
            say(slip.message)


def ask(request: HumanRequest, by: str) -> Response | None:
    """The person's response, or None if they leave the request for later."""
    roles = roles_for(request)
    if request.kind == "ask":
        return Answer(ask_question(request), by, roles)
    _forget_typeahead()
    say(f"\n{describe(request)}")
    capacity = "".join(f", in the role {role}" for role in roles)
    choices = "yes/no/edit/later" if request.editable else "yes/no/later"
    while True:
        reply = read_line(f"Approve as {by}{capacity}? [{choices}] ")
        match reply.strip().lower():
            case "y" | "yes":
                return Approve(by=by, roles=roles)
            case "n" | "no":
                comment = read_line("Why (optional)? ").strip()
                return Reject(by=by, roles=roles, comment=comment or None)
            case "e" | "edit" if edits := _ask_edits(request):
                return Approve(by=by, roles=roles, edits=edits)
            case "l" | "later":
                return None


def _ask_edits(request: HumanRequest) -> dict[str, object]:
    edits = {}
    for path in request.editable:
        while typed := read_line(f"Approve with {path} as (Enter keeps it): "):
            try:
                edits[path] = typed_edit(request, path, typed)
                break
            except SetupError as slip:
                say(slip.message)
    return edits


def _forget_typeahead() -> None:
    """A `y` typed before a request was shown must not approve it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
