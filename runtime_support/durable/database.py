"""Runs jobs on a SQLite file without holding up the event loop.

Writes queue for one thread, which commits all that are waiting together, so a thousand
runs share each sync. A job may run twice, and if it refuses, does so before it writes.
"""

from __future__ import annotations

import asyncio
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from ..errors import StoreError, TbError
from .connections import connect

T = TypeVar("T")
Job: TypeAlias = Callable[[sqlite3.Connection], T]
_Waiting: TypeAlias = tuple[Job[Any], asyncio.Future[Any]]

_PATIENCE_SECONDS = 30.0
_LONGEST_NAP = 0.02
_MOST_JOBS_A_COMMIT = 1000
# Handing a job to a thread costs more than a fast disk's sync. This is how fast.
_QUICK_SECONDS = 0.001
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, None)


class _Busy(StoreError):
    """Another connection has the file locked."""


class _Link:
    """A connection that opens on first use, for one thread at a time."""

    def __init__(self, path: str, create: bool, begin: str) -> None:
        self.path = path
        self.create = create
        self.begin = begin
        self.mutex = threading.Lock()
        self.db: sqlite3.Connection | None = None

    def transact(self, jobs: Sequence[Job[object]]) -> list[object]:
        """Each job's result or refusal, once they are all committed."""
        try:
            db = self.db = self.db or connect(self.path, self.create)
            db.execute(self.begin)
            with db:
                return [self._attempt(job, db) for job in jobs]
        except sqlite3.Error as error:
            raise self._explain(error) from error
        except OSError as error:
            raise StoreError(f"cannot open {self.path}: {error.strerror}") from error

    def transact_patiently(self, jobs: Sequence[Job[object]]) -> list[object]:
        give_up, nap = time.monotonic() + _PATIENCE_SECONDS, 0.0005
        while True:
            try:
                with self.mutex:
                    return self.transact(jobs)
            except _Busy:
                if time.monotonic() > give_up:
                    raise
            time.sleep(nap := min(nap * 2, _LONGEST_NAP))

    def _attempt(self, job: Job[object], db: sqlite3.Connection) -> object:
        try:
            return job(db)
        except TbError as refusal:
            return refusal
        except (ValueError, TypeError) as error:  # a row that we cannot have written
            return self._damaged(error)

    def _explain(self, error: sqlite3.Error) -> StoreError:
        extended = getattr(error, "sqlite_errorcode", None)
        code = extended and extended & 0xFF
        if code in _BUSY:
            return _Busy(f"another process has kept {self.path} locked for too long")
        if code in _DAMAGED:
            return self._damaged(error)
        advice = "Check the disk's free space and the file's permissions, then resume"
        return StoreError(f"cannot use {self.path}: {error}. {advice}")

    def _damaged(self, error: Exception) -> StoreError:
        return StoreError(f"{self.path} is damaged, or is no store: {error}")

    def close(self) -> None:
        with self.mutex:
            if self.db:
                self.db.close()
                self.db = None


class Database:
    def __init__(self, path: str, create: bool) -> None:
        self.path = path
        self._reader = _Link(path, create, "BEGIN")
        self._writer = _Link(path, create, "BEGIN IMMEDIATE")
        self._thread: ThreadPoolExecutor | None = None
        self._mutex = threading.Lock()
        self._queue: list[_Waiting] = []
        self._draining = False
        self._seconds_a_commit = 0.0  # a moving average
        self._process = os.getpid()
        weakref.finalize(self, _close, self._reader, self._writer)

    @property
    def is_open(self) -> bool:
        return bool(self._reader.db or self._writer.db)

    async def read(self, job: Job[T]) -> T:
        self._check_process()
        # Holding `self` keeps the finalizer from running while the link is locked.
        [outcome] = await asyncio.to_thread(
            lambda: self._reader.transact_patiently([job])
        )
        result: T = _unwrap(outcome)
        return result

    async def write(self, job: Job[T], *, alone: bool = False) -> T:
        """Jobs run in the order given, even if their callers are cancelled.

        `alone` says that there is nothing to share a commit with.
        """
        self._check_process()
        outcomes = self._write_here(job) if alone else None
        result: T = _unwrap(outcomes[0] if outcomes else await self._enqueue(job))
        return result

    def _write_here(self, job: Job[object]) -> list[object] | None:
        writer = self._writer
        quick = writer.db and self._seconds_a_commit < _QUICK_SECONDS
        if self._draining or not quick or not writer.mutex.acquire(blocking=False):
            return None
        try:
            return self._timed(writer.transact, [job])
        except _Busy:
            return None
        finally:
            writer.mutex.release()

    def _timed(
        self,
        transact: Callable[[Sequence[Job[object]]], list[object]],
        jobs: Sequence[Job[object]],
    ) -> list[object]:
        started = time.perf_counter()
        outcomes = transact(jobs)
        seconds = time.perf_counter() - started
        self._seconds_a_commit += (seconds - self._seconds_a_commit) / 16
        return outcomes

    def _enqueue(self, job: Job[object]) -> asyncio.Future[object]:
        future = asyncio.get_running_loop().create_future()
        with self._mutex:
            self._queue.append((job, future))
            if not self._draining:
                self._thread = self._thread or ThreadPoolExecutor(1, "tbc-store")
                self._thread.submit(self._drain)
                self._draining = True
        return future

    def _drain(self) -> None:
        batch = self._next_batch()
        while batch:
            jobs = [job for job, _ in batch]
            try:
                outcomes = self._timed(self._writer.transact_patiently, jobs)
            except StoreError as error:
                outcomes = [StoreError(error.message) for _ in jobs]
            except Exception as error:  # nobody may be left waiting
                outcomes = [error] * len(jobs)
            futures, batch = [future for _, future in batch], self._next_batch()
            _hand_back(futures, outcomes)

    def _next_batch(self) -> list[_Waiting]:
        with self._mutex:
            batch = self._queue[:_MOST_JOBS_A_COMMIT]
            del self._queue[:_MOST_JOBS_A_COMMIT]
            self._draining = bool(batch)
            return batch

    def _check_process(self) -> None:
        # https://www.sqlite.org/howtocorrupt.html#fork
        if (process := os.getpid()) != self._process:
            if self.is_open:
                raise StoreError(
                    f"{self.path} was open when this process forked: close the store "
                    "before forking, or first use it afterwards"
                )
            self._process, self._thread = process, None

    async def aclose(self) -> None:
        """A later job opens the file again."""
        with self._mutex:
            thread, self._thread = self._thread, None
        if thread:
            await asyncio.to_thread(thread.shutdown)
        if self.is_open:
            await asyncio.to_thread(_close, self._reader, self._writer)


def _close(*links: _Link) -> None:
    for link in links:
        link.close()


def _unwrap(outcome: object) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _hand_back(futures: list[asyncio.Future[object]], outcomes: list[object]) -> None:
    by_loop: dict[asyncio.AbstractEventLoop, list[tuple[Any, object]]] = {}
    for future, outcome in zip(futures, outcomes, strict=True):
        by_loop.setdefault(future.get_loop(), []).append((future, outcome))
    for loop, pairs in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_resolve, pairs)


def _resolve(pairs: list[tuple[asyncio.Future[object], object]]) -> None:
    for future, outcome in pairs:
        if not future.done():
            future.set_result(outcome)
