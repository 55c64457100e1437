"""`TemporalStore`: starts runs, waits for them, and serves their operators."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from typing import Any, Self

from msgspec.structs import replace
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from ..declared.declarations import Declaration
from ..durable import recovery
from ..durable.pins import Pin, declaration_named, fingerprint
from ..durable.records import ENDED, RunSummary, Status, StoredRun
from ..durable.replaying import replay
from ..errors import (
    CodeChanged,
    Paused,
    RunConflict,
    SetupError,
    StoreError,
)
from ..hosting import checks
from ..requests import HumanRequest, Response
from ..running.setup import Launch, Setup
from ..sources import PACKAGE
from . import listing, wire
from .chronicle import Chronicle
from .connection import Connection, RunClosed
from .following import Follower, Followers
from .inbox import Inbox
from .wire import About, Resumption, ServerLimits, Start, Supplied, pack

_WEEK = 7 * 24 * 3600


class TemporalStore:
    def __init__(
        self,
        target: str | Client = "localhost:7233",
        *,
        namespace: str = "default",
        task_queue: str = PACKAGE,
        lost_after: float = 30,
        patience: float = 60,
        retry_for: float = _WEEK,
        limits: ServerLimits | None = None,
        **connect: Any,
    ) -> None:
        """`target` is an address or a client, and `connect` goes to `Client.connect`.

        In seconds: a silent worker is `lost_after`; a caller has `patience` for a run
        that no worker takes up; a failed run stays open to a retry for `retry_for`.
        """
        if not re.fullmatch(r"[\w.:-]+", task_queue):
            raise SetupError("task_queue takes letters, digits and any of _ . : -")
        if not (lost_after >= 1 and patience > 0 and retry_for > 0):
            raise SetupError(
                "patience and retry_for must be positive, and lost_after at least 1"
            )
        self.task_queue = task_queue
        self.lost_after = lost_after
        self._retry_for = retry_for
        self._limits = limits or ServerLimits()
        self._server = Connection(
            target, {"namespace": namespace, **connect}, task_queue, patience
        )
        self._followers = Followers(self._server)
        self._inbox = Inbox(self._server, self._followers)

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

    # For operators.

    async def runs(
        self,
        *,
        status: Status | None = None,
        entry: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> list[RunSummary]:
        """From Temporal's index, which can be a moment behind."""
        found: list[RunSummary] = []
        async with aclosing(
            listing.runs(self._server, checks.labels(labels or {}))
        ) as runs:
            async for run in runs:
                if len(found) == limit:
                    break
                if status in (None, run.status) and entry in (None, run.entry):
                    found.append(run)
        return sorted(found, key=lambda run: -run.created)

    async def summary(self, run_id: str) -> RunSummary:
        return await self.run(run_id)

    async def run(self, run_id: str) -> StoredRun:
        """All that the history holds of a run, which is all but its events."""
        ledger = (await self._server.read(run_id)).ledger
        return replace(ledger.run, requests=list(ledger.requests.values()))

    async def export(self, run_id: str, path: str | os.PathLike[str]) -> None:
        """Write a run to a JSON file, for `replay`."""
        (await self.run(run_id)).save(path)

    async def prune(self, *, before: float) -> int:
        raise SetupError(
            "Temporal deletes the runs that have ended itself, after the retention "
            "period of their namespace"
        )

    # For `Runtime`.

    async def start(self, setup: Setup, launch: Launch) -> object:
        pin = Pin.of(launch)
        start = pack(Start(wire.VERSION, pin, self._limits, self._retry_for))
        if problem := self._limits.too_large("the run's arguments", start):
            raise StoreError(problem)
        is_new = True
        async with self._server.talking() as client:
            try:
                await client.start_workflow(
                    wire.WORKFLOW,
                    start,
                    id=self._server.workflow_id(pin.id),
                    task_queue=self.task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    memo={wire.ABOUT: pack(About(pin.entry, pin.labels))},
                    static_summary=pin.entry,
                )
            except WorkflowAlreadyStartedError:
                is_new = False
        async with self._followers.of(pin.id) as follower:
            if not is_new:
                ledger = follower.run.ledger
                ledger.run.pin.refuse_other(pin)
                # After a decision a run goes on by itself, and a caller may join it.
                if ledger.run.status == "running" and not (
                    ledger.requests or ledger.breaks
                ):
                    raise RunConflict(
                        f"run {pin.id} is running now: `resume` waits for it"
                    )
                await self._urge(follower, retry=False, accept_changes=False)
            return await self._outcome(setup, launch.entry, follower)

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        *,
        retry: bool,
        accept_changes: bool,
    ) -> object:
        async with self._followers.of(run_id) as follower:
            if (began_at := follower.run.ledger.run.entry) != entry.qualified:
                raise RunConflict(f"run {run_id} began at {began_at}, not {entry!r}")
            await self._urge(follower, retry, accept_changes)
            return await self._outcome(setup, entry, follower)

    async def _urge(
        self, follower: Follower, retry: bool, accept_changes: bool
    ) -> None:
        """Tell the run to go on, if it would not by itself."""
        chronicle, ledger = follower.run, follower.run.ledger
        run = ledger.run
        again = bool(recovery.failed_effects(run, retry))
        if chronicle.closed and again and retry:
            raise RunConflict(f"run {run.id} failed too long ago to be tried again")
        if chronicle.closed or (run.status in ENDED and not again):
            return
        code = None
        if not accept_changes:
            run.pin.refuse_changes()
        elif run.pin.changes():
            await replay(replace(run, status="running"))
            code = fingerprint(run.entry)
        stuck = run.status == "interrupted" or (run.status == "unknown" and retry)
        if code or again or stuck:
            with suppress(RunClosed):
                deadlines = ledger.deadlines() if code else {}
                order = Resumption(ledger.breaks, retry, code, deadlines)
                await self._server.update(chronicle, wire.RESUME, order)

    async def _outcome(
        self, setup: Setup, entry: Declaration, follower: Follower
    ) -> object:
        try:
            await follower.until_rest(setup)
            if setup.config.human and follower.run.ledger.run.status == "paused":
                launch = follower.run.ledger.run.pin.launch()
                await follower.ask_until_unpaused(setup, launch)
        finally:
            _show_usage(setup, follower.run)
        ledger = follower.run.ledger
        if ledger.run.status == "paused":
            raise Paused(ledger.run.id, sorted(ledger.open_requests, key=_in_program))
        return recovery.outcome_of(ledger.run, entry)

    async def decide(self, setup: Setup, request_id: str, response: Response) -> None:
        await self._inbox.decide(request_id, response)

    async def request(self, setup: Setup, request_id: str) -> HumanRequest:
        return await self._inbox.request(request_id)

    async def requests(
        self, setup: Setup, labels: Mapping[str, str], run_id: str | None
    ) -> Sequence[HumanRequest]:
        return await self._inbox.requests(labels, run_id)

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        async with self._followers.of(run_id) as follower:
            run = follower.run.ledger.run
            with suppress(RunClosed):
                if not follower.run.closed:
                    checked = recovery.supplying(run, setup, position, result)
                    record = checked.records[position]
                    order = Supplied(position, record and record.result)
                    return await self._server.update(follower.run, wire.SUPPLY, order)
            raise RunConflict(f"run {run_id} has ended")

    async def cancel(self, setup: Setup, run_id: str) -> None:
        """Terminates the workflow, since that needs no worker."""
        async with self._followers.of(run_id) as follower, self._server.talking():
            if not follower.run.closed:
                try:
                    handle = await self._server.handle(follower.run)
                    return await handle.terminate(reason=wire.CANCELLED)
                except RPCError:
                    await follower.catch_up()
                    if not follower.run.closed:
                        raise
            if (status := follower.run.ledger.run.status) in ("done", "stopped"):
                raise RunConflict(f"run {run_id} has ended: it is {status}")

    async def aclose(self) -> None:
        self._followers.recent.clear()


def _in_program(request: HumanRequest) -> list[int]:
    return [int(ordinal) for ordinal in request.position.split(".")]


def _show_usage(setup: Setup, chronicle: Chronicle) -> None:
    """Let `run.usage` and `run.messages(...)` answer as they would in this process."""
    with suppress(CodeChanged):
        if setup.options.watch:
            run = chronicle.ledger.run
            state = recovery.watched(setup, run.pin.launch(), run)
            for agent, talk in chronicle.answers.items():
                state.conversations[declaration_named(agent)] = talk.messages
