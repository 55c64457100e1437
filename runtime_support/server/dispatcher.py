"""Drives the runs that can go on, a bounded number at a time.

The store is the only queue. A new event, a decision, a deadline and a restart all come
to the same thing: a run that the store says is due.
"""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, NamedTuple

from ..durable.pins import declaration_named
from ..durable.records import RunSummary
from ..errors import (
    CodeChanged,
    OutcomeUnknown,
    Paused,
    RunConflict,
    RunFailed,
    Stopped,
    StoreError,
    TbError,
)
from ..running.terminal import one_line
from .attempts import Brake, ContextSource, context_opener

if TYPE_CHECKING:
    from ..running.setup import Setup
    from ..sqlite import SqliteStore

# How soon a deadline, or what another process has stored, is noticed.
POLL_SECONDS = 0.25
_LONGEST_REST = 300.0
_MOST_CALLERS_KEPT = 4096

_log = logging.getLogger(__package__)


class _Rest(NamedTuple):
    """A run that could not be driven, say for a missing handler, waits to be tried."""

    seconds: float
    until: float


class Dispatcher:
    def __init__(
        self,
        setup: Setup,
        store: SqliteStore,
        context: ContextSource | None,
        max_concurrency: int,
    ) -> None:
        self._setup = setup
        self._store = store
        self._open_context = None if context is None else context_opener(context)
        self._max_concurrency = max_concurrency
        self._active: dict[str, tuple[asyncio.Task[None], Brake]] = {}
        self._resting: dict[str, _Rest] = {}
        self._callers: dict[str, Context] = {}
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    def expect(self, run_id: str) -> None:
        """If this process drives the run, it is under the caller's span."""
        self._callers.setdefault(run_id, copy_context())
        if len(self._callers) > _MOST_CALLERS_KEPT:  # other processes took those
            self.forget(next(iter(self._callers)))

    def forget(self, run_id: str) -> None:
        self._callers.pop(run_id, None)

    async def keep_driving(self) -> None:
        self._woken = asyncio.Event()  # an earlier one may belong to another loop
        while True:
            self._woken.clear()
            try:
                await self._start_due()
            except StoreError as error:
                _log.error("cannot look for runs to drive: %s", error)
                await asyncio.sleep(1)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._woken.wait()

    async def drain(self, seconds: float) -> None:
        """Bring every attempt to a halt. After `seconds`, cut their calls short."""
        tasks = [task for task, _ in self._active.values()]
        for _, brake in self._active.values():
            brake.apply()
        if tasks:
            _, late = await asyncio.wait(tasks, timeout=seconds)
            for task in late:
                _log.warning("%s is cut short by the shutdown", task.get_name())
                task.cancel()
            await asyncio.wait(tasks)

    async def _start_due(self) -> None:
        if len(self._active) >= self._max_concurrency:
            return
        wanted = self._max_concurrency + len(self._resting)
        # One that ends during the read may be listed as it was before.
        busy = set(self._active)
        due = await self._store.due(self._setup.config.clock.now(), wanted)
        if self._resting and len(due) < wanted:  # the rest were seen to by someone else
            still = busy.union(run.id for run in due)
            self._resting = {i: r for i, r in self._resting.items() if i in still}
        for run in due:
            if len(self._active) >= self._max_concurrency:
                break
            rest = self._resting.get(run.id)
            if run.id not in busy and not (rest and time.monotonic() < rest.until):
                self._start(run)

    def _start(self, run: RunSummary) -> None:
        brake = Brake()
        task = asyncio.create_task(
            self._drive(run, brake),
            name=f"run {run.id}",
            context=self._callers.pop(run.id, None),
        )
        self._active[run.id] = task, brake

        def ended(_: object) -> None:
            del self._active[run.id]
            self.wake()

        task.add_done_callback(ended)

    async def _drive(self, run: RunSummary, brake: Brake) -> None:
        try:
            async with AsyncExitStack() as stack:
                context = self._setup.options.context
                if self._open_context:
                    context = await stack.enter_async_context(self._open_context(run))
                await self._resume(run, context, brake)
        except Exception as error:
            self._rest(run, error)
        else:
            self._resting.pop(run.id, None)

    async def _resume(self, run: RunSummary, context: object, brake: Brake) -> None:
        setup = self._setup.with_options(context=context, around_effect=brake.effect)
        entry = declaration_named(run.entry)
        try:
            with brake.fitted():
                await self._store.advance(setup, entry, run.id)
        except (Paused, Stopped):
            pass
        except (RunFailed, OutcomeUnknown) as error:
            # The message may quote a customer's data, so it stays in the store.
            kind, place = type(error).__name__, error.source or run.entry
            _log.warning("run %s ended with %s at %s", run.id, kind, place)
        except RunConflict as error:  # usually another process was quicker
            if isinstance(error, CodeChanged):
                raise

    def _rest(self, run: RunSummary, error: Exception) -> None:
        earlier = self._resting.get(run.id)
        seconds = min(earlier.seconds * 2, _LONGEST_REST) if earlier else 1.0
        self._resting[run.id] = _Rest(seconds, time.monotonic() + seconds)
        _log.error(
            "run %s cannot go on, and is tried again in %g s: %s",
            run.id,
            seconds,
            one_line(str(error)),
            exc_info=None if isinstance(error, TbError) else error,
        )
