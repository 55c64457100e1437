"""`runs`: list the stored runs, newest first."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from ..durable.records import ENDED, Status, run_fields
from . import option_types
from .app import NoRuns, add_runtime_options
from .entries import find_entry
from .output import DONE, print_result, say
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--status", choices=get_args(Status))
    add("--entry", metavar="NAME")
    add(
        "--label",
        metavar="KEY=VALUE",
        type=option_types.label,
        action="append",
        default=[],
    )
    add(
        "--limit",
        metavar="N",
        type=option_types.count,
        default=100,
        help="default: 100",
    )
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    entry = options.entry and find_entry(options.entry).qualified
    try:
        rt = open_store(options)
    except NoRuns as nothing:
        say(nothing.message)
        print_result([])
        return DONE
    async with rt:
        found = await store_of(rt).runs(
            status=options.status,
            entry=entry,
            labels=dict(options.label),
            limit=options.limit + 1,
        )
        listed = []
        for each in found[: options.limit]:
            waiting = () if each.status in ENDED else await rt.requests(run_id=each.id)
            listed.append({**run_fields(each), "requests": [r.id for r in waiting]})
    print_result(listed)
    if len(found) > options.limit:
        say(f"These are the newest {options.limit}. For more, raise --limit.")
    return DONE
