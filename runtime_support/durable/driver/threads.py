"""Threads of a storage's own, for a database whose client blocks.

asyncio's default pool will not do: slow handlers fill it. Threads also let one store
serve any number of event loops.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import Any, Generic, Protocol, TypeVar

from ...errors import StoreError

A = TypeVar("A")
T = TypeVar("T")
J = TypeVar("J")
J_contra = TypeVar("J_contra", contravariant=True)

# How long a storage keeps trying a database that is locked or away.
PATIENCE_SECONDS = 30.0
# Handing a job to a thread costs more than one that is this quick.
QUICK_SECONDS = 0.001
_STALL_SECONDS = 4 * QUICK_SECONDS
_MOST_JOBS_A_COMMIT = 1000


class Link(Protocol):
    """A connection that opens on first use, for one thread at a time."""

    def close(self) -> None: ...


class WritingLink(Link, Protocol[J_contra]):
    def commit(self, jobs: Sequence[J_contra]) -> Sequence[object]:
        """Each job's result or exception, once they are all durable."""

    def commit_at_once(self, job: J_contra) -> Sequence[object] | None:
        """The same, or None if that would mean waiting: `commit` then gets the job."""


L = TypeVar("L", bound=Link)


class Temporary(StoreError):
    """A fault that may pass, after which the job can safely be tried again."""


def patiently(
    job: Callable[[], T], longest_nap: float, seconds: float = PATIENCE_SECONDS
) -> T:
    give_up, nap = time.monotonic() + seconds, 0.0005
    while True:
        try:
            return job()
        except Temporary:
            if time.monotonic() > give_up:
                raise
        time.sleep(nap := min(nap * 2, longest_nap))


class _Threads:
    def __init__(self, name: str, count: int) -> None:
        self._name, self._count = name, count
        self._mutex = threading.Lock()
        self._executor: ThreadPoolExecutor | None = None
        self._process = 0
        self._seconds_a_job = 0.0  # a moving average, of those that may be done at once

    def _started(self) -> ThreadPoolExecutor:
        if self._executor is None:
            self._executor = ThreadPoolExecutor(self._count, "tbc-store")
            self._process = os.getpid()
        elif self._process != os.getpid():
            raise StoreError(
                f"{self._name} was open when this process forked: close the store "
                "before forking, or first use it afterwards"
            )
        return self._executor

    def _timed(self, do: Callable[[A], T], job: A) -> T:
        started = perf_counter()
        outcome = do(job)
        seconds = perf_counter() - started
        if seconds > _STALL_SECONDS:  # one, such as connecting, says little of the next
            seconds = _STALL_SECONDS
        self._seconds_a_job += (seconds - self._seconds_a_job) * 0.0625
        return outcome

    def forget_parent(self) -> None:
        """In a child that was forked while this was `disconnected`."""
        self._executor = None

    async def aclose(self) -> None:
        """Finish the jobs under way. A later one connects again."""
        with self._mutex:
            executor, self._executor = self._executor, None
        if executor and self._process == os.getpid():
            await asyncio.to_thread(self._finish, executor)

    def _finish(self, executor: ThreadPoolExecutor) -> None:
        executor.shutdown()
        self.close_links()

    def close_links(self) -> None:
        raise NotImplementedError


class LinkPool(_Threads, Generic[L]):
    """Runs each job on a link of its own."""

    def __init__(self, name: str, count: int, make_link: Callable[[], L]) -> None:
        super().__init__(name, count)
        self._make_link = make_link
        self._idle: list[L] = []
        self._lent: set[L] = set()

    def run(self, job: Callable[[L], T]) -> asyncio.Future[T]:
        with self._mutex:
            return asyncio.wrap_future(self._started().submit(self._lend, job))

    async def run_small(self, at_once: Callable[[L], T], job: Callable[[L], T]) -> T:
        """While such jobs are quick, try in this thread first.

        `at_once` does what `job` does, but raises `Temporary` rather than wait.
        """
        if self._executor and self._seconds_a_job < QUICK_SECONDS:
            with suppress(Temporary):
                outcome: T = self._timed(self._lend, at_once)
                await asyncio.sleep(0)  # or a loop that polls would let nothing else in
                return outcome
        return await self.run(lambda link: self._timed(job, link))

    def _lend(self, job: Callable[[L], T]) -> T:
        with self._mutex:
            self._lent.add(
                link := self._idle.pop() if self._idle else self._make_link()
            )
        try:
            return job(link)
        finally:
            self._idle.append(link)
            self._lent.remove(link)

    @contextmanager
    def disconnected(self) -> Iterator[None]:
        """Finish the jobs under way, close the links, and hold back any other job."""
        with self._mutex:
            while self._lent:
                time.sleep(QUICK_SECONDS)
            while self._idle:
                self._idle.pop().close()
            yield

    def close_links(self) -> None:
        with self._mutex:
            links, self._idle = self._idle, []
        for link in links:
            link.close()


class WriteQueue(_Threads, Generic[J]):
    """One thread commits all the waiting jobs together, so many runs share a sync."""

    def __init__(self, name: str, link: WritingLink[J]) -> None:
        super().__init__(name, 1)
        self._link = link
        self._link_in_use = threading.Lock()
        self._queue: list[tuple[J, asyncio.Future[Any]]] = []
        self._draining = False

    def submit(self, job: J, *, alone: bool = False) -> asyncio.Future[Any]:
        """Jobs run in the order given, even if their futures are cancelled.

        `alone` says that there is nothing to share a commit with.
        """
        future = asyncio.get_running_loop().create_future()
        with self._mutex:
            executor = self._started()
            outcomes: Sequence[object] | None = None
            try:
                if alone:
                    outcomes = self.at_once(self._link.commit_at_once, job)
            except Exception as error:
                outcomes = [error]
            if outcomes:
                _settle(future, outcomes[0])
                return future
            self._queue.append((job, future))
            if not self._draining:
                executor.submit(self._drain)
                self._draining = True
        return future

    def at_once(self, commit: Callable[[A], T], job: A) -> T | None:
        """Use the link in this thread, unless it is slow or has other work."""
        if self._draining or self._seconds_a_job >= QUICK_SECONDS:
            return None
        if not self._link_in_use.acquire(False):
            return None
        try:
            return self._timed(commit, job)
        finally:
            self._link_in_use.release()

    @contextmanager
    def disconnected(self) -> Iterator[None]:
        """Finish the commit under way, close the link, and hold back any other."""
        with self._mutex, self._link_in_use:
            self._link.close()
            yield

    def forget_parent(self) -> None:
        super().forget_parent()
        self._queue, self._draining = [], False

    def _drain(self) -> None:
        batch = self._next_batch()
        while batch:
            jobs, futures = zip(*batch, strict=True)
            try:
                with self._link_in_use:
                    outcomes = self._timed(self._link.commit, jobs)
            except StoreError as error:
                outcomes = [StoreError(error.message) for _ in jobs]
            except Exception as error:  # nobody may be left waiting
                outcomes = [error] * len(jobs)
            batch = self._next_batch()
            _hand_back(futures, outcomes)

    def _next_batch(self) -> list[tuple[J, asyncio.Future[Any]]]:
        with self._mutex:
            batch = self._queue[:_MOST_JOBS_A_COMMIT]
            del self._queue[:_MOST_JOBS_A_COMMIT]
            self._draining = bool(batch)
            return batch

    def close_links(self) -> None:
        with self._link_in_use:
            self._link.close()


def _hand_back(
    futures: Sequence[asyncio.Future[object]], outcomes: Sequence[object]
) -> None:
    by_loop: dict[asyncio.AbstractEventLoop, list[tuple[Any, object]]] = {}
    for future, outcome in zip(futures, outcomes, strict=True):
        by_loop.setdefault(future.get_loop(), []).append((future, outcome))
    for loop, pairs in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_settle_all, pairs)


def _settle_all(pairs: list[tuple[asyncio.Future[object], object]]) -> None:
    for future, outcome in pairs:
        if not future.done():
            _settle(future, outcome)


def _settle(future: asyncio.Future[object], outcome: object) -> None:
    if isinstance(outcome, Exception):
        future.set_exception(outcome)
    else:
        future.set_result(outcome)
