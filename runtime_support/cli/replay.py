"""`replay`: run a recorded run again on this code, with no model and no handlers."""

from argparse import ArgumentParser, Namespace

from msgspec.structs import replace

from ..durable.code import declaration_named
from ..durable.deploys import fit
from ..durable.records import OPEN, StoredRun
from ..durable.replaying import replay
from ..durable.store import Store
from .output import DONE, print_result
from .stored import add_run_or_file_argument, run_or_file


def configure(parser: ArgumentParser) -> None:
    add_run_or_file_argument(parser)


async def run(options: Namespace) -> int:
    recorded = await run_or_file(options, _unless_held)
    replayed = await replay(recorded)
    if replayed.result is not None:
        result = declaration_named(recorded.entry).result.encode(replayed.result)
        replayed = replace(replayed, result=result)
    print_result(replayed)
    return DONE


async def _unless_held(store: Store, run_id: str) -> StoredRun:
    stored = await store.run(run_id)
    if stored.status in OPEN:  # a later build's run is held, though it replays
        await fit(stored, await store.builds())
    return stored
