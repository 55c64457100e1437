"""`supply`: record what a tool call returned, when its outcome is unknown."""

from argparse import ArgumentParser, Namespace

from ..errors import InvalidValue, SetupError
from .inputs import read_json
from .option_types import text
from .output import DONE, print_result
from .stored import add_run_argument, open_store


def configure(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    add = parser.add_argument
    add("position", metavar="POSITION", type=text, help="the call's, as in `show`")
    add(
        "--result",
        metavar="JSON|@FILE",
        required=True,
        help="what it returned: null for a tool without `gives`",
    )


async def run(options: Namespace) -> int:
    result = read_json("--result", options.result)
    async with open_store(options) as rt:
        try:
            await rt.supply(options.run_id, options.position, result)
        except InvalidValue as error:
            raise SetupError(f"--result: {error.message}") from None
    print_result({"run_id": options.run_id, "supplied": options.position})
    return DONE
