"""Keeps a long run suspended in memory while it waits for a person.

To replay a run at each of its pauses would take time by their number squared. So its
coroutine is kept instead, outside any task, and the next resume in this process goes on
from that very line. The store sees an ordinary pause, and any other process replays.
"""

import asyncio
import types
from collections.abc import Awaitable, Generator
from contextlib import suppress
from contextvars import Context
from typing import Any

from ... import events
from ...errors import Paused
from ...running.budget import Budget
from ...running.clock import Clock
from ...running.effects import Effects
from ...running.frames import Frame
from ...running.runs import Attempt
from ...running.setup import Launch, Setup
from ...running.tracer import Tracer

# A journal that is shorter replays in less time than a commit takes.
WORTH_PARKING = 24


class _UnlessParked(Clock):
    """For the `seconds` of a call, which a pause does not count in."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._skipped = self._parked_at = 0.0

    def now(self) -> float:
        return self._clock.now()

    def monotonic(self) -> float:
        return self._clock.monotonic() - self._skipped

    def stop(self) -> None:
        self._parked_at = self._clock.monotonic()

    def go(self) -> None:
        self._skipped += self._clock.monotonic() - self._parked_at


class ParkingAttempt(Attempt):
    """Its `drive` raises `Paused` as any does. If it `is_parked`, it can go on."""

    def __init__(
        self, setup: Setup, launch: Launch, effects: Effects[Frame], budget: Budget
    ) -> None:
        super().__init__(setup, launch, effects, budget)
        self.is_parked = False
        self._body: Generator[Any, None, object] | None = None
        self._clock = _UnlessParked(self.effects.clock)
        self._open_calls: dict[str, events.Call] = {}
        self._task: asyncio.Task[object] | None = None
        self._entered = 0.0
        self._sequence = self.effects.earlier_events
        self._trace_anew()

    def saw(self, event: events.Event) -> None:
        if isinstance(event, events.Call):
            self._open_calls[event.position] = event
        elif isinstance(event, events.Return) and not self.is_parked:
            self._open_calls.pop(event.position, None)

    def can_park(self, frame: Frame) -> bool:
        """A branch has a task of its own, which could not outlast this attempt."""
        return not frame.lane.key and asyncio.current_task() is self._task

    @types.coroutine
    def park(self, frame: Frame, paused: Paused) -> Generator[Paused, None, None]:
        """Trace what a pause does, and return in the next attempt."""
        self.is_parked = True
        inner: Frame | None = frame
        while inner:
            call = self._open_calls[inner.position]
            inner.trace(
                events.Return,
                call.position,
                call.source,
                declared_as=call.declared_as,
                outcome="paused",
                seconds=self._clock.monotonic() - self._entered,
                error=type(paused).__name__,
                message=paused.message,
            )
            inner = inner.parent
        assert self.tracer
        self._sequence, self.tracer = self.tracer.sequence, None
        self._clock.stop()
        yield paused

    def unpark(self, setup: Setup) -> None:
        self.config, self.options = setup.config, setup.options
        self.equip()
        self.is_parked = False
        self._clock.go()
        for sink in self._trace_anew().replay_sinks:
            with suppress(Exception):  # as for any sink
                for call in self._open_calls.values():
                    sink(call)

    def _trace_anew(self) -> Tracer:
        sinks, payloads = (
            self.config.sinks + self.options.sinks,
            self.config.trace_payloads,
        )
        tracer = self.tracer = Tracer(self.run_id, sinks, payloads, self.effects)
        tracer.clock, tracer.sequence = self._clock, self._sequence
        return tracer

    def enter(self, frame: Frame) -> Awaitable[object]:
        self._task, self._entered = asyncio.current_task(), self._clock.monotonic()
        self._body = self._body or super().enter(frame).__await__()
        return self._until_parked(self._body)

    @types.coroutine
    def _until_parked(
        self, body: Generator[Any, None, object]
    ) -> Generator[Any, None, object]:
        """As `await`, but for the `Paused` that `park` yields."""
        thrown: BaseException | None = None
        while True:
            try:
                awaited = body.throw(thrown) if thrown else body.send(None)
            except StopIteration as done:
                return done.value
            if isinstance(awaited, Paused):
                raise awaited
            try:
                thrown = None
                yield awaited
            except BaseException as error:
                thrown = error

    def discard(self) -> None:
        if self.is_parked and self._body:
            Context().run(self._body.close)  # unwinding sets context variables
