"""`run`: start a run of one entry."""

from argparse import ArgumentParser, Namespace
from functools import partial

from ..declared.reach import reach_of
from .app import add_runtime_options, load_app, with_store
from .driving import Driver, add_driving_options
from .launching import ChosenEntry, add_launch_options


def configure(parser: ArgumentParser) -> None:
    add_launch_options(parser)
    add_runtime_options(parser)
    add_driving_options(parser)


def run(options: Namespace) -> int:
    rt = load_app(options)
    chosen = ChosenEntry.by(options, rt)
    asks = reach_of(chosen.declaration).asks_a_person and not rt.setup.config.human
    # Only a store can know that an id has been used.
    is_named = options.id is not None or options.session is not None
    needed = bool(asks or is_named)
    with Driver(with_store(rt, options, needed=needed), options) as driver:
        this = chosen.run_on(driver.rt, options)
        begin = partial(this.call, chosen.declaration, chosen.arguments)
        return driver.drive(this, chosen.definition.load(), begin)
