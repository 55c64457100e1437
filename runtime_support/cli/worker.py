"""`worker`: drive the store's runs that can go on, until told to stop."""

import asyncio
import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from ..durable.contexts import context_opener
from ..durable.store import MAX_CONCURRENCY, RETRY_OUTAGES_FOR
from . import option_types
from .app import add_context_option, add_runtime_options, context_source, load_runtime
from .output import DONE, log_to_stderr, say
from .relay import Relay
from .stored import store_of

SHUTDOWN_SECONDS = 25.0  # within the 30 s after which Kubernetes kills
_SIGNALS = signal.SIGINT, signal.SIGTERM


def configure(parser: ArgumentParser) -> None:
    add_worker_options(parser)
    add_runtime_options(parser)


def add_worker_options(parser: ArgumentParser) -> None:
    """`serve` has these too."""
    add = parser.add_argument_group("driving runs").add_argument
    add(
        "--max-concurrency",
        "--max-calls",
        metavar="N",
        type=option_types.count,
        default=MAX_CONCURRENCY,
        help="how many runs go on at once (default: %(default)s)",
    )
    add(
        "--grace",
        "--shutdown-seconds",
        metavar="TIME",
        type=option_types.wait,
        default=SHUTDOWN_SECONDS,
        help="how long calls may take to finish when it stops (default: %(default)ds)",
    )
    add(
        "--retry-outages-for",
        metavar="TIME",
        type=option_types.wait,
        default=RETRY_OUTAGES_FOR,
        help="how long a run waits out a model or tool that is down (default: 1h)",
    )
    add(
        "--stream", action="store_true", help="send chats an agent's words as it writes"
    )
    add_context_option(parser)


async def run(options: Namespace) -> int:
    async with load_runtime(options, need_store=True) as rt:
        log_to_stderr()
        await (store := store_of(rt)).ready()
        source = context_source(options)
        relay = Relay(store, rt.setup.config.clock.now)
        setup = rt.setup
        if options.stream:
            setup = rt.for_run(trace=relay, stream=True).setup.with_options(
                watcher=None
            )
        worker = store.worker(
            setup,
            context=source and context_opener(source),
            max_concurrency=options.max_concurrency,
            retry_outages_for=options.retry_outages_for,
        )
        stopping = asyncio.Event()
        for number in _SIGNALS:
            with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        working = asyncio.create_task(worker.run())
        working.add_done_callback(lambda _: stopping.set())
        say(f"serving {store!r}")
        await stopping.wait()
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)  # a second one ends it at once
        say("stopping, once the calls under way have finished")
        await worker.stop(options.grace)
        await working
        await relay.flush()
    return DONE
