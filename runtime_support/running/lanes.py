"""Lanes: the run itself, and each branch of a `parallel`.

Within a lane everything happens in program order, so its counts are the same on every
replay. Only the order between lanes depends on timing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from ..errors import TbError
from .budget import NO_UNITS, REPLY, Budget

T = TypeVar("T")


class Halted(Exception):
    """Ends a branch whose sibling has failed. It never leaves the outermost group."""


def was_cancelled() -> bool:
    """Whether this task was cancelled, rather than something that it awaited."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def cancellation_behind(
    error: BaseException, earlier: BaseException | None
) -> asyncio.CancelledError | None:
    """This task's cancellation, if the host's code raised it or failed in cleaning up
    after it. `earlier` is what was being handled when that code was called."""
    link: BaseException | None = error
    while link is not None and link is not earlier and was_cancelled():
        if isinstance(link, asyncio.CancelledError):
            return link
        link = link.__context__
    return None


class Lane:
    """It takes a unit without asking anyone while `spent` is below `free`."""

    resting = False
    spared = False  # from a halt, until it has repeated a call that may have acted
    failed_before = False  # in an earlier attempt
    inner: Group | None = None
    approvers: frozenset[str] = frozenset()
    _interrupt: Callable[[], object] | None = None

    def __init__(
        self,
        budget: Budget,
        key: str = "",
        group: Group | None = None,
        unlimited: bool = False,
        spared: bool = False,
    ) -> None:
        self.budget = budget
        self.key = key
        self.group = group
        self.unlimited = unlimited
        self.halted = False
        self.free: Sequence[int]
        if budget.by_lane:
            self.spent, self.free = [*NO_UNITS], budget.credits.get(key, NO_UNITS)
        else:  # nothing will replay it, so the run's counts serve as its own
            self.spent, self.free = budget.counts, budget.safe
        if group:
            self.approvers, self.spared = group.lane.approvers, spared
            if group.halted:
                self.halt()

    def reserve(self, unit: int) -> str | None:
        """Take a unit that is not free, or else name the limit that forbids it."""
        budget = self.budget
        if self.halted:
            # Refused then, it must be again: its undos and their outcomes followed.
            if self.failed_before and (limit := budget.exhausted(unit)):
                return limit
            raise Halted
        if budget.replaying:
            budget.end_replay()
        count = budget.counts[unit]
        in_doubt = count >= budget.safe[unit] and not self.unlimited
        if in_doubt and (limit := budget.exhausted(unit)):
            return limit
        budget.counts[unit] = count + 1
        if budget.by_lane:
            spent = budget.changed[self.key] = self.spent
            spent[unit] += 1
        return None

    def count_as_paid(self, unit: int) -> None:
        """Credit this lane with one more unit, which the run's counts hold."""
        self.spent[unit] += 1
        self.budget.changed[self.key] = self.spent

    def would_refuse(self, unit: int) -> str | None:
        budget = self.budget
        if (
            budget.counts[unit] < budget.safe[unit]
            or self.spent[unit] < self.free[unit]
        ):
            return None
        return budget.exhausted(unit)

    def replays_reply(self) -> bool:
        """Count a reply of a stored run, and say if it was charged before."""
        replayed = self.spent[REPLY] < self.free[REPLY]
        if replayed:
            self.spent[REPLY] += 1
        else:
            self.count_as_paid(REPLY)
        return replayed

    def halt(self) -> None:
        """Begin no new effect here or below, and stop waiting."""
        if not (self.halted or self.spared):
            self.halted = True
            if not self.budget.by_lane:
                self.free = NO_UNITS
            if self.inner:
                self.inner.halt()
            if self._interrupt:
                self._interrupt()

    def spare_no_more(self) -> None:
        self.spared = False
        if self.group and self.group.halted:
            self.halt()

    async def interruptible(self, waiting: Awaitable[T]) -> T:
        """Wait for something that is safe to abandon when the lane is halted."""
        task = asyncio.ensure_future(waiting)
        self._interrupt = task.cancel
        if self.halted:
            task.cancel()
        try:
            return await task
        except asyncio.CancelledError:
            if self.halted and not was_cancelled():
                raise Halted from None
            raise
        finally:
            self._interrupt = None

    async def away(self, waiting: Awaitable[T]) -> T:
        """Wait for a person, holding no slot and using no run time."""
        self.rest()
        try:
            result = await self.interruptible(waiting)
        except TbError:
            await self.wake()
            raise
        await self.wake()
        return result

    def rest(self) -> None:
        if not self.resting:
            self.resting = True
            if self.group:
                self.group.free_slot()
            else:
                self.budget.halt_clock()

    async def wake(self) -> None:
        if self.resting:
            if self.group:
                await self.group.take_slot()
            else:
                self.budget.start_clock()
            self.resting = False


class Group:
    """The lanes of one `parallel`. When they all rest, so does the lane above."""

    def __init__(self, lane: Lane, max_concurrency: int) -> None:
        self.lane = lane
        self.halted = lane.halted
        self.branches: dict[int, Lane] = {}
        self._slots = asyncio.Semaphore(max_concurrency)
        self._waking = asyncio.Lock()
        # Those that hold or want a slot, and whoever is still starting branches.
        self._busy = 1

    def halt(self) -> None:
        if not self.halted:
            self.halted = True
            for branch in self.branches.values():
                branch.halt()

    async def take_slot(self) -> None:
        self._busy += 1
        if self.lane.resting:
            async with self._waking:
                await self.lane.wake()
        await self._slots.acquire()

    def free_slot(self) -> None:
        self._slots.release()
        self.idle()

    def idle(self) -> None:
        self._busy -= 1
        if not self._busy and self.branches:
            self.lane.rest()
