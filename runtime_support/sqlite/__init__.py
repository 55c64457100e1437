"""Durable runs in one SQLite file.

rt = Runtime(handlers=[...], store=SqliteStore("runs.db"))
"""

import os
import re

from ..durable.driver.store import DrivenStore
from ..durable.records import RunSummary, StoredRun
from ..errors import SetupError
from .storage import SqliteStorage

__all__ = ["RunSummary", "SqliteStore", "StoredRun"]

_FILE_SUFFIXES = ("", "-wal", "-shm", "-locks")


class SqliteStore(DrivenStore):
    """Any number of threads and processes on one machine may share the file.

    It is opened on first use, and made then if it is missing, unless `create` is false.
    """

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise SetupError("a store needs a file: with no store, runs are in memory")
        if url := re.match(r"[A-Za-z][\w+.-]+://", os.fspath(path)):
            # The rest of it may hold a password.
            raise SetupError(f"SqliteStore takes a file's path, not a {url[0]} URL")
        self.path = os.path.realpath(path)
        super().__init__(SqliteStorage(self.path, create))

    def __repr__(self) -> str:
        return f"SqliteStore({self.path!r})"

    async def export(self, run_id: str, path: str | os.PathLike[str]) -> None:
        if os.path.realpath(path) in (self.path + s for s in _FILE_SUFFIXES):
            raise SetupError(f"{path} is the store itself: export to another file")
        await super().export(run_id, path)
