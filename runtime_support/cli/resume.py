"""`resume`: continue a stored run, or repeat its outcome."""

from argparse import ArgumentParser, Namespace
from functools import partial

from ..durable.code import entry_of
from .driving import Driver, add_driving_options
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
        help="go back to an earlier build, if it replays the run so far",
    )
    add_driving_options(parser)


def run(options: Namespace) -> int:
    with Driver(open_store(options), options) as driver:
        stored = driver.wait(partial(store_of(driver.rt).summary, options.run_id))
        entry, this = entry_of(stored.entry), driver.rt.for_run(id=stored.id)
        flags = {"retry": options.retry, "accept_changes": options.accept_changes}
        return driver.drive(this, entry, partial(this.resume, entry, this.id, **flags))
