"""What the commands about stored runs have in common."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Awaitable, Callable

from ..durable.records import StoredRun
from ..durable.store import Store
from ..errors import SetupError, UnknownRun
from ..hosting.runtime import Runtime
from ..values import json_text
from .app import add_runtime_options, load_app, with_store
from .option_types import text
from .store_option import NoRuns

_RUNS_A_READ, _MOST_LISTED = 1000, 20


def add_run_argument(parser: ArgumentParser, *, model: bool = False) -> None:
    parser.add_argument("run_id", metavar="RUN", type=text, help="the run's id")
    add_runtime_options(parser, model=model)


def add_run_or_file_argument(parser: ArgumentParser) -> None:
    about = "a run's id, or a file from `export`"
    parser.add_argument("run", metavar="RUN|FILE", type=text, help=about)
    add_runtime_options(parser, model=False)


async def run_or_file(
    options: Namespace, read: Callable[[Store, str], Awaitable[StoredRun]]
) -> StoredRun:
    """`read` takes it from a store, if it is no file."""
    if os.path.isfile(options.run):
        return StoredRun.load(options.run)
    try:
        async with open_store(options) as rt:
            return await read(store_of(rt), options.run)
    except (NoRuns, UnknownRun) as error:
        message = f"there is no file {options.run}, and {error.message}"
        raise SetupError(message) from None


async def refuse_a_callers_name(
    store: Store, session: str, labels: dict[str, str]
) -> None:
    """For a session that was not found. The server adds its owner to each name."""
    stored: dict[str, object] = {}
    before = None
    while runs := await store.runs(labels=labels, limit=_RUNS_A_READ, before=before):
        before = runs[-1].id
        for run in runs:
            if run.session and run.session.rpartition("@")[0] == session:
                stored[run.session] = run.labels
    if stored:
        listed = "".join(
            f"\n  {name} {json_text(of)}"
            for name, of in list(stored.items())[:_MOST_LISTED]
        )
        raise SetupError(
            f"no session is stored as {session!r}. The server stores each caller's "
            f"under a name of its own. These {len(stored):,} are called so:{listed}"
        )


def open_store(options: Namespace) -> Runtime:
    """A runtime whose store exists already."""
    return with_store(load_app(options), options, needed=True, create=False)


def store_of(rt: Runtime) -> Store:
    assert rt.store, "the command has asked for one"
    return rt.store
