"""Opens a store's file: private, of a format that we know, and fully synced."""

import os
import sqlite3
from contextlib import suppress

from ..errors import StoreError
from .locks import of_this_process
from .records import FORMAT, check_format, open_private

_APPLICATION_ID = int.from_bytes(b"tbcr")
_SCHEMA = (
    # `wake` is when the run can go on by itself, and null if it cannot.
    """CREATE TABLE runs (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL,
        entry TEXT NOT NULL, labels TEXT NOT NULL, trigger TEXT, created REAL NOT NULL,
        updated REAL NOT NULL, wake REAL, commits INTEGER NOT NULL)""",
    "CREATE INDEX waking ON runs (wake) WHERE wake IS NOT NULL",
    # The key is the run's key and the row's number, so a commit writes to one tree.
    """CREATE TABLE journal (
        key INTEGER PRIMARY KEY, last_event INTEGER NOT NULL, checksum INTEGER NOT NULL,
        events TEXT NOT NULL, changes TEXT NOT NULL)""",
    """CREATE TABLE requests (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, run INTEGER NOT NULL,
        state TEXT NOT NULL, deadline REAL, checksum INTEGER NOT NULL, settlement TEXT,
        request TEXT NOT NULL)""",
    "CREATE INDEX requests_of ON requests (run)",
    "CREATE INDEX inbox ON requests (key) WHERE state = 'open'",
    """CREATE TABLE admitted (
        trigger TEXT NOT NULL, day INTEGER NOT NULL, runs INTEGER NOT NULL,
        PRIMARY KEY (trigger, day))""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


def connect(path: str, create: bool) -> sqlite3.Connection:
    """A connection that never waits for a lock: its caller chooses where to wait."""
    if create:
        _create_privately(path)
    elif not os.path.exists(path):
        raise StoreError(f"there is no store at {path}")
    db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        if _is_blank(db, path):
            # SQLite gives the WAL and its index the database's own permissions.
            os.chmod(path, 0o600)
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA secure_delete = ON")  # what is pruned is gone
        if _is_blank(db, path):
            _lay_out(db, path)
    except BaseException:
        db.close()
        raise
    return db


def _create_privately(path: str) -> None:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    # Closing a file drops this process's locks on it, so nobody may connect meanwhile.
    mutex, _ = of_this_process()
    with mutex, suppress(FileExistsError):
        os.close(open_private(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))


def _is_blank(db: sqlite3.Connection, path: str) -> bool:
    [(application, version, tables)] = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    )
    if application == _APPLICATION_ID:
        check_format(path, version)
        return False
    if application or tables:
        raise StoreError(f"{path} is some other database: give the store its own file")
    return True


def _lay_out(db: sqlite3.Connection, path: str) -> None:
    db.execute("BEGIN IMMEDIATE")
    if _is_blank(db, path):  # unless another process was first
        for statement in _SCHEMA:
            db.execute(statement)
    db.execute("COMMIT")
