"""`replay`: run a recorded run again on this code, with no model and no handlers."""

import os
from argparse import ArgumentParser, Namespace

from ..durable.records import StoredRun
from ..durable.replaying import replay
from ..errors import SetupError, UnknownRun
from .app import NoRuns, add_runtime_options
from .option_types import text
from .output import DONE, print_result
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN|FILE", type=text, help="a run's id, or a file from `export`"
    )
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    print_result(await replay(await _recorded(options)))
    return DONE


async def _recorded(options: Namespace) -> StoredRun:
    if os.path.isfile(options.run):
        return StoredRun.load(options.run)
    try:
        async with open_store(options) as rt:
            return await store_of(rt).run(options.run)
    except (NoRuns, UnknownRun) as error:
        message = f"there is no file {options.run}, and {error.message}"
        raise SetupError(message) from None
