"""The options that say which run to begin, and for whom."""

from argparse import ArgumentParser, Namespace
from typing import NamedTuple

from ..declared.declarations import Arguments, Declaration
from ..hosting.runtime import Run, Runtime
from ..running.preflight import plan_for
from . import option_types
from .advice import require_identity
from .entries import Definition, find_entry, obvious_entry
from .inputs import folder_of, read_json, split_input


def add_identity_options(parser: ArgumentParser) -> None:
    parser.add_argument("--initiator", metavar="NAME", help="who started the run")
    option_types.add_pairs(parser, "--label", "a label of the run, such as its tenant")


def add_entry_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--entry", metavar="NAME", help="what to run, if there is a choice")
    add(
        "--input",
        metavar="JSON|@FILE",
        default="{}",
        help="an object of its arguments, with a File as its path; @- reads standard "
        "input",
    )
    add("--session", metavar="ID", help="keeps the conversation and calls of its runs")
    add_identity_options(parser)


def add_launch_options(parser: ArgumentParser) -> None:
    add_entry_options(parser)
    parser.add_argument("--id", help="the run's id; given again, it is the same run")


class ChosenEntry(NamedTuple):
    definition: Definition
    declaration: Declaration
    arguments: Arguments
    inputs: dict[str, object]

    @classmethod
    def by(cls, options: Namespace, rt: Runtime) -> "ChosenEntry":
        data = read_json("--input", options.input)
        found = obvious_entry() if options.entry is None else find_entry(options.entry)
        entry = found.declaration()
        plan, folder = plan_for(rt.setup.config, entry), folder_of(options.input)
        chosen = cls(found, entry, *split_input(data, entry, plan, folder))
        require_identity(identified(rt, options), entry)
        return chosen

    def run_on(self, rt: Runtime, options: Namespace) -> Run:
        return identified(rt, options).for_run(
            id=options.id, session=options.session, inputs=self.inputs
        )


def identified(rt: Runtime, options: Namespace) -> Run:
    return rt.for_run(initiator=options.initiator, labels=options.label)
