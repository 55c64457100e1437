"""`erase`: delete runs, sessions and files by their labels, whatever their state."""

from argparse import ArgumentParser, Namespace

from ..errors import SetupError
from .app import add_runtime_options
from .option_types import add_pairs, text
from .output import DONE, print_result, say
from .stored import open_store, refuse_a_callers_name, store_of


def configure(parser: ArgumentParser) -> None:
    add_pairs(parser, "--label", "erase what has all of these labels")
    parser.add_argument("--session", metavar="ID", type=text, help="erase this session")
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    if not (options.label or options.session):
        raise SetupError("say what to erase, with --label KEY=VALUE or --session ID")
    async with open_store(options) as rt:
        erased = await store_of(rt).erase(labels=options.label, session=options.session)
        if not (erased.runs or erased.sessions):
            if options.session:
                await refuse_a_callers_name(
                    store_of(rt), options.session, options.label
                )
            say("Nothing matched, so nothing was erased.")
    print_result(erased)
    return DONE
