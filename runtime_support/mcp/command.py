"""`python -m PACKAGE mcp STRATEGY...`: serve them over standard input and output."""

from argparse import ArgumentParser, Namespace

from ..cli.app import add_runtime_options, load_runtime
from ..cli.entries import find_entry
from ..cli.output import DONE, say
from ..declared.reach import reach_of
from .server import mcp_server, serve_stdio


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("strategies", nargs="+", metavar="STRATEGY", help="each becomes one tool")
    add("--initiator", metavar="WHO", help="the person on whose behalf the runs start")
    add_runtime_options(parser)


async def run(options: Namespace) -> int:
    chosen = [find_entry(name, ["strategy"]) for name in options.strategies]
    # Standard input is the client's, so a run that needs a person pauses in a store.
    waits = any(reach_of(entry.declaration()).asks_a_person for entry in chosen)
    async with load_runtime(options, need_store=waits) as rt:
        server = mcp_server(
            rt.for_run(initiator=options.initiator),
            [entry.load() for entry in chosen],
        )
        say(f"serving {', '.join(entry.name for entry in chosen)} over stdio")
        await serve_stdio(server)
    return DONE
