"""`cancel`: end a stored run for good, and withdraw its open requests."""

from argparse import ArgumentParser, Namespace

from ..durable.records import run_fields
from ..running.terminal import one_line
from ..values import json_text
from .output import DONE, print_result, say
from .stored import add_run_argument, open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add_run_argument(parser)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        await rt.cancel(options.run_id)
        stored = await store_of(rt).run(options.run_id, events=False, files=False)
    print_result(run_fields(stored))
    if stored.owed:
        say("A cancel runs no undo. These are still owed, and are now yours to do:")
    for undo in stored.owed.values():
        say(one_line(f"  {undo.tool} {json_text(undo.arguments)}"))
    return DONE
