"""`resume`: continue a stored run, or repeat its outcome."""

import asyncio
from argparse import ArgumentParser, Namespace
from functools import partial

from ..durable.code import entry_of
from .driving import Driver, add_driving_options, watched
from .stored import add_run_argument, open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add_run_argument(parser, model=True)
    parser.add_argument(
        "--retry",
        action="store_true",
        help="call again the tool that failed the run, or whose outcome is unknown",
    )
    parser.add_argument(
        "--accept-changes",
        action="store_true",
        help="go on with changed code, if it replays the run so far",
    )
    add_driving_options(parser)


def run(options: Namespace) -> int:
    with watched(open_store(options), options) as rt:
        entry = entry_of(asyncio.run(store_of(rt).summary(options.run_id)).entry)
        this = rt.for_run(id=options.run_id)
        flags = {"retry": options.retry, "accept_changes": options.accept_changes}
        begin = partial(this.resume, entry, this.id, **flags)
        return Driver(this, entry, options).drive(begin)
