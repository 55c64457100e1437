"""`cancel`: end a stored run for good, and withdraw its open requests."""

from argparse import ArgumentParser, Namespace

from ..durable.records import run_fields
from .output import DONE, print_result
from .stored import add_run_argument, open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add_run_argument(parser)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        await rt.cancel(options.run_id)
        print_result(run_fields(await store_of(rt).summary(options.run_id)))
    return DONE
