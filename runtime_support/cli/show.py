"""`show`: all that an operator needs to know of one run."""

from argparse import ArgumentParser, Namespace

import msgspec

from ..durable.records import run_fields
from .files import without_file_data
from .output import DONE, print_result
from .stored import add_run_or_file_argument, run_or_file


def configure(parser: ArgumentParser) -> None:
    add_run_or_file_argument(parser)
    parser.add_argument("--events", action="store_true", help="add its trace")


async def run(options: Namespace) -> int:
    stored = await run_or_file(
        options, lambda store, run_id: store.run(run_id, events=options.events)
    )
    shown = {
        **run_fields(stored),
        "initiator": stored.pin.initiator,
        "arguments": stored.pin.arguments,
        "inputs": stored.pin.inputs,
        "result": stored.result,
        "error": stored.error,
        "usage": stored.usage,
        "requests": stored.open_requests,
        "decisions": [
            {"request": each.request, "settlement": each.settlement}
            for each in stored.requests
            if each.settlement
        ],
        "unfinished_calls": [
            {"position": position, "tool": call.name, "arguments": call.asked}
            for position, call in stored.unknown_calls.items()
        ],
        "owed": [
            {"position": position, "tool": owed.tool, "arguments": owed.arguments}
            for position, owed in stored.owed.items()
        ],
        "code_changes": stored.pin.changes(),
    }
    if options.events:
        shown["events"] = stored.events
    print_result(without_file_data(msgspec.to_builtins(shown)))
    return DONE
