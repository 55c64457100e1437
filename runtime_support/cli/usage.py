"""`usage`: runs, tokens and cost, in all or for each value of a label."""

from argparse import ArgumentParser, Namespace

from msgspec.structs import asdict

from .app import add_runtime_options
from .option_types import text
from .output import DONE, print_result
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--by", metavar="LABEL", type=text, help="such as tenant")
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        totals = await store_of(rt).usage(by=options.by)
    print_result(
        [
            {"label": options.by, "value": value, **asdict(of), "tokens": of.tokens}
            for value, of in totals.items()
        ]
    )
    return DONE
