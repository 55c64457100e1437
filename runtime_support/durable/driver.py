"""Drives a stored run, under its lock, until it ends or has to wait."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from sqlite3 import Connection

from msgspec.structs import replace

from ..declared.declarations import Declaration
from ..errors import (
    CodeChanged,
    InvalidValue,
    Paused,
    RunConflict,
    StoreError,
    TbError,
)
from ..running.budget import Budget
from ..running.preflight import plan_for
from ..running.runs import Attempt
from ..running.setup import Launch, Setup
from ..stored_errors import StoredError
from ..values.json_form import to_json
from . import recovery, request_table, run_table
from .commits import Committer
from .database import Database
from .journal import Journal
from .locks import RunLocks
from .pins import Pin
from .records import ENDED, Commit, StoredRun
from .replaying import rehearse

# An owner lets go just after its last commit, and a quick caller can come in between.
_LETTING_GO_NAPS = (0.001, 0.004, 0.015, 0.06, 0.25)
_FINAL = ("done", "stopped", "cancelled")


class _DecidedMeanwhile(Exception):
    """The run was about to pause for a request that is settled by now."""


class Driver:
    def __init__(self, database: Database, locks: RunLocks) -> None:
        self._database = database
        self._locks = locks
        self._driven: set[str] = set()

    @asynccontextmanager
    async def _owning(self, run_id: str) -> AsyncIterator[None]:
        if not self._database.is_open:  # makes the folder, and refuses a wrong file
            await self._database.write(lambda db: None)
        naps = list(_LETTING_GO_NAPS)
        while not self._locks.acquire(run_id):
            head = await self._database.read(lambda db: run_table.find(db, run_id))
            if head and head.status in _FINAL:  # nothing will be written again
                yield
                return
            if not naps or head is None or head.status == "running":
                raise RunConflict(f"run {run_id} is running now")
            await asyncio.sleep(naps.pop(0))
        self._driven.add(run_id)
        try:
            yield
        finally:
            self._driven.discard(run_id)
            self._locks.release(run_id)

    async def _load(self, run_id: str) -> StoredRun:
        return await self._database.read(lambda db: run_table.load(db, run_id))

    async def start(self, setup: Setup, launch: Launch) -> object:
        pin = Pin.of(launch)
        async with self._owning(pin.id):
            await asyncio.sleep(0)  # so that runs which start together share commits
            known = await self._database.write(
                lambda db: run_table.find(db, pin.id), alone=len(self._driven) == 1
            )
            if known:
                (await self._load_pin(known.key)).refuse_other(pin)
            else:
                with suppress(_DecidedMeanwhile):
                    run = StoredRun.new(pin, setup.config.clock.now())
                    return await self._attempt(setup, launch, run, Commit(pin=pin))
            return await self._continue(setup, launch.entry, pin.id)

    async def _load_pin(self, key: int) -> Pin:
        return await self._database.read(lambda db: run_table.first_pin(db, key))

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        retry: bool,
        accept_changes: bool,
    ) -> object:
        await self._database.read(lambda db: run_table.head(db, run_id))
        async with self._owning(run_id):
            return await self._continue(setup, entry, run_id, retry, accept_changes)

    async def advance(self, setup: Setup, entry: Declaration, run_id: str) -> None:
        async with self._owning(run_id):
            head = await self._database.read(lambda db: run_table.head(db, run_id))
            if head.status not in ENDED:
                await self._continue(setup, entry, run_id)

    async def _continue(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        retry: bool = False,
        accept_changes: bool = False,
    ) -> object:
        while True:
            run = await self._load(run_id)
            if run.entry != entry.qualified:
                raise RunConflict(f"run {run_id} began at {run.entry}, not {entry!r}")
            again = recovery.failed_effects(run, retry)
            if run.status in ENDED and not again:
                return await _repeat(setup, entry, run)
            if not accept_changes:
                run.pin.refuse_changes()
            launch = run.pin.launch(plan_for(setup.config, entry).with_model)
            # Without its handler, nobody can tell whether a call is safe to repeat.
            recovery.watched(setup, launch, run).equip()
            unsafe = recovery.unsafe_calls(run, setup)
            if unsafe and not retry:
                error = recovery.outcome_unknown(run, unsafe)
                log = self._committer(setup, run, Commit())
                await _finish(log, run_id, error)
                raise error
            again += unsafe + recovery.cut_short_turns(run)
            pending = recovery.retrying(run, again)
            run.apply(pending)
            if run.pin.changes():
                unwatched = setup.with_options(watch=None)
                await rehearse(unwatched, launch, replace(run, status="running"))
                pending.pin = Pin.of(launch)
            with suppress(_DecidedMeanwhile):
                return await self._attempt(setup, launch, run, pending)
            retry = False

    def _committer(self, setup: Setup, run: StoredRun, pending: Commit) -> Committer:
        limits = (pending.pin or run.pin).limits
        budget = Budget(limits, setup.config.clock, run.usage, run.credits)
        budget.replaying = bool(run.credits)
        return Committer(self._database, run, budget, pending, self._driven)

    async def _attempt(
        self, setup: Setup, launch: Launch, run: StoredRun, pending: Commit
    ) -> object:
        log = self._committer(setup, run, pending)
        journal = Journal(setup, run, log)
        state = Attempt(setup, launch, journal, log.budget).equip()
        try:
            result = await state.drive()
            data = to_json(result)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, InvalidValue) and not error.source:
                error.declared_at = launch.entry.source
            await _finish(log, run.id, journal.divergence or error)
            if journal.divergence:
                raise journal.divergence from None
            raise
        log.pending.result = data
        await _finish(log, run.id, None)
        return result

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        await self._database.read(lambda db: run_table.head(db, run_id))
        async with self._owning(run_id):
            run = await self._load(run_id)
            if run.status in ENDED:
                raise RunConflict(f"run {run_id} has ended: it is {run.status}")
            pending = recovery.supplying(run, setup, position, result)
            run.apply(pending)
            unsafe = recovery.unsafe_calls(run, setup)
            log = self._committer(setup, run, pending)
            why = (
                recovery.outcome_unknown(run, unsafe) if unsafe else InterruptedError()
            )
            await _finish(log, run_id, why)


async def _finish(log: Committer, run_id: str, error: BaseException | None) -> None:
    """Commit how an attempt ended. Raise if the run has a different outcome."""
    status = recovery.status_after(error)
    wake: float | None = None
    if isinstance(error, Paused):
        ends = (r.deadline.timestamp() for r in error.requests if r.deadline)
        wake = min(ends, default=None)
    elif isinstance(error, TbError):
        log.pending.error = StoredError.of(error)
    if status == "interrupted":
        wake = 0
    now = log.budget.clock.now()

    def conclude(db: Connection, key: int) -> bool:
        if isinstance(error, Paused) and request_table.any_settled(db, error.requests):
            return True
        run_table.set_status(db, key, status, now, wake, log.rows)
        return False

    if isinstance(error, asyncio.CancelledError):
        with suppress(StoreError, RunConflict):  # the caller is owed its cancellation
            await log.commit(conclude)
    elif not (log.fault and error is log.fault):
        if await log.commit(conclude):
            raise _DecidedMeanwhile
        if log.cancelled:
            raise recovery.cancellation(run_id) from None


async def _repeat(setup: Setup, entry: Declaration, run: StoredRun) -> object:
    """The outcome of a run that has ended, whatever has changed since."""
    if setup.options.watch:
        with suppress(CodeChanged):
            launch, states = run.pin.launch(), list[Attempt]()
            state = recovery.watched(setup, launch, run)
            if launch.with_model and not run.pin.changes():  # for `run.messages(...)`
                await rehearse(setup.with_options(watch=states.append), launch, run)
                state.conversations = states[0].conversations
    return recovery.outcome_of(run, entry)
