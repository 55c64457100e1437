"""Reading a recorded run, through the support library's own store."""

import asyncio
import os
from contextlib import aclosing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from tbc.build.errors import UsageError
from tbc.check.support_library import support_module


def read_run(store: str | Path, run_id: str) -> dict[str, Any]:
    """In JSON form. `run_id` may instead be the path of an exported run."""
    try:
        if os.path.isfile(run_id):
            run = support_module("durable.records").StoredRun.load(run_id)
        else:
            run = asyncio.run(_read(_opened(store), run_id))
    except support_module("errors").TbError as error:
        hint = "--run takes the id of a run in --store, or an exported run's file."
        raise UsageError(error.message, hint=hint) from None
    found: dict[str, Any] = msgspec.to_builtins(run)
    return found


def _opened(store: str | Path) -> Any:
    if not str(store).startswith(("postgresql://", "postgres://")):
        return support_module("sqlite").SqliteStore(store, create=False)
    if find_spec("psycopg") is None:
        hint = "Install psycopg, or give --run a file from `python -m PACKAGE export`."
        raise UsageError("Reading a PostgreSQL store needs psycopg", hint=hint)
    return support_module("postgres").PostgresStore(store)


async def _read(store: Any, run_id: str) -> object:
    async with aclosing(store):
        return await store.run(run_id)
