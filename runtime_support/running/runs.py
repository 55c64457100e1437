"""One run: what pins it, and one attempt to drive it to its end."""

import asyncio
import sys
from collections.abc import Awaitable
from typing import Self

from ..declared.declarations import Arguments, Declaration
from ..declared.limits import NO_LIMITS
from ..declared.reach import reach_of
from ..errors import BudgetOutcomeUnknown, RunBudgetSpent, TbError
from ..values import work
from .calls import start
from .frames import Frame, RunState
from .lanes import Lane
from .preflight import plan_for
from .setup import Launch, Setup

ENTRY_POSITION = "0"


def launch_of(
    setup: Setup, run_id: str, entry: Declaration, arguments: Arguments
) -> Launch:
    options = setup.options
    plan = plan_for(setup.config, entry, None, options.provider)
    own = options.limits
    return Launch(
        run_id,
        entry,
        arguments,
        options.inputs,
        options.initiator,
        options.labels,
        options.history,
        plan.limits if own is NO_LIMITS else plan.limits.lowest(own),
        plan.with_model,
        options.session,
        options.context is not None,
        options.inputs_shown,
    )


class Attempt(RunState):
    """A back end makes one, calls `equip`, and awaits `drive`."""

    def equip(self) -> Self:
        """Check the host's set-up, and take its providers and secrets.

        Only an attempt that performs effects itself needs them: a replay does not.
        """
        config, launch = self.config, self.launch
        plan = plan_for(config, launch.entry, launch.with_model, self.options.provider)
        self.secrets, self.providers = plan.check(config, launch), plan.providers
        return self

    async def drive(self) -> object:
        launch, budget, self.handled = self.launch, self.budget, sys.exception()
        if watcher := self.options.watcher:
            self.show_to(watcher)
        reach, in_session = reach_of(launch.entry), launch.session is not None
        if in_session or reach.reads_calls:
            self.logged = reach.calls_kept if in_session else reach.calls_read
            self.ledger = self.ledger or self.effects.ledger(launch.id, reach)
        is_timed = watcher or budget.by_lane or launch.limits.max_run_ms
        meter = work.begin()
        frame = Frame(
            self, Lane(budget), None, ENTRY_POSITION, launch.entry, launch.arguments
        )
        try:
            if launch.limits.max_run_ms:
                return await self._against_the_clock(frame)
            if is_timed:
                budget.start_clock()
            return await self.enter(frame)
        finally:
            work.end(meter)
            if is_timed:
                budget.alarm = None
                budget.halt_clock()

    def enter(self, frame: Frame) -> Awaitable[object]:
        """A back end may go on with an earlier frame instead."""
        return start(frame)

    async def _against_the_clock(self, frame: Frame) -> object:
        from .undoing import undo_after

        budget = self.budget
        try:
            async with asyncio.timeout(None) as budget.alarm:
                budget.start_clock()
                return await self.enter(frame)
        except (TimeoutError, TbError) as raised:
            if not (budget.alarm and budget.alarm.expired()):
                raise
            if isinstance(raised, TimeoutError):
                budget.use_up_time()
                error: TbError = frame.exceeded(self._out_of_time(), "max_run_ms")
            else:  # A handler kept the alarm's cancellation to itself.
                error = raised
        budget.alarm = None
        if not self.effects.to_repeat:  # Such a call is still unknown.
            await undo_after(error, self, ENTRY_POSITION)
        raise error

    def _out_of_time(self) -> RunBudgetSpent:
        spent = self.budget.spent("max_run_ms", self.launch.entry.source)
        if not self.unsettled:
            return spent
        tools = ", ".join(sorted({tool.name for tool in self.unsettled.values()}))
        message = f"{spent.message}; a call of {tools} was cut short and may have acted"
        error = BudgetOutcomeUnknown(message, source=spent.source)
        error.positions = tuple(self.unsettled)
        return error
