"""`prune`: delete the runs that ended some time ago."""

from argparse import ArgumentParser, Namespace

from . import option_types
from .app import add_runtime_options
from .output import DONE, print_result
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--older-than",
        metavar="AGE",
        type=option_types.seconds,
        required=True,
        help="such as 30d or 12h; a run that has not ended is always kept",
    )
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        before = rt.setup.config.clock.now() - options.older_than
        print_result({"pruned": await store_of(rt).prune(before=before)})
    return DONE
