"""`check-deploy`: list the open runs that this code could not continue."""

from argparse import ArgumentParser, Namespace

from ..durable.deploys import check_deploy
from .app import add_runtime_options
from .output import DONE, FAILED, print_result, say
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        obstacles = await check_deploy(store_of(rt))
    print_result(obstacles)
    if obstacles:
        say(f"This code would hold {len(obstacles):,} of the open runs.")
        return FAILED
    say("This code can continue every open run.")
    return DONE
