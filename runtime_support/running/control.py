"""What loops, recursion and `on failure` need beyond plain Python."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import ParamSpec, TypeVar

from .. import events
from ..declared.limits import DEFAULT_LOOP_ITERATIONS, MAX_FUNCTION_DEPTH
from ..errors import BudgetExceeded, OutcomeUnknown, RunBudgetSpent, RunFailed
from ..values.records import Failure
from .budget import STEP
from .frames import Caller, running

P = ParamSpec("P")
T = TypeVar("T")


def each(rt: Caller, items: Iterable[T]) -> Iterator[T]:
    """The items of a `for`, at one step a pass."""
    frame = running(rt)
    for item in items:
        frame.spend(STEP)
        yield item


class Loop:
    """Counts the passes of one `while`. Those in a function, with no `rt`, are free."""

    def __init__(self, rt: Caller | None = None) -> None:
        self._frame = None if rt is None else running(rt)
        limit = self._frame.run.budget.limits.max_loop_iterations if self._frame else 0
        self._limit = limit or DEFAULT_LOOP_ITERATIONS
        self._passes = 0

    def count(self) -> None:
        self._passes += 1
        frame = self._frame
        if self._passes > self._limit:
            error = BudgetExceeded(f"a `while` may make at most {self._limit} passes")
            raise frame.exceeded(error, "max_loop_iterations") if frame else error
        if frame:
            frame.spend(STEP)


class _Depth(threading.local):
    calls = 0


_depth = _Depth()


def depth_guarded(function: Callable[P, T]) -> Callable[P, T]:
    """Make runaway recursion fail at the same depth wherever it was called from."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        if _depth.calls >= MAX_FUNCTION_DEPTH:
            message = f"functions may recurse at most {MAX_FUNCTION_DEPTH} calls deep"
            raise BudgetExceeded(message)
        _depth.calls += 1
        try:
            return function(*args, **kwargs)
        finally:
            _depth.calls -= 1

    return guarded


def caught(rt: Caller, error: RunFailed) -> Failure:
    """Open an `on failure` block. What no fallback may follow goes on up instead."""
    if isinstance(error, RunBudgetSpent | OutcomeUnknown):
        raise error
    running(rt).trace(events.Caught, family=error.family, message=error.message)
    return Failure(family=error.family, message=error.message)
