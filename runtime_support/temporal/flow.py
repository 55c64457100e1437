"""The workflow of one run: attempts at the generated code, and waits between them.

It runs outside Temporal's sandbox, since a `.tb` program is deterministic as it is.
Nothing that decides a command may come from the worker's own settings.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import NamedTuple, NoReturn

from msgspec.structs import replace
from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from ..declared.reach import reach_of
from ..durable import recovery
from ..durable.pins import fingerprint
from ..durable.records import Commit, Status
from ..errors import (
    CodeChanged,
    DecisionRefused,
    Paused,
    RunConflict,
    TbError,
)
from ..events import Event
from ..requests import Answer, Approve, Reject, Response, Settlement
from ..running.judging import judge
from ..running.runs import Attempt
from ..running.setup import RunOptions, Setup
from ..values.json_form import to_json
from . import wire
from .effects import WorkflowEffects
from .ledger import Ledger
from .outbox import Outbox
from .tracing import Relay
from .wire import (
    Decision,
    Entry,
    LimitReached,
    Preparation,
    Prepared,
    Reply,
    Resumption,
    Supplied,
    pack,
    size,
    unpack,
)

HOST = "tb.host"
_EVENTS_A_PAGE = 1000


class Host(NamedTuple):
    """What a worker lends to its workflows."""

    setup: Setup
    idempotent: frozenset[str]
    lost_after: float
    relay: Relay


@workflow.defn(name=wire.WORKFLOW, sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, start: RawValue) -> None:
        self._host: Host = workflow.extern_functions()[HOST]()
        self._start = wire.start_of(start)
        self._ledger = Ledger(self._start.pin, workflow.time())
        self._run = self._ledger.run
        self._outbox = Outbox(self._ledger, self._start.limits, self._host.lost_after)
        self._effects: WorkflowEffects | None = None
        self._order: Resumption | None = None
        self._accepted: dict[str, str] | None = None  # code for the next attempt
        self._gates = 0

    @workflow.run
    async def run(self, start: RawValue) -> RawValue:
        while True:
            self._effects = None
            try:
                return await self._attempt()
            except Paused:
                self._report("running")
            except TbError as error:
                await self._break_off(error)

    async def _attempt(self) -> RawValue:
        await self._prepare()
        launch, host = self._run.pin.launch(), self._host
        effects = self._effects = WorkflowEffects(
            self._outbox, launch.limits, host.idempotent, self._gate
        )
        # Secrets are on the activity's worker, and it checks their scopes.
        reach = reach_of(launch.entry)
        secrets = frozenset(name for tool in reach.tools for name in tool.secrets)
        config = replace(
            host.setup.config,
            agent_secrets=dict.fromkeys(reach.agents, secrets),
            sinks=(host.relay,),
            trace_payloads=True,
        )
        setup = Setup(config, RunOptions(stream=True))
        state = Attempt(setup, launch, effects, effects.budget)
        driving = asyncio.create_task(state.drive())
        await self._report_pauses(driving, effects)
        await self._write_answers(state, effects)
        result = pack(to_json(driving.result()))
        if problem := self._start.limits.too_large("the run's result", result):
            raise LimitReached(problem)
        await self._outbox.pace(result)
        self._report("done")
        return result

    async def _prepare(self) -> None:
        """The check of the set-up and the code, whose outcome the history records."""
        pin, accepted = self._run.pin, self._accepted
        asked = Preparation(pin, not self._ledger.prepared, accepted or pin.code)
        replied = await workflow.execute_local_activity(
            wire.PREPARE,
            pack(asked),
            result_type=RawValue,
            start_to_close_timeout=timedelta(minutes=1),
        )
        reply = unpack(replied, Reply)
        if reply.error:
            raise reply.error.revive()
        prepared = unpack(pack(reply.result), Prepared)
        self._outbox.write(Entry(status="running", prepared=prepared))
        if self._accepted is accepted:
            self._accepted = None
        self._gate()

    def _gate(self) -> None:
        """Hold the run if this worker has other code.

        A patch marker records that it was held, so that any code replays it alike.
        """
        self._gates += 1
        pin = self._run.pin
        expected = self._accepted or pin.code
        differs = fingerprint(pin.entry) != expected
        if (differs or workflow.unsafe.is_replaying()) and workflow.patched(
            f"held-{self._gates}"
        ):
            replace(pin, code=expected).refuse_changes()
            raise CodeChanged(f"run {pin.id} was held by a worker with other code")
        if self._accepted:
            raise Paused(pin.id)

    async def _report_pauses(
        self, driving: asyncio.Task[object], effects: WorkflowEffects
    ) -> None:
        budget = effects.budget

        def is_news() -> bool:
            paused = self._run.status == "paused"
            return budget.resting != paused or (paused and bool(budget.changed))

        while True:
            await workflow.wait_condition(lambda: driving.done() or is_news())
            if driving.done():
                return
            self._report("paused" if budget.resting else "running")

    async def _write_answers(self, state: Attempt, effects: WorkflowEffects) -> None:
        for agent, conversation in state.conversations.items():
            entry = Entry(answered=(agent.qualified, effects.unsent(conversation)))
            if size(packed := pack(entry)) <= self._start.limits.largest:
                await self._outbox.pace(packed)
                self._outbox.write(entry)

    def _report(self, status: Status, error: TbError | None = None) -> None:
        budget = self._effects.budget if self._effects else None
        self._outbox.report(status, budget, error)

    async def _break_off(self, error: TbError) -> None:
        """Return when the run is to be tried again, or else end the workflow."""
        run = self._run
        status = recovery.status_after(error)
        if isinstance(error, LimitReached):
            status = "failed"
        if status == "interrupted" and run.unknown_calls:
            status = "unknown"
            error = recovery.outcome_unknown(run, list(run.unknown_calls))
        self._order = None
        self._report(status, error)
        ended = status in ("stopped", "failed")
        if ended and not recovery.failed_effects(run, retry=True):
            self._fail()
        # What is under way waits for its operator for ever. The rest need not.
        for_ever = self._ledger.prepared and not ended
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._order is not None,
                timeout=None if for_ever else self._start.retry_for,
            )
        if self._order is None:
            self._report("failed", error)
            self._fail()
        again = recovery.failed_effects(run, self._order.retry)
        again += run.unknown_calls
        self._outbox.write(
            Entry(status="running", commit=recovery.retrying(run, again))
        )

    def _fail(self) -> NoReturn:
        assert self._run.error
        # The cause is in the last entry: unlike this message, a codec can cover that.
        raise ApplicationError(f"the run {self._run.status}", type=self._run.error.kind)

    @workflow.update(name=wire.RESUME)
    def resume(self, order: RawValue) -> None:
        resumption, run = unpack(order, Resumption), self._run
        if resumption.code:
            self._accepted = resumption.code
            self._ledger.restore(resumption.deadlines)
            if self._effects:
                self._effects.wake()
        is_current = run.error and resumption.after == self._ledger.breaks
        if is_current and (resumption.retry or not run.unknown_calls):
            self._order = resumption

    @workflow.update(name=wire.DECIDE)
    def decide(self, order: RawValue) -> None:
        decision = unpack(order, Decision)
        self._outbox.write(Entry(decided=decision))
        if self._effects:
            self._effects.wake(decision.position)

    @decide.validator
    def _check_decision(self, order: RawValue) -> None:
        decision = unpack(order, Decision)
        with _refusing():
            request = self._ledger.request(decision.position).still_open()
            if decision.settlement:
                judge(request, _response(decision.settlement), workflow.time())
            elif not decision.error:
                raise DecisionRefused("a decision must say what was decided")

    @workflow.update(name=wire.SUPPLY)
    def supply(self, order: RawValue) -> None:
        supplied, run = unpack(order, Supplied), self._run
        record = replace(
            run.records[supplied.position], ended=True, result=supplied.result
        )
        self._outbox.write(Entry(commit=Commit(records={supplied.position: record})))
        if run.unknown_calls:
            self._report("unknown", recovery.outcome_unknown(run, [*run.unknown_calls]))
        else:
            self._order = Resumption(self._ledger.breaks, retry=False)

    @supply.validator
    def _check_supply(self, order: RawValue) -> None:
        supplied, run = unpack(order, Supplied), self._run
        with _refusing():
            if run.status != "unknown" or self._order:
                raise RunConflict(
                    f"run {run.id} waits for no result: it is {run.status}"
                )
            recovery.supplying(
                run, self._host.setup, supplied.position, supplied.result
            )

    @workflow.query(name=wire.EVENTS)
    def events(self, after: int) -> RawValue:
        """The next events, as many as fit in a reply."""
        page: list[Event] = []
        room = self._start.limits.largest
        for event in self._outbox.events[after : after + _EVENTS_A_PAGE]:
            if size(pack(event)) > self._start.limits.largest // 2:
                event = replace(event, **dict.fromkeys(event.payloads))
            room -= size(pack(event))
            if page and room < 0:
                break
            page.append(event)
        return pack(page)


@contextmanager
def _refusing() -> Iterator[None]:
    """Reject an update with our error. A rejection leaves nothing in the history."""
    try:
        yield
    except TbError as error:
        raise ApplicationError("refused", pack(wire.stored(error))) from None


def _response(settlement: Settlement) -> Response:
    if settlement.decision == "answered":
        return Answer(settlement.text or "", settlement.by)
    kind = Approve if settlement.decision == "approved" else Reject
    return kind(by=settlement.by or "", roles=settlement.roles)
