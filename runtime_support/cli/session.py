"""`session`: whose a session is, and what was said in it."""

from argparse import ArgumentParser, Namespace

import msgspec

from ..errors import UnknownRun
from .app import add_runtime_options
from .files import without_file_data
from .option_types import text
from .output import DONE, print_result
from .stored import open_store, refuse_a_callers_name, store_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", type=text, help="its id")
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        try:
            session = await store_of(rt).session(options.session)
        except UnknownRun:
            await refuse_a_callers_name(store_of(rt), options.session, {})
            raise
    print_result(without_file_data(msgspec.to_builtins(session)))
    return DONE
