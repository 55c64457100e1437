"""A worker's side of a run: the handlers, providers and secrets are only here."""

from __future__ import annotations

import asyncio
from functools import lru_cache

from msgspec.structs import replace
from temporalio import activity
from temporalio.common import RawValue
from temporalio.service import RPCError

from ..deciding.exchange import TurnRequest
from ..deciding.menu import menu_of
from ..declared.declarations import AgentDeclaration, Declaration
from ..durable.journal import result_json
from ..durable.pins import Pin, declaration_named, fingerprint
from ..errors import (
    CodeChanged,
    OutcomeUnknown,
    ProviderError,
    SetupError,
    StoreError,
    TbError,
)
from ..running.frames import Frame
from ..running.lanes import Lane
from ..running.live import LiveEffects
from ..running.preflight import plan_for
from ..running.runs import Attempt
from ..running.setup import Launch, Setup
from ..values.json_form import to_json
from . import wire
from .chronicle import Chronicle, Talk
from .wire import Job, Preparation, Prepared, Reply, pack, unpack

_RUNS_REMEMBERED = 500
_BEATS_A_TIMEOUT = 4


class _Run:
    """What a worker knows of one run. Whatever it lacks, it reads from the history."""

    def __init__(self, workflow_id: str, execution_id: str) -> None:
        self.chronicle = Chronicle(workflow_id, execution_id)
        self._reading = asyncio.Lock()
        self._launches: dict[str, Launch] = {}  # by the digest of their code

    async def launch(self, code: str) -> Launch:
        async with self._reading:
            while code not in self._launches:
                if (pin := self._pin()) and wire.digest(pin.code) == code:
                    pin.refuse_changes()
                    self._launches[code] = pin.launch()
                else:
                    await self._read_on()
        return self._launches[code]

    async def talk(self, job: Job) -> Talk:
        assert job.excerpt
        async with self._reading:
            while not (talk := self.chronicle.hear(job.excerpt, job.asked.asked)):
                await self._read_on()
        return talk

    def _pin(self) -> Pin | None:
        known = self.chronicle.last_event and self.chronicle.ledger.prepared
        return self.chronicle.ledger.run.pin if known else None

    async def _read_on(self) -> None:
        if self.chronicle.closed:
            raise SetupError("the run has ended")
        try:
            await self.chronicle.advance(activity.client())
        except RPCError as error:
            raise StoreError(
                f"a worker cannot read the run's history: {error}"
            ) from None


class Activities:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup.untraced().with_options(watch=None)
        self._run = lru_cache(_RUNS_REMEMBERED)(_Run)

    @activity.defn(name=wire.PREPARE)
    async def prepare(self, order: RawValue) -> RawValue:
        asked = unpack(order, Preparation)
        pin = asked.pin
        try:
            replace(pin, code=asked.code).refuse_changes()
            plan = plan_for(self._setup.config, declaration_named(pin.entry))
            if asked.first:
                limits = pin.limits.lowest(plan.limits)
                pin = replace(pin, guided=tuple(plan.with_model), limits=limits)
            launch = self._equipped(pin.launch(plan.with_model)).launch
        except TbError as error:
            return pack(Reply(error=wire.stored(error)))
        except Exception as error:  # Temporal would try again for ever
            activity.logger.exception("the check of the set-up failed")
            fault = f"a worker's check of its set-up raised {type(error).__name__}"
            return pack(Reply(error=wire.stored(SetupError(f"{fault}: see its log"))))
        guided = tuple(sorted(launch.with_model))
        return pack(Reply(Prepared(fingerprint(pin.entry), guided, launch.limits)))

    @activity.defn(name=wire.PERFORM)
    async def perform(self, order: RawValue) -> RawValue:
        beating = asyncio.create_task(_beat())
        try:
            return await self._reply_to(unpack(order, Job))
        except TbError as error:
            return pack(Reply(error=wire.stored(error)))
        finally:
            beating.cancel()

    async def _reply_to(self, job: Job) -> RawValue:
        info = activity.info()
        run = self._run(info.workflow_id, info.workflow_run_id)
        try:
            state = self._equipped(await run.launch(job.code))
            target = declaration_named(job.asked.name)
            if info.attempt > 1 and not self._setup.config.handlers[target].idempotent:
                raise CodeChanged("its handler is no longer idempotent")
        except TbError as error:
            if info.attempt == 1:
                raise
            why = f"{job.asked.name} may have acted, and cannot run again here: {error}"
            raise _at(job, OutcomeUnknown(why)) from None
        frame = Frame(state, Lane(state.budget), None, job.position, target, {})
        result: object = None
        if job.asked.kind == "show":
            await state.effects.show(frame, job.position, job.asked.asked)
        elif job.asked.kind == "tool":
            result = await _call(frame, job)
        else:
            result = await _turn(frame, job, await run.talk(job))
        reply = pack(Reply(result))
        kind: type[TbError]
        if job.asked.kind == "turn":
            kind, what = ProviderError, f"the reply to {target!r}"
        else:
            kind, what = OutcomeUnknown, f"{target!r} has acted, but its result"
        if problem := run.chronicle.limits.too_large(what, reply):
            raise _at(job, kind(problem))
        return reply

    def _equipped(self, launch: Launch) -> Attempt:
        setup = self._setup
        return Attempt(setup, launch, LiveEffects(setup.config.clock)).equip()


def _at(job: Job, error: TbError) -> TbError:
    error.positions = (job.position,)
    return error


def _agent(declaration: Declaration) -> AgentDeclaration:
    assert isinstance(declaration, AgentDeclaration)
    return declaration


async def _call(frame: Frame, job: Job) -> object:
    frame.arguments = frame.declaration.parameters.decode(job.asked.asked, 0, False)
    frame.agent = _agent(declaration_named(job.agent)) if job.agent else None
    return result_json(frame, await frame.run.effects.tool(frame))


async def _turn(frame: Frame, job: Job, talk: Talk) -> object:
    assert job.excerpt
    agent = _agent(frame.declaration)
    request = TurnRequest(
        agent.name,
        agent.responsibility,
        talk.inputs,
        talk.messages,
        menu_of(agent).closing if job.closing else menu_of(agent).everything,
        job.attempt,
        talk.memo,
    )
    request.length = job.excerpt.start + len(job.excerpt.messages)
    said = await frame.run.effects.turn(frame, job.position, request)
    said.opaque = to_json(said.opaque)
    return said


async def _beat() -> None:
    timeout = activity.info().heartbeat_timeout
    while timeout:
        await asyncio.sleep(timeout.total_seconds() / _BEATS_A_TIMEOUT)
        activity.heartbeat()
