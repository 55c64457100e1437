"""The one set of counters that serves a whole run.

Reserving never awaits, so the counts are exact however many branches share them.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf

from ..declared.declarations import Kind
from ..declared.limits import DEFAULT_PROVIDER_CALLS, Limits, Usage
from ..errors import RunBudgetSpent
from .clock import Clock

# The units that a lane counts. A reply has no limit of its own: counting it is what
# keeps its tokens from being charged again on replay.
STEP, TOOL_CALL, AGENT_INVOCATION, PROVIDER_CALL, REPLY = range(5)
_LIMIT_NAMES = (
    "max_steps",
    "max_tool_calls",
    "max_agent_invocations",
    "max_provider_calls",
)
# What a call reserves before it starts. A tool's own unit comes after its gates.
CALL_UNITS: Mapping[Kind, tuple[int, ...]] = {
    "function": (),
    "tool": (STEP,),
    "skill": (STEP,),
    "strategy": (STEP,),
    "agent": (STEP, AGENT_INVOCATION),
}
_NOTHING_USED = Usage()


class Budget:
    def __init__(
        self,
        limits: Limits,
        clock: Clock,
        used: Usage = _NOTHING_USED,
        credits: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """A resumed run passes what it had `used`, and `credits`: the units of each
        lane that are part of that, and so are free when the lane replays them."""
        self.limits = limits
        self.clock = clock
        self.credits = credits or {}
        # The lanes that have spent something since a back end last cleared this.
        self.changed: dict[str, list[int]] = {}
        self.counts = [
            used.steps,
            used.tool_calls,
            used.agent_invocations,
            used.provider_calls,
        ]
        self.ceilings = (
            limits.max_steps or inf,
            limits.max_tool_calls or inf,
            limits.max_agent_invocations or inf,
            limits.max_provider_calls or DEFAULT_PROVIDER_CALLS,
        )
        self.input_tokens = used.input_tokens
        self.output_tokens = used.output_tokens
        self.cost = used.cost
        self.counts_tokens = bool(limits.max_tokens or limits.max_cost)
        # Whether more than a count could forbid the next unit.
        self.in_doubt = bool(limits.max_run_ms or used is not _NOTHING_USED)
        self.alarm: asyncio.Timeout | None = None
        # While a back end catches up with its journal, no run time passes.
        self.replaying = False
        self._silenced = 0
        self._earlier_ms = used.run_ms
        self._running_since: float | None = None

    def usage(self) -> Usage:
        steps, tools, agents, turns = self.counts
        tokens = self.input_tokens, self.output_tokens
        return Usage(steps, tools, agents, turns, *tokens, self.cost, self.run_ms())

    def exhausted(self, unit: int) -> str | None:
        """The name of the limit that forbids one more `unit`, if one does."""
        if self.counts[unit] >= self.ceilings[unit]:
            return _LIMIT_NAMES[unit]
        if unit == PROVIDER_CALL and (limit := self.out_of_tokens()):
            return limit
        # The alarm cannot ring in a loop that never awaits.
        return "max_run_ms" if self.seconds_left() <= 0 else None

    def out_of_tokens(self) -> str | None:
        limits = self.limits
        if self.input_tokens + self.output_tokens >= (limits.max_tokens or inf):
            return "max_tokens"
        return "max_cost" if (self.cost or 0) >= (limits.max_cost or inf) else None

    def spent(self, limit: str, source: str | None = None) -> RunBudgetSpent:
        value = getattr(self.limits, limit) or DEFAULT_PROVIDER_CALLS
        return RunBudgetSpent(
            f"the run has spent its {limit} of {value}", source=source
        )

    def run_ms(self) -> float:
        if self._running_since is None or self.replaying:
            return self._earlier_ms
        return self._earlier_ms + (self.clock.monotonic() - self._running_since) * 1000

    def seconds_left(self) -> float:
        limit = self.limits.max_run_ms
        return (limit - self.run_ms()) / 1000 if limit else inf

    def start_clock(self) -> None:
        self._running_since = self.clock.monotonic()
        self._set_alarm()

    def _set_alarm(self) -> None:
        if self.alarm and not self.alarm.expired():
            silent = self._running_since is None or self.replaying or self._silenced
            now = asyncio.get_running_loop().time()
            self.alarm.reschedule(None if silent else now + self.seconds_left())

    @contextmanager
    def unalarmed(self) -> Iterator[None]:
        """`max_run_ms` cuts nothing short meanwhile."""
        self._silenced += 1
        self._set_alarm()
        try:
            yield
        finally:
            self._silenced -= 1
            self._set_alarm()

    def end_replay(self) -> None:
        if self.replaying:
            self.replaying = False
            if self._running_since is not None:
                self.start_clock()

    def halt_clock(self) -> None:
        self._earlier_ms, self._running_since = self.run_ms(), None
        self._set_alarm()
