"""`worker`: serve this package's runs on Temporal, until told to stop."""

import asyncio
import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from datetime import timedelta

from ..cli import values
from ..cli.app import add_runtime_options, load_runtime
from ..cli.output import DONE, say
from ..errors import SetupError, StoreError
from .store import TemporalStore
from .workers import worker


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-calls",
        metavar="N",
        type=values.count,
        default=100,
        help="tool calls and model turns at once (default: 100)",
    )
    parser.add_argument(
        "--grace",
        metavar="TIME",
        type=values.seconds,
        default=30,
        help="how long they may take to finish when it stops (default: 30s)",
    )
    add_runtime_options(parser)


async def run(options: Namespace) -> int:
    async with load_runtime(options) as rt:
        if not isinstance(store := rt.store, TemporalStore):
            raise SetupError(
                "a worker needs an --app whose store is a TemporalStore, or "
                "--store temporal://HOST:PORT"
            )
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        serving = await worker(
            rt,
            max_concurrent_activities=options.max_calls,
            graceful_shutdown_timeout=timedelta(seconds=options.grace),
        )
        try:
            async with serving:
                say(f"serving {store!r}")
                await stopping.wait()
                say("stopping, once the calls under way have finished")
        except RuntimeError as error:
            raise StoreError(f"the worker failed: {error}") from error
    return DONE
