"""One run: what pins it, and one attempt to drive it to its end."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence

import msgspec

from ..declared.declarations import Arguments, Declaration
from ..effects import Effects
from ..limits import NO_LIMITS, Limits
from ..provider import Json, Message, Provider
from ..settings import Settings
from .budget import Budget
from .frames import Frame
from .lanes import Lane
from .preflight import plan_for
from .secrecy import NO_SECRETS, Secrets
from .tracer import Tracer

ENTRY_POSITION = "0"


class Launch(msgspec.Struct, frozen=True):
    """All that decides what a run does, apart from its effects. A store pins it."""

    id: str
    entry: Declaration
    arguments: Arguments
    inputs: Mapping[str, Json]
    initiator: str | None
    labels: Mapping[str, str]
    history: Mapping[str, Sequence[Message]]
    limits: Limits
    guided: frozenset[str]  # the agents that have a provider, by qualified name

    @classmethod
    def of(
        cls, settings: Settings, run_id: str, entry: Declaration, arguments: Arguments
    ) -> Launch:
        plan = plan_for(settings, entry)
        own = settings.run_limits
        return cls(
            run_id,
            entry,
            arguments,
            settings.inputs,
            settings.initiator,
            settings.labels,
            settings.history,
            plan.limits if own is NO_LIMITS else plan.limits.lowest(own),
            plan.guided,
        )


class RunState:
    """One attempt. A back end makes it, calls `equip`, and awaits `drive`."""

    def __init__(
        self,
        settings: Settings,
        launch: Launch,
        effects: Effects,
        budget: Budget | None = None,
    ) -> None:
        self.settings = settings
        self.launch = launch
        self.effects = effects
        self.budget = budget or Budget(launch.limits, effects.clock)
        self.providers: Mapping[Declaration, Provider] = {}
        self.secrets: Secrets = NO_SECRETS
        # Each agent's messages, from the last time that it answered.
        self.conversations: dict[Declaration, list[Message]] = {}
        # The tools whose handlers were cancelled mid-call.
        self.cut_short: list[Declaration] = []
        traced = settings.sinks or effects.keeps_events
        self.tracer = Tracer(self) if traced else None

    def equip(self) -> RunState:
        """Check the host's set-up, and take its providers and secrets.

        Only an attempt that performs effects itself needs them: a replay does not.
        """
        plan = plan_for(self.settings, self.launch.entry, self.launch.guided)
        self.secrets = plan.check(self.settings, self.launch)
        self.providers = plan.providers
        return self

    async def drive(self) -> object:
        launch, budget = self.launch, self.budget
        if watch := self.settings.watch:
            watch(self)
        frame = Frame(
            self, Lane(budget), None, ENTRY_POSITION, launch.entry, launch.arguments
        )
        try:
            if launch.limits.max_run_ms:
                return await self._against_the_clock(frame)
            budget.start_clock()
            return await frame.start()
        finally:
            budget.alarm = None
            budget.halt_clock()

    async def _against_the_clock(self, frame: Frame) -> object:
        budget = self.budget
        try:
            async with asyncio.timeout(None) as budget.alarm:
                budget.start_clock()
                return await frame.start()
        except TimeoutError:
            if not (budget.alarm and budget.alarm.expired()):
                raise
        tools = ", ".join(sorted({tool.name for tool in self.cut_short}))
        detail = (
            f"; a call of {tools} was cut short and may have acted" if tools else ""
        )
        error = budget.spent("max_run_ms", detail, frame.declaration.source)
        raise frame.exceeded(error, "max_run_ms")
