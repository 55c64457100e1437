"""`replay`: run a recorded run again on this code, with no model and no handlers."""

import os
from argparse import ArgumentParser, Namespace

from msgspec.structs import replace

from ..durable.code import declaration_named
from ..durable.deploys import fit
from ..durable.records import OPEN, StoredRun
from ..durable.replaying import replay
from ..errors import SetupError, UnknownRun
from .app import add_runtime_options
from .option_types import text
from .output import DONE, print_result
from .store_option import NoRuns
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN|FILE", type=text, help="a run's id, or a file from `export`"
    )
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    is_file = os.path.isfile(options.run)
    recorded = StoredRun.load(options.run) if is_file else await _stored(options)
    replayed = await replay(recorded)
    if replayed.result is not None:
        result = declaration_named(recorded.entry).result.encode(replayed.result)
        replayed = replace(replayed, result=result)
    print_result(replayed)
    return DONE


async def _stored(options: Namespace) -> StoredRun:
    try:
        async with open_store(options) as rt:
            store = store_of(rt)
            stored = await store.run(options.run)
            if stored.status in OPEN:  # a later build's run is held, though it replays
                await fit(stored, await store.builds())
            return stored
    except (NoRuns, UnknownRun) as error:
        message = f"there is no file {options.run}, and {error.message}"
        raise SetupError(message) from None
