"""`runs`: list the stored runs, newest first."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from ..durable.records import ENDED, Status, run_fields
from . import option_types
from .app import add_runtime_options
from .entries import find_entry
from .output import DONE, print_result, say
from .store_option import NoRuns
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--status", choices=get_args(Status))
    add("--entry", metavar="NAME")
    option_types.add_pairs(parser, "--label", "only runs that have this label")
    add("--session", metavar="ID")
    add(
        "--limit",
        metavar="N",
        type=option_types.count,
        default=100,
        help="default: 100",
    )
    add("--before", metavar="RUN", help="the last run of the page before")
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
        store, now = store_of(rt), rt.setup.config.clock.now()
        found = await store.runs(
            status=options.status,
            entry=entry,
            labels=options.label,
            session=options.session,
            limit=options.limit + 1,
            before=options.before,
        )
        listed = []
        for each in found[: options.limit]:
            waiting = []
            if each.status not in ENDED:
                waiting = await store.requests(now, run_id=each.id, files=False)
            listed.append({**run_fields(each), "requests": [r.id for r in waiting]})
    print_result(listed)
    if len(found) > options.limit:
        say(f"There are more: raise --limit, or add --before {listed[-1]['id']}")
    return DONE
