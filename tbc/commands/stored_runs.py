"""Reading a recorded run, through the support library's own store."""

import asyncio
import os
import sys
from contextlib import aclosing
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from tbc.build.errors import UsageError
from tbc.resources import RUNTIME_SUPPORT

# The library has no one import name: a wheel and a checkout keep it differently.
_NAME = "_tbc_runtime_support"


def read_run(store: str | Path, run_id: str) -> dict[str, Any]:
    """In JSON form. `run_id` may instead be the path of an exported run."""
    library = _library()
    try:
        if os.path.isfile(run_id):
            run = import_module(f"{_NAME}.durable.records").StoredRun.load(run_id)
        else:
            run = asyncio.run(_read(_opened(store), run_id))
    except library.TbError as error:
        hint = "--run takes the id of a run in --store, or an exported run's file."
        raise UsageError(error.message, hint=hint) from None
    found: dict[str, Any] = msgspec.to_builtins(run)
    return found


def _opened(store: str | Path) -> Any:
    if not str(store).startswith(("postgresql://", "postgres://")):
        return import_module(f"{_NAME}.sqlite").SqliteStore(store, create=False)
    if find_spec("psycopg") is None:
        hint = "Install psycopg, or give --run a file from `python -m PACKAGE export`."
        raise UsageError("Reading a PostgreSQL store needs psycopg", hint=hint)
    return import_module(f"{_NAME}.postgres").PostgresStore(store)


async def _read(store: Any, run_id: str) -> object:
    async with aclosing(store):
        return await store.run(run_id)


def _library() -> ModuleType:
    if _NAME not in sys.modules:
        spec = spec_from_file_location(_NAME, RUNTIME_SUPPORT / "__init__.py")
        assert spec and spec.loader
        sys.modules[_NAME] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
    return sys.modules[_NAME]
