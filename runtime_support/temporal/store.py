"""`TemporalStore`: its callers store runs and wait, and its workers drive them."""

import re
from datetime import timedelta
from functools import partial
from typing import Any, Self

from msgspec.structs import replace
from temporalio.client import Client
from temporalio.common import RawValue

from .._sources import SECRETS
from ..declared.declarations import Declaration
from ..durable import recovery
from ..durable.code import declaration_named
from ..durable.driver.loading import unknown_run
from ..durable.driver.store import DrivenStore
from ..durable.records import ENDED, StoredRun
from ..durable.replaying import show_progress
from ..durable.store import MAX_CONCURRENCY, RETRY_OUTAGES_FOR, OpenContext, Worker
from ..errors import (
    CodeChanged,
    InvalidValue,
    Paused,
    RunConflict,
    SetupError,
    StoreError,
)
from ..requests import HumanRequest
from ..running.clock import SYSTEM_CLOCK
from ..running.preflight import package_secrets
from ..running.setup import Launch, Setup
from ..sources import PACKAGE
from . import wire
from .asking import InlineAsker
from .attempts import Attempts
from .closing import close
from .connection import Connection
from .following import rests, until_rest
from .log import CANCELLED
from .logs import Logs
from .run_log import Draft, Order, RunLog
from .storage import TemporalStorage
from .wire import ServerLimits, pack, unpack
from .workers import StoreWorker

_WEEK = 7 * 24 * 3600


class TemporalStore(DrivenStore):
    storage: TemporalStorage

    def __init__(
        self,
        target: str | Client = "localhost:7233",
        *,
        namespace: str = "default",
        task_queue: str = PACKAGE,
        id_space: str = PACKAGE,
        lost_after: float = 30,
        patience: float = 60,
        retry_for: float = _WEEK,
        limits: ServerLimits | None = None,
        **connect: Any,
    ) -> None:
        """`target` is an address or a client, and `connect` goes to `Client.connect`.

        In one `id_space` a run's id means one run, whichever task queue has it.
        In seconds: a silent worker is `lost_after`; a caller has `patience` for a run
        that no worker takes up; a failed run stays open to a retry for `retry_for`.
        """
        for option, name in (("task_queue", task_queue), ("id_space", id_space)):
            if not re.fullmatch(r"[\w.:-]+", name):
                raise SetupError(f"{option} takes letters, digits and any of _ . : -")
        if not (lost_after >= 1 and patience > 0 and retry_for > 0):
            raise SetupError(
                "patience and retry_for must be positive, and lost_after at least 1"
            )
        self.task_queue = task_queue
        self.lost_after = lost_after
        self._patience = patience
        self._retry_for = retry_for
        self._server = Connection(
            target, {"namespace": namespace, **connect}, task_queue
        )
        self._logs = Logs(self._server, limits or ServerLimits(), id_space)
        self._worker_setups: list[Setup] = []
        super().__init__(TemporalStorage(self._logs))

    @classmethod
    def at(cls, url: str) -> Self:
        """The store that `temporal://HOST:PORT/NAMESPACE/QUEUE` names."""
        found = re.fullmatch(r"temporal://([^/@]+)(?:/([^/]+))?(?:/([^/]+))?/?", url)
        if not found:
            raise SetupError("a Temporal store is temporal://HOST:PORT/NAMESPACE/QUEUE")
        address, namespace, queue = found.groups()
        return cls(
            address, namespace=namespace or "default", task_queue=queue or PACKAGE
        )

    def __repr__(self) -> str:
        return self._server.name

    async def client(self) -> Client:
        return await self._server.client()

    # For workers.

    def worker(
        self,
        setup: Setup,
        *,
        context: OpenContext | None = None,
        max_concurrency: int = MAX_CONCURRENCY,
        retry_outages_for: float = RETRY_OUTAGES_FOR,
    ) -> Worker:
        attempts = self.attempts(setup, context, max_concurrency, retry_outages_for)
        return StoreWorker(attempts, self.lost_after, max_concurrency)

    def attempts(
        self,
        setup: Setup,
        context: OpenContext | None,
        max_calls: int,
        retry_outages_for: float,
    ) -> Attempts:
        if not (type(max_calls) is int and max_calls > 0):
            raise SetupError(
                f"max_concurrency must be a positive number, not {max_calls!r}"
            )
        self._worker_setups.append(setup)
        # People are asked at the caller, and a workflow's timers keep the real time.
        config = replace(setup.config, human=None, clock=SYSTEM_CLOCK)
        return Attempts(
            self.storage,
            self.runner,
            Setup(config, replace(setup.options, watcher=None)),
            context,
            max_calls,
            retry_outages_for,
            self._retry_for,
        )

    # For callers.

    async def call(self, setup: Setup, launch: Launch, *, new: bool = False) -> object:
        self._refuse_what_cannot_travel(setup)
        with self.storage.starting(launch.id, partial(_await, setup)):
            admission = await self.start(setup, launch)
        log = await self._log(launch.id)
        urged = False
        if admission == "repeated":
            # After a decision a run goes on by itself, and a caller may join it.
            if log.head.status == "running" and log.head.awaited:
                raise RunConflict(
                    f"run {launch.id} is running now: `resume` waits for it"
                )
            urged = await self._urge(setup, log, Order(False, False))
        return await self._outcome(setup, launch.entry, log, urged)

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        *,
        retry: bool,
        accept_changes: bool,
    ) -> object:
        self._refuse_what_cannot_travel(setup)
        log = await self._log(run_id)
        if (began_at := log.summary.entry) != entry.qualified:
            raise RunConflict(f"run {run_id} began at {began_at}, not {entry!r}")
        urged = await self._urge(setup, log, Order(retry, accept_changes))
        return await self._outcome(setup, entry, log, urged)

    def _refuse_what_cannot_travel(self, setup: Setup) -> None:
        """Unless it is the very object that a worker of this store has."""
        for name, how in _STAYS_BEHIND.items():
            own = getattr(setup.options, name)
            workers = (getattr(each.options, name) for each in self._worker_setups)
            if own is not None and not any(own is theirs for theirs in workers):
                raise SetupError(
                    f"for_run({name}=...) cannot reach the Temporal worker that drives "
                    f"the run: {how}"
                )

    async def _log(self, run_id: str) -> RunLog:
        if log := await self.storage.writer.writable(run_id):
            return log
        raise unknown_run(run_id)

    async def _urge(self, setup: Setup, log: RunLog, order: Order) -> bool:
        """Tell the run to go on, if it would not by itself. False if it is over."""
        run = await self._loaded(log)
        if recovery.is_over(run, order.retry):
            return False
        if log.is_over:
            if order.retry:
                raise RunConflict(f"run {run.id} failed too long ago to be tried again")
            return False
        stays = {"paused": not run.pin.changes(), "unknown": not order.retry}

        def urge(draft: Draft) -> None:
            head = draft.head
            # If it has moved since, this `resume` has had its effect.
            is_current = draft.commits == run.commits and not head.driven
            goes_on = run.status not in (*ENDED, "held") and head.wake == 0
            idle = head.trouble or not (goes_on or stays.get(run.status))
            if is_current and (idle or order.accept_changes):
                draft.give_order(order)
            _await(setup, draft)

        await self.storage.writer.submit(run.id, urge, log=log)
        return True

    async def _loaded(self, log: RunLog) -> StoredRun:
        with self._logs.trusting(log):
            return (await self.runner.loader.run(log.summary.id, events=False)).run

    async def _outcome(
        self, setup: Setup, entry: Declaration, log: RunLog, urged: bool
    ) -> object:
        asker = InlineAsker(self.runner, setup, partial(self._vet, setup))
        try:
            while True:
                await until_rest(log, setup, self._patience)
                head, run = log.head, await self._loaded(log)
                if head is not log.head or not rests(log):
                    continue
                if head.trouble or run.status != "paused" or not setup.config.human:
                    break
                await asker.until_news(log, run)
                await self.storage.writer.submit(
                    run.id, partial(_await, setup), log=log
                )
        finally:
            await asker.stop()
        await show_progress(setup, run)
        if head.trouble and (urged or run.status not in ENDED):
            raise head.trouble.revive()
        if run.status == "held":
            raise CodeChanged(run.reason or "")
        if run.status == "paused":
            raise Paused(run.id, sorted(run.open_requests, key=_in_program))
        if run.status not in ENDED and not run.error:
            raise StoreError(f"run {run.id} is {run.status}: see its worker's log")
        return recovery.outcome_of(run, entry)

    # For operators.

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        log = await self._log(run_id)
        call = (await self._loaded(log)).unknown_calls.get(position)
        lacks = len(package_secrets(setup.config).values) < len(SECRETS)
        if (
            call
            and lacks
            and not log.is_over
            and (secret := await self._secret_in(log, result))
        ):
            name = declaration_named(call.name).name
            raise InvalidValue(f"the result of {name} holds the secret {secret}")
        await super().supply(setup, run_id, position, result)

    async def _secret_in(self, log: RunLog, value: object) -> str | None:
        async with self._server.talking() as client:
            found = await client.get_workflow_handle(log.execution.workflow_id).query(
                wire.FIND_SECRET,
                pack(value),
                result_type=RawValue,
                rpc_timeout=timedelta(seconds=self._patience),
            )
        return unpack(found, str) or None

    async def cancel(
        self, setup: Setup, run_id: str, *, idle_at: int | None = None
    ) -> None:
        """One that is at rest is closed from here, so that needs no worker."""
        await super().cancel(setup, run_id, idle_at=idle_at)
        log = await self._log(run_id)
        if log.head.driven or log.closed:
            return
        if await close(self.storage, self.runner, setup, log, self._retry_for):
            await self._server.terminate(log.execution, CANCELLED)


_STAYS_BEHIND = {
    "context": "give the worker `context=`, a function from a run to its context",
    "provider": "give the worker's Runtime its providers",
}


def _await(setup: Setup, draft: Draft) -> None:
    """Tell the worker of the attempt that is under way, or due, who waits for it."""
    if draft.head.wake != 0:
        return
    draft.set(awaited=True)
    if setup.options.sinks:
        draft.set(payloads=setup.config.trace_payloads, pieces=setup.options.stream)


def _in_program(request: HumanRequest) -> list[int]:
    return [int(ordinal) for ordinal in request.position.split(".")]
