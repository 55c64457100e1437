"""`worker`: drive the store's runs that can go on, until told to stop."""

import asyncio
import logging
import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from ..durable.store import MAX_CONCURRENCY
from . import option_types
from .app import add_runtime_options, load_runtime
from .output import DONE, say
from .stored import store_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-concurrency",
        "--max-calls",
        metavar="N",
        type=option_types.count,
        default=MAX_CONCURRENCY,
        help="how many runs go on at once (default: %(default)s)",
    )
    parser.add_argument(
        "--grace",
        metavar="TIME",
        type=option_types.seconds,
        default=30,
        help="how long tool calls may take to finish when it stops (default: 30s)",
    )
    add_runtime_options(parser)


async def run(options: Namespace) -> int:
    async with load_runtime(options, need_store=True) as rt:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        await (store := store_of(rt)).ready()
        worker = store.worker(rt.setup, max_concurrency=options.max_concurrency)
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        working = asyncio.create_task(worker.run())
        working.add_done_callback(lambda _: stopping.set())
        say(f"serving {store!r}")
        await stopping.wait()
        say("stopping, once the calls under way have finished")
        await worker.stop(options.grace)
        await working
    return DONE
