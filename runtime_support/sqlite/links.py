"""Connections to a store's file, which do not rely on SQLite's own locks.

Those are POSIX locks, and a handler that reads the folder drops them all. Another
process would then take itself for the last, and delete the WAL that this one is still
writing. So each connection doubles SQLite's two lasting locks with ours, and takes
turns with the others through two bytes of the lock file:

- One writes or checkpoints at a time. That also rules out the WAL-reset bug of SQLite
  before 3.51.3, a race between the two: https://sqlite.org/wal.html#walresetbug
- Nobody checkpoints while another reads.
"""

import os
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeAlias, TypeVar

from ..durable.driver.storage import Change, JournalRow
from ..durable.driver.threads import Temporary, patiently
from ..durable.records import FORMAT, open_private
from ..errors import StoreError, TbError
from . import changes, schema
from .locks import EXCLUSIVE, PAST_THE_RUNS, SHARED, Lock, LockFile

T = TypeVar("T")
Job: TypeAlias = Callable[[sqlite3.Connection], T]
Write: TypeAlias = Change | Job[object]

_WRITING, _READING = PAST_THE_RUNS, PAST_THE_RUNS + 2
# From https://sqlite.org/walformat.html: the bytes that each open connection locks in
# the database and in the WAL's index, and where that index counts the WAL's frames.
_SHARED_BYTES, _IN_USE_BYTE, _FRAMES_AT = (0x40000002, 510), 128, 16
_FRAMES_A_CHECKPOINT = 1000
_ROWS_A_LOOK = 16  # at that count, for a run that only appends
# There SQLite's locks belong to a handle, and so they hold.
_WINDOWS = sys.platform == "win32"
_LONGEST_NAP = 0.02
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, None)


class _Link:
    def __init__(self, path: str, create: bool) -> None:
        self.path = path
        self.db: sqlite3.Connection | None = None
        self._create = create
        self._turns = LockFile(f"{path}-locks")
        self._writing = Lock(self._turns, EXCLUSIVE, _WRITING)
        self._reading = Lock(self._turns, SHARED, _READING)
        self._checkpointing = Lock(self._turns, EXCLUSIVE, _READING)
        self._database = LockFile(path, os.O_RDONLY)
        self._index = LockFile(f"{path}-shm", os.O_RDONLY)

    def _open(self, oldest_format: int) -> sqlite3.Connection:
        """A connection that never waits for a lock: its caller chooses where to."""
        path = self.path
        if self._create:
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.close(open_private(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
        elif not os.path.exists(path):
            raise StoreError(f"there is no store at {path}")
        db = _connect(path)  # which touches nothing until its first statement
        try:
            with self._turn(self._writing):
                if not (found := schema.format_of(db, path)):
                    os.chmod(path, 0o600)  # the WAL and its index take after it
                db.execute("PRAGMA journal_mode = WAL")
                db.execute("PRAGMA synchronous = FULL")
                db.execute("PRAGMA secure_delete = ON")  # what is pruned is gone
                if found < oldest_format:
                    schema.upgrade(db, path)
                if not _WINDOWS:
                    db.execute("PRAGMA wal_autocheckpoint = 0")
                    # A file that had no WAL, such as a backup, gets its index now.
                    db.execute("PRAGMA schema_version").fetchall()
                    in_use = self._index.take(SHARED, _IN_USE_BYTE)
                    if not (in_use and self._database.take(SHARED, *_SHARED_BYTES)):
                        raise self._busy()
        except BaseException:
            self._disconnect(db)
            raise
        self.db = db
        return db

    @contextmanager
    def _turn(self, lock: Lock) -> Iterator[None]:
        if _WINDOWS and lock is not self._writing:
            yield
            return
        if not lock.take():
            raise self._busy()
        try:
            yield
        finally:
            lock.free()

    def _busy(self) -> Temporary:
        return Temporary(f"another process has kept {self.path} locked for too long")

    def _explained(self, error: Exception) -> StoreError:
        if isinstance(error, OSError):
            return StoreError(f"cannot open {self.path}: {error.strerror}")
        extended = getattr(error, "sqlite_errorcode", None)
        code = extended and extended & 0xFF
        if code in _BUSY:
            return self._busy()
        if code in _DAMAGED:
            return StoreError(f"{self.path} is damaged, or is no store: {error}")
        advice = "Check the disk's free space and the file's permissions, then resume"
        return StoreError(f"cannot use {self.path}: {error}. {advice}")

    def _disconnect(self, db: sqlite3.Connection) -> None:
        self._database.close()
        self._index.close()
        db.close()  # the last one to close checkpoints, and deletes the WAL

    def close(self) -> None:
        db, self.db = self.db, None
        if db:
            with suppress(Temporary, OSError):
                patiently(self._take_the_last_turn, _LONGEST_NAP)
            self._disconnect(db)
        self._turns.close()

    def _take_the_last_turn(self) -> None:
        if not self._writing.take():
            raise self._busy()


def _connect(path: str) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=0, isolation_level=None, check_same_thread=False
    )


class Reader(_Link):
    """It reads an older format from an upgraded copy, since older code may be using
    the file. So only a write upgrades that."""

    _copy: sqlite3.Connection | None = None
    _copied_at: object = None
    _is_current = False

    def read(self, job: Job[T]) -> T:
        return patiently(partial(self._read, job), _LONGEST_NAP)

    def read_at_once(self, job: Job[T]) -> T:
        if not (self.db and self._is_current):
            raise self._busy()
        return self._read(job)

    def _read(self, job: Job[T]) -> T:
        try:
            db = self.db or self._open(oldest_format=1)
            with self._turn(self._reading):
                db = db if self._is_current else self._current(db)
                db.execute("BEGIN")
                with db:
                    return job(db)
        # A `ValueError` or `TypeError` is from a row that we cannot have written.
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            raise self._explained(error) from error

    def _current(self, db: sqlite3.Connection) -> sqlite3.Connection:
        version = db.execute("PRAGMA data_version").fetchone()
        if self._copy and version == self._copied_at:
            return self._copy
        self._drop_copy()
        if schema.format_of(db, self.path) == FORMAT:
            self._is_current = True
            return db
        copy = self._copy = _connect("")  # a temporary file that has no name
        db.backup(copy)
        schema.upgrade(copy, self.path)
        self._copied_at = version
        return copy

    def _drop_copy(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = self._copied_at = None

    def close(self) -> None:
        self._drop_copy()
        super().close()


class Writer(_Link):
    """A job may run twice, and if it refuses, does so before it writes."""

    def commit(self, jobs: Sequence[Write]) -> Sequence[object]:
        return patiently(partial(self._commit, jobs), _LONGEST_NAP)

    def commit_at_once(self, job: Write) -> Sequence[object] | None:
        try:
            return self._commit([job]) if self.db else None
        except Temporary:
            return None

    def append(self, job: tuple[str, JournalRow]) -> bool:
        """As `Storage.append`. A fault is left for `commit` to meet, and explain."""
        run_id, row = job
        try:
            if not (self.db and self._writing.take()):
                return False
            try:
                appended = changes.append(self.db, run_id, row)
                if not row.number % _ROWS_A_LOOK:
                    self._checkpoint_if_due(self.db)
                return appended
            finally:
                self._writing.free()
        except (sqlite3.Error, OSError):
            return False

    def _commit(self, jobs: Sequence[Write]) -> list[object]:
        try:
            db = self.db or self._open(oldest_format=FORMAT)
            if not self._writing.take():
                raise self._busy()
            try:
                db.execute("BEGIN IMMEDIATE")
                try:
                    outcomes = [self._attempt(job, db) for job in jobs]
                    db.execute("COMMIT")  # `commit()` would parse this anew each time
                except BaseException:
                    db.rollback()
                    raise
                self._checkpoint_if_due(db)
                return outcomes
            finally:
                self._writing.free()
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error

    def _attempt(self, job: Write, db: sqlite3.Connection) -> object:
        try:
            if isinstance(job, Change):
                return changes.apply(job, db)
            return job(db)
        except TbError as refusal:
            return refusal
        except (ValueError, TypeError) as error:
            return self._explained(error)

    def _checkpoint_if_due(self, db: sqlite3.Connection) -> None:
        if sys.platform == "win32":
            return
        try:
            frames = os.pread(self._index.fileno(), 4, _FRAMES_AT)
            if int.from_bytes(frames, sys.byteorder) >= _FRAMES_A_CHECKPOINT:
                with self._turn(self._checkpointing):
                    db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        except (Temporary, sqlite3.Error, OSError):
            pass  # the commit stands all the same, and a later one tries again

    def empty_the_wal(self) -> None:
        """It keeps old copies of pages, and so what has been deleted from them."""
        patiently(self._empty_the_wal, _LONGEST_NAP)

    def _empty_the_wal(self) -> None:
        try:
            db = self.db or self._open(oldest_format=FORMAT)
            with self._turn(self._writing), self._turn(self._checkpointing):
                [(busy, *_)] = db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error
        if busy:
            raise self._busy()
