"""`supply`: record what a tool call returned, when its outcome is unknown."""

from argparse import ArgumentParser, Namespace

from ..durable.code import declaration_named
from ..errors import InvalidValue, SetupError
from ..values import Mismatch, json_schema
from .files import with_files
from .inputs import folder_of, read_json
from .option_types import text
from .output import DONE, print_result
from .shapes import Shape
from .stored import add_run_argument, open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add_run_argument(parser)
    add = parser.add_argument
    add("position", metavar="POSITION", type=text, help="the call's, as in `show`")
    add(
        "--result",
        metavar="JSON|@FILE",
        required=True,
        help="what it returned, a File as its path; null if it has no `gives`",
    )


async def run(options: Namespace) -> int:
    result = read_json("--result", options.result)
    async with open_store(options) as rt:
        stored = await store_of(rt).run(options.run_id, events=False, files=False)
        try:
            if call := stored.unknown_calls.get(options.position):
                shape = Shape.of(json_schema(declaration_named(call.name).result))
                result = with_files(result, shape, folder_of(options.result))
            await rt.supply(options.run_id, options.position, result)
        except Mismatch as mismatch:
            raise SetupError(f"--result: {mismatch.invalid().message}") from None
        except InvalidValue as error:
            raise SetupError(f"--result: {error.message}") from None
    print_result({"run_id": options.run_id, "supplied": options.position})
    return DONE
