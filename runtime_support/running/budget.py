"""The one set of counters that serves a whole run.

Reserving never awaits, so the counts are exact however many branches share them.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from sys import maxsize
from types import MappingProxyType

from ..deciding.exchange import Used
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
# What a call takes in all. A tool's own unit comes after its gates.
CALL_UNITS: Mapping[Kind, tuple[int, ...]] = {
    "function": (),
    "tool": (STEP, TOOL_CALL),
    "skill": (STEP,),
    "strategy": (STEP,),
    "agent": (STEP, AGENT_INVOCATION),
}
_NO_CREDITS: Mapping[str, Sequence[int]] = MappingProxyType({})
NO_UNITS = (0, 0, 0, 0, 0)


class Budget:
    alarm: asyncio.Timeout | None = None
    # While a back end catches up with its journal, no run time passes.
    replaying = False
    credits = _NO_CREDITS
    # The lanes that have spent something since a back end last cleared this.
    changed: dict[str, list[int]]
    _silenced = 0
    _earlier_ms = 0.0
    _running_since: float | None = None

    def __init__(
        self,
        limits: Limits,
        clock: Clock,
        used: Usage | None = None,
        credits: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """A stored run passes what it had `used`, and `credits`: the units of each
        lane that are part of that, and so are free when the lane replays them."""
        self.limits = limits
        self.clock = clock
        self.by_lane = False
        self.counts = [0, 0, 0, 0]
        self.input_tokens = self.output_tokens = 0
        self.cost: float | None = 0.0
        # Below these counts nothing forbids a unit, so `exhausted` need not be asked.
        self.safe = [*(NO_UNITS if limits.max_run_ms else limits.ceilings)]
        self._most_tokens = limits.max_tokens or maxsize
        self.counts_tokens = bool(limits.max_tokens or limits.max_cost)
        if used:
            self.counts = [
                used.steps,
                used.tool_calls,
                used.agent_invocations,
                used.provider_calls,
            ]
            self._earlier_ms = used.run_ms
            self.charge(Used(used.input_tokens, used.output_tokens), used.cost)
        if credits is not None:
            self.by_lane, self.credits, self.changed = True, credits, {}

    def usage(self) -> Usage:
        steps, tools, agents, turns = self.counts
        tokens, more = self.input_tokens, self.output_tokens
        return Usage(
            steps, tools, agents, turns, tokens, more, self.cost, self.run_ms()
        )

    def charge(self, used: Used, cost: float | None) -> None:
        """Add what one reply used."""
        self.input_tokens += used.input + used.cache_read + used.cache_write
        self.output_tokens += used.output
        if self.input_tokens + self.output_tokens >= self._most_tokens:
            self.safe[PROVIDER_CALL] = 0
        if cost is None or self.cost is None:
            self.cost = None
        else:
            self.cost += cost
            if self.cost >= (self.limits.max_cost or inf):
                self.safe[PROVIDER_CALL] = 0

    def exhausted(self, unit: int) -> str | None:
        """The name of the limit that forbids one more `unit`, if one does."""
        if self.counts[unit] < self.safe[unit]:
            return None
        if self.counts[unit] >= self.limits.ceilings[unit]:
            return _LIMIT_NAMES[unit]
        if unit == PROVIDER_CALL:
            if self.input_tokens + self.output_tokens >= self._most_tokens:
                return "max_tokens"
            if (self.cost or 0) >= (self.limits.max_cost or inf):
                return "max_cost"
        # The alarm cannot ring in a loop that never awaits.
        return "max_run_ms" if self.seconds_left() <= 0 else None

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

    def use_up_time(self) -> None:
        """An alarm may ring a little early, and a resume must find no time left."""
        self._earlier_ms += max(self.seconds_left(), 0) * 1000 + 1e-6

    def start_clock(self) -> None:
        self._running_since = self.clock.monotonic()
        if self.alarm:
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
        if self.alarm:
            self._set_alarm()
