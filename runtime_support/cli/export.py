"""`export`: write a run's journal where `replay`, or a test, can read it."""

import json
from argparse import ArgumentParser, Namespace

from . import option_types
from .output import DONE, print_result, say
from .stored import add_run_argument, open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=option_types.output,
        help="write a file that only you can read (default: standard output)",
    )


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        stored = await store_of(rt).run(options.run_id)
    if options.output is None:
        print_result(json.loads(stored.to_text()))
    else:
        stored.save(options.output)
        say(f"wrote {options.output}, which holds the run's data in full")
    return DONE
