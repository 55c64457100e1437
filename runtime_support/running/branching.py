"""`parallel`: bounded fan-out with one predictable outcome."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ..declared.declarations import Arguments, Declaration, declaration_of
from ..errors import (
    BusinessError,
    OutcomeUnknown,
    Paused,
    RunFailed,
    Stopped,
    UndoFailed,
)
from ..values import work
from .calls import start
from .failures import ends_for_good, foremost
from .frames import Caller, Frame, running
from .lanes import Group, Halted, Lane
from .undoing import undo_after

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
First = TypeVar("First")

# A group's outcome is the one that ranks first here; among equals, the lowest index.
_UNKNOWN, _NOT_UNDONE, _STOP, _FAULT, _FAILURE, _HALTED, _PAUSE = range(7)
_RANKS = (
    (OutcomeUnknown, _UNKNOWN),
    (UndoFailed, _NOT_UNDONE),
    (Stopped, _STOP),
    (RunFailed, _FAILURE),
    (Halted, _HALTED),
    (Paused, _PAUSE),
)


class Branch(Generic[R_co]):
    """A call whose arguments are evaluated but which has not started."""

    __slots__ = ("arguments", "target")

    def __init__(self, target: Declaration, arguments: Arguments) -> None:
        self.target = target
        self.arguments = arguments


@overload
def branch(
    target: Callable[Concatenate[First, P], Awaitable[R]],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> Branch[R]: ...
@overload
def branch(
    target: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs
) -> Branch[R]: ...
def branch(target: object, /, *args: object, **kwargs: object) -> Branch[object]:
    return Branch(declaration_of(target), kwargs)


def _rank(error: BaseException) -> int:
    return next((rank for kind, rank in _RANKS if isinstance(error, kind)), _FAULT)


async def parallel(
    rt: Caller, branches: Sequence[Branch[R]], *, max_concurrency: int, max_items: int
) -> tuple[R, ...]:
    frame = running(rt)
    if len(branches) > max_items:
        raise BusinessError(
            f"`parallel` got {len(branches)} items, and takes at most {max_items}"
        )
    if branches:
        frame.guard_and_trace(branches[0].target)
    return await _FanOut(frame, branches, max_concurrency).run()


class _FanOut(Generic[R]):
    def __init__(
        self, frame: Frame, branches: Sequence[Branch[R]], max_concurrency: int
    ) -> None:
        self.frame = frame
        self.branches = branches
        self.effects = frame.run.effects
        self.position = frame.next_position()
        self.group = Group(frame.lane, max_concurrency)
        self.results: dict[int, Any] = {}
        self.approvers: set[str] = set()
        # Timing decided these, so a replay takes them from the back end.
        self.recorded = self.effects.failures(self.position)
        self.errors: dict[int, Exception] = dict(self.recorded)

    async def run(self) -> tuple[R, ...]:
        lane, group = self.frame.lane, self.group
        lane.inner = group
        if self.recorded:
            group.halt()
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._start_branches(tasks)
        finally:
            lane.inner = None
        await lane.wake()
        lane.approvers |= self.approvers
        if len(self.results) == len(self.branches) and not self.errors:
            return tuple(self.results[index] for index in range(len(self.branches)))
        error = self._outcome()
        if _rank(error) in (_NOT_UNDONE, _STOP, _FAILURE, _HALTED):
            await self.effects.withdraw(self.position)
        run = self.frame.run
        if run.ledger and ends_for_good(error):
            run.ledger.drop_waiting_within(self.position)
        await undo_after(error, run, self.position)
        raise error

    async def _start_branches(self, tasks: asyncio.TaskGroup) -> None:
        group, budget = self.group, self.frame.run.budget
        spared = set(self.effects.to_repeat.values())
        for index in range(len(self.branches)):
            key = f"{self.position}.{index}"
            # One that had started before a resume replays as far as it got.
            replays = key in budget.credits
            if group.halted and not replays:
                continue
            await group.take_slot()
            if group.halted and not replays:
                group.free_slot()
                continue
            group.branches[index] = lane = Lane(
                budget, key, group, spared=key in spared
            )
            lane.failed_before = index in self.recorded
            tasks.create_task(self._run_branch(index, lane))
        group.idle()

    async def _run_branch(self, index: int, lane: Lane) -> None:
        parent, call = self.frame, self.branches[index]
        error = None
        work.begin()
        try:
            arguments = call.target.within_bounds(call.arguments)
            frame = parent.child_in(lane, call.target, arguments)
            self.results[index] = await start(frame)
        except Exception as raised:
            self._failed(index, error := raised)
        try:
            await self.effects.branch_ended(self.position, index, error)
        except Exception as raised:
            self._failed(index, raised)
        self.approvers |= lane.approvers
        del self.group.branches[index]
        if not lane.resting:
            self.group.free_slot()

    def _failed(self, index: int, error: Exception) -> None:
        rank = _rank(error)
        if index not in self.recorded or rank < _FAILURE:
            self.errors[index] = error
        group: Group | None = self.group if rank < _HALTED else None
        while group:
            group.halt()
            # Nothing above can catch these, so nothing above should start more work.
            group = group.lane.group if rank < _FAILURE else None

    def _outcome(self) -> BaseException:
        ranked = sorted((_rank(e), index) for index, e in self.errors.items())
        if not ranked:
            return Halted()
        errors = [self.errors[index] for _, index in ranked]
        first = errors[0]
        if isinstance(first, Paused):
            if self.group.halted:
                return Halted()
            paused = (error for error in errors if isinstance(error, Paused))
            return Paused(first.run_id, [r for each in paused for r in each.requests])
        return foremost(errors)
