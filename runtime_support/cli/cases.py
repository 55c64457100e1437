"""`cases`: turn stored runs into cases for `eval`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import AsyncIterator
from itertools import groupby
from typing import get_args

from ..durable.records import Status, StoredRun, open_private
from ..durable.store import Store
from ..errors import SetupError
from ..evaluation.journal import writing
from ..evaluation.stored_cases import case_of, unfit
from ..evaluation.summary import counted
from . import option_types
from .app import add_runtime_options
from .entries import find_entry
from .output import DONE, print_text, say
from .stored import open_store, store_of


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "runs",
        metavar="RUN",
        nargs="*",
        type=option_types.text,
        help="default: the newest that the options below choose",
    )
    add("--entry", metavar="NAME")
    add("--status", choices=get_args(Status), help="default: done")
    option_types.add_pairs(parser, "--label", "only runs that have this label")
    add("--session", metavar="ID", help="make one conversation of its runs")
    add("--limit", metavar="N", type=option_types.count, help="default: 100")
    add("--exact", action="store_true", help="expect prose word for word too")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="a new file that only you can read (default: standard output)",
    )
    add_runtime_options(parser, model=False)


async def run(options: Namespace) -> int:
    async with open_store(options) as rt:
        chosen = [run async for run in _chosen(store_of(rt), options)]
    # A turn that is left out parts a conversation: the next began with what it did.
    parts = [list(filter(None, part)) for found, part in groupby(chosen, bool) if found]
    runs = [run for part in parts for run in part]
    entries = sorted({run.entry for run in runs})
    if not runs:
        raise SetupError("no stored run that can be a case fits these options")
    if entries[1:]:
        raise SetupError(f"cases are for one --entry: choose {' or '.join(entries)}")
    groups = parts if options.session else [[run] for run in runs]
    cases = [case_of(*group, exact=options.exact) for group in groups]
    for case, group in zip(cases[1:], groups[1:], strict=True):
        case["id"] = group[0].id
    # As ASCII, which no terminal acts on and every editor reads.
    lines = list(map(json.dumps, cases))
    if options.output is None:
        print_text("\n".join(lines))
    else:
        with (
            writing(options.output),
            open(options.output, "x", encoding="ascii", opener=open_private) as file,
        ):
            file.writelines(f"{line}\n" for line in lines)
    say(f"{counted(len(lines), 'case')} for --entry {entries[0]}, with the runs' data")
    return DONE


async def _chosen(store: Store, options: Namespace) -> AsyncIterator[StoredRun | None]:
    """Oldest first, with None for one that is left out."""
    filters = (
        options.entry,
        options.status,
        options.label,
        options.session,
        options.limit,
    )
    if options.runs and any(filters):
        raise SetupError("name the runs, or choose them with options, and not both")
    for run_id in dict.fromkeys(options.runs):
        yield await store.run(run_id, events=False)
    if options.runs:
        return
    found = await store.runs(
        status=options.status or (None if options.session else "done"),
        entry=options.entry and find_entry(options.entry).qualified,
        labels=options.label,
        session=options.session,
        limit=options.limit or (None if options.session else 100),
    )
    for summary in reversed(found):
        run = await store.run(summary.id, events=False)
        if why := unfit(run):
            say(f"left out run {run.id}: {why}")
        yield None if why else run
