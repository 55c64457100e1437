"""The package's own command line: `python -m PACKAGE COMMAND`.

A command is a line in `_COMMANDS` and a module with `configure(parser)` and
`run(options) -> int`, imported only when it is used. `run` may be async, and may raise
any `TbError` for a clean message and the matching exit status.
"""

import asyncio
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Awaitable, Sequence
from importlib import import_module
from inspect import iscoroutine
from typing import NamedTuple, NoReturn

from ..errors import TbError
from ..running.terminal import plain
from ..sources import PACKAGE
from .exits import contain_exits
from .features import has_feature, require_feature
from .output import DONE, FAILED, INTERRUPTED, USAGE, open_closed_streams, report, say
from .store_option import names_a_server

__all__ = ["main"]


class _Command(NamedTuple):
    module: str
    summary: str
    feature: str | None = None  # the optional folder that holds it


_COMMANDS = {
    "run": _Command(".run", "run a strategy, skill, agent or function"),
    "chat": _Command(".chat", "talk to an agent, in a session"),
    "start": _Command(".start", "store a run for a worker or a server to drive"),
    "runs": _Command(".runs", "list the stored runs"),
    "show": _Command(".show", "describe one run, with its open requests"),
    "session": _Command(".session", "print a session's conversation"),
    "approve": _Command(".decide", "approve an open request"),
    "reject": _Command(".decide", "reject an open request"),
    "answer": _Command(".decide", "answer an open question"),
    "resume": _Command(".resume", "continue a stored run"),
    "supply": _Command(".supply", "give the result of a call that was cut short"),
    "cancel": _Command(".cancel", "end a stored run for good"),
    "export": _Command(".export", "print a run's journal, for `replay`"),
    "replay": _Command(".replay", "run a recorded run again on this code, offline"),
    "eval": _Command(".eval", "score a live model on cases, and compare"),
    "cases": _Command(".cases", "turn stored runs into cases for `eval`"),
    "check-deploy": _Command(".check_deploy", "list the runs this code would hold"),
    "usage": _Command(".usage", "total the runs, tokens and cost"),
    "prune": _Command(".prune", "delete old runs that have ended"),
    "erase": _Command(".erase", "delete all that is stored under a label"),
    "serve": _Command("..server.command", "serve the triggers", "server"),
    "mcp": _Command("..mcp.command", "serve strategies as MCP tools", "mcp"),
    "worker": _Command(".worker", "drive the stored runs that can go on"),
}


class _Parser(ArgumentParser):
    """argparse quotes the words that it cannot place, and a URL may hold a password."""

    _words: Sequence[str] = ()

    def parse_words(self, words: Sequence[str]) -> Namespace:
        self._words = words
        return self.parse_args(words)

    def error(self, message: str) -> NoReturn:
        for word in filter(names_a_server, self._words):
            message = message.replace(repr(word), "URL").replace(word, "URL")
        super().error(plain(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    open_closed_streams()
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except TbError as error:
        return report(error)
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED
    except SystemExit as leaving:  # argparse has said why
        return USAGE if leaving.code else DONE


def _dispatch(arguments: list[str]) -> int:
    overview = _overview()
    if not arguments:
        overview.print_help(sys.stderr)
        return USAGE
    name = overview.parse_words(arguments[:1]).command
    command = _COMMANDS[name]
    if command.feature:
        require_feature(command.feature, f"`{name}`")
    module = import_module(command.module, __name__)
    parser = _Parser(
        f"{overview.prog} {name}", description=command.summary, allow_abbrev=False
    )
    parser.set_defaults(command=name)
    module.configure(parser)
    options = parser.parse_words(arguments[1:])
    try:
        outcome = module.run(options)
        status: int = (
            asyncio.run(_awaited(outcome)) if iscoroutine(outcome) else outcome
        )
    except SystemExit as leaving:  # its status could pass for "done" or "paused"
        say(f"error: `{name}` was cut short by sys.exit({leaving.code!r})")
        return FAILED
    return status


async def _awaited(command: Awaitable[int]) -> int:
    contain_exits()
    return await command


def _overview() -> _Parser:
    listed = "".join(
        f"\n  {name:14}{command.summary}"
        for name, command in _COMMANDS.items()
        if not command.feature or has_feature(command.feature)
    )
    parser = _Parser(
        f"python -m {PACKAGE}",
        description=f"commands:{listed}",
        epilog="exit status: 0 done, 1 failed, 2 usage or set-up, 3 paused, 4 stopped",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "command", metavar="COMMAND", choices=_COMMANDS, help="see COMMAND --help"
    )
    return parser
