"""`run`: start a run of one entry."""

from argparse import ArgumentParser, Namespace

from ..running.preflight import plan_for
from . import option_types
from .app import add_runtime_options, load_app, with_store
from .driving import Driver, add_driving_options, watched
from .entries import find_entry, obvious_entry
from .inputs import read_json, split_input


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--entry", metavar="NAME", help="what to run, if there is a choice")
    add(
        "--input",
        metavar="JSON|@FILE",
        default="{}",
        help="an object of its arguments; @- reads standard input",
    )
    add("--id", help="the run's id; given again, it continues that run")
    add("--initiator", metavar="NAME", help="who started the run")
    add(
        "--label",
        metavar="KEY=VALUE",
        type=option_types.label,
        action="append",
        default=[],
        help="a label of the run, such as its tenant (may repeat)",
    )
    add_runtime_options(parser)
    add_driving_options(parser)


def run(options: Namespace) -> int:
    data = read_json("--input", options.input)
    entry = obvious_entry() if options.entry is None else find_entry(options.entry)
    rt, declaration = load_app(options), entry.declaration()
    plan = plan_for(rt.setup.config, declaration)
    arguments, inputs = split_input(data, declaration, plan)
    can_pause = plan.reach.asks_a_person is not None and rt.setup.config.human is None
    with watched(with_store(rt, options, needed=can_pause), options) as rt:
        this = rt.for_run(
            id=options.id,
            initiator=options.initiator,
            labels=dict(options.label),
            inputs=inputs,
        )
        driver = Driver(this, entry.load(), options)
        return driver.drive(lambda: this.call(declaration, arguments))
