"""Reading a recorded run, through the support library's own store."""

import asyncio
import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from tbc.build.errors import UsageError
from tbc.resources import RUNTIME_SUPPORT

# The library has no one import name: a wheel and a checkout keep it differently.
_NAME = "_tbc_runtime_support"


def read_run(store: Path, run_id: str) -> dict[str, Any]:
    """In JSON form. `run_id` may instead be the path of an exported run."""
    library, sqlite = _library(), import_module(f"{_NAME}.sqlite")
    try:
        if os.path.isfile(run_id):
            run = sqlite.StoredRun.load(run_id)
        else:
            run = asyncio.run(sqlite.SqliteStore(store, create=False).run(run_id))
    except library.TbError as error:
        hint = "--run takes the id of a run in --store, or an exported run's file."
        raise UsageError(error.message, hint=hint) from None
    found: dict[str, Any] = msgspec.to_builtins(run)
    return found


def _library() -> ModuleType:
    if _NAME not in sys.modules:
        spec = spec_from_file_location(_NAME, RUNTIME_SUPPORT / "__init__.py")
        assert spec and spec.loader
        sys.modules[_NAME] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
    return sys.modules[_NAME]
