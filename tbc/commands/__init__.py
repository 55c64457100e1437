"""The `tbc` command.

Each subcommand is a line in `COMMANDS` and a module of the same name (with a trailing
underscore after a Python keyword), imported only when it is chosen. The module has
`configure(parser)` and `run(options) -> int`, and may replace the parsing of its
arguments with `parse(parser, arguments)`.
"""

import argparse
import atexit
import gc
import keyword
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from tbc import __version__

COMMANDS = {
    "init": "start a project",
    "check": "report errors and warnings",
    "build": "write the Python package",
    "run": "build, then run a strategy, skill or agent",
    "fmt": "rewrite sources in their canonical form",
    "lsp": "serve an editor, on standard input and output",
    "audit": "list what each entry can reach, or how that changed",
    "view": "draw the authority graph, and a run, as one HTML page",
    "import": "write .tb tools and handlers from OpenAPI or an MCP server",
}

_INTERRUPTED = 130  # What a shell reports for Ctrl-C.


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or not (arguments[0] in COMMANDS or arguments[0].startswith("-")):
        if arguments:
            print(f"error: There is no command {arguments[0]!r}\n", file=sys.stderr)
        _overview().print_help(sys.stderr)
        return 2
    name = _overview().parse_args(arguments[:1]).command
    atexit.register(gc.freeze)  # Spares a last walk over every tree and library.
    try:
        return _run(name, arguments[1:])
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader left, as `head` does. Keep the flush at exit from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _overview() -> argparse.ArgumentParser:
    listing = "".join(f"  {name:<8}{text}\n" for name, text in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="tbc",
        usage="tbc COMMAND [ARGUMENTS]",
        description=f"Compile .tb agents to typed Python.\n\ncommands:\n{listing}",
        epilog="`tbc COMMAND --help` lists a command's arguments.\n"
        "To list, approve, resume or serve runs, use the built package's own command:\n"
        "`python -m PACKAGE --help`.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tbc {__version__}")
    parser.add_argument("command", choices=COMMANDS, help=argparse.SUPPRESS)
    return parser


def _run(name: str, arguments: list[str]) -> int:
    from tbc.commands.shared import reporting_failures

    command = import_module(f"{__name__}.{name}{'_' * keyword.iskeyword(name)}")
    summary = COMMANDS[name]
    parser = argparse.ArgumentParser(
        prog=f"tbc {name}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        allow_abbrev=False,
    )
    command.configure(parser)
    options = getattr(command, "parse", _parse)(parser, arguments)
    return reporting_failures(lambda: command.run(options))


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    """Options may stand among SOURCES, which only intermixed parsing allows."""
    if parser.get_default("sources") is None:
        return parser.parse_args(arguments)
    return parser.parse_intermixed_args(arguments)
