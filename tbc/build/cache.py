"""What earlier builds worked out, kept by content in `.tbc/cache/`.

Deleting the cache only costs time: what the build may overwrite is recorded in the
output itself. The open transaction is also the lock that lets one build of a project
run at a time, and the system lifts it when a process dies.
"""

import hashlib
import sqlite3
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Self, TypeVar

from msgspec import msgpack

from tbc import resources
from tbc.build.library import files_under
from tbc.build.project import Project

T = TypeVar("T")

_OWN_CODE = ("build", "check", "diagnostics", "emit", "syntax")
_LIBRARIES = ("black", "jinja2", "lark", "libcst", "msgspec", "mypy")
_FILE = "builds.sqlite"
_BUILDS_KEPT = 5  # Enough to undo an edit, or to switch branches and back.


def digest(*parts: object) -> bytes:
    """A key for text, bytes, numbers and collections of them."""
    return hashlib.sha256(msgpack.encode(parts)).digest()


@cache
def compiler_digest() -> bytes:
    """Changes whenever the same sources might build differently."""
    here = Path(resources.__file__).parent
    folders = [here / name for name in _OWN_CODE]
    folders += [resources.TEMPLATES, resources.RUNTIME_SUPPORT]
    own = [
        {name: file.read_bytes() for name, file in files_under(folder).items()}
        for folder in folders
    ]
    # Asking for their versions would double the time of a build with nothing to do.
    # Not `st_ctime`, which moves when uv links such a file into another environment.
    specs = filter(None, map(find_spec, _LIBRARIES))
    found = (Path(spec.origin).stat() for spec in specs if spec.origin)
    installed = [(each.st_ino, each.st_size, each.st_mtime_ns) for each in found]
    return digest(own, installed, sys.version)


class Cache:
    """Leaves no trace in the project until `create` is called."""

    def __init__(self, project: Project, on_wait: Callable[[], None]) -> None:
        self._project = project
        self._on_wait = on_wait
        self._folder = project.root / ".tbc" / "cache"
        self._resources = ExitStack()
        self._database: sqlite3.Connection | None = None
        self._used: list[bytes] = []

    def __enter__(self) -> Self:
        if self._folder.is_dir():
            self.create()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def create(self) -> Path:
        """Make and lock the cache, and give its folder."""
        if self._database is None:
            if self._project.can_keep_state():
                with suppress(OSError, sqlite3.OperationalError):
                    self._project.state_folder()
                    self._folder.mkdir(exist_ok=True)
                    self._database = self._open()
            if self._database is None:
                from tempfile import TemporaryDirectory

                # A read-only project can still be built to somewhere else.
                self._folder = Path(self._resources.enter_context(TemporaryDirectory()))
                self._database = self._open()
            self._resources.enter_context(closing(self._database))
        return self._folder

    def get(self, key: bytes, kind: type[T]) -> T | None:
        if self._database is None:
            return None
        query = "SELECT value, seal FROM entries WHERE key = ?"
        try:
            row = self._database.execute(query, [key]).fetchone()
        except sqlite3.DatabaseError:
            return None
        if row is None or row[1] != digest(key, row[0]):
            return None
        self._used.append(key)
        return msgpack.decode(row[0], type=kind)

    def save(self, entries: dict[bytes, object]) -> None:
        """Add `entries`, at the end of the build, since committing lifts the lock."""
        assert self._database is not None, "call `create` first"
        self._resources.callback(self._commit, self._database, entries)

    def _commit(
        self, database: sqlite3.Connection, entries: dict[bytes, object]
    ) -> None:
        """It also forgets what recent builds have not used."""
        execute = database.execute
        try:
            [build] = execute("SELECT coalesce(max(build), 0) + 1 FROM uses").fetchone()
            for key, value in entries.items():
                data = msgpack.encode(value)
                row = [key, digest(key, data), data]
                execute("REPLACE INTO entries VALUES (?, ?, ?)", row)
            for key in [*self._used, *entries]:
                execute("REPLACE INTO uses VALUES (?, ?)", [key, build])
            execute("DELETE FROM uses WHERE build <= ?", [build - _BUILDS_KEPT])
            execute("DELETE FROM entries WHERE key NOT IN (SELECT key FROM uses)")
            database.commit()
        except sqlite3.DatabaseError:  # It is damaged, or the disk is full.
            database.close()
            with suppress(OSError):
                (self._folder / _FILE).unlink()

    def _open(self) -> sqlite3.Connection:
        file = self._folder / _FILE
        while True:
            database = sqlite3.connect(file, timeout=0.2, isolation_level=None)
            try:
                database.executescript(_BEGIN)
                return database
            except sqlite3.DatabaseError as error:
                database.close()
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    self._on_wait()
                elif error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                    file.unlink()
                else:
                    raise


_BEGIN = """
    PRAGMA synchronous = OFF;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, seal BLOB, value BLOB);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, build INTEGER);
"""
