"""`python -m PACKAGE mcp STRATEGY...`: serve them over standard input and output."""

import sys
from argparse import ArgumentParser, Namespace

from ..cli.advice import require_identity
from ..cli.app import add_runtime_options, load_runtime
from ..cli.entries import find_entry
from ..cli.launching import add_identity_options, identified
from ..cli.output import DONE, log_to_stderr, say
from ..declared.reach import reach_of
from ..errors import SetupError
from .server import mcp_server, serve_stdio


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("strategies", nargs="+", metavar="STRATEGY", help="each becomes one tool")
    add_identity_options(parser)
    add_runtime_options(parser)


async def run(options: Namespace) -> int:
    if sys.stdin is None:
        raise SetupError("standard input is closed, and a client speaks through it")
    chosen = [find_entry(name, ["strategy"]) for name in options.strategies]
    # Standard input is the client's, so a run that needs a person pauses in a store.
    waits = any(reach_of(entry.declaration()).asks_a_person for entry in chosen)
    async with load_runtime(options, need_store=waits) as rt:
        log_to_stderr()
        for entry in chosen:
            require_identity(identified(rt, options), entry.declaration())
        server = mcp_server(identified(rt, options), [entry.load() for entry in chosen])
        say(f"serving {', '.join(entry.name for entry in chosen)} over stdio")
        await serve_stdio(server)
    return DONE
