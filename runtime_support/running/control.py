"""What loops and `on failure` need beyond plain Python."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from .. import events
from ..declared.limits import DEFAULT_LOOP_ITERATIONS
from ..errors import BudgetExceeded, OutcomeUnknown, RunBudgetSpent, RunFailed
from ..values import work
from ..values.outcomes import Failure
from .budget import STEP
from .frames import Caller, running

T = TypeVar("T")


def each(rt: Caller, items: Iterable[T]) -> Iterator[T]:
    """The items of a `for`, at one step a pass."""
    frame = running(rt)
    for item in items:
        frame.spend(STEP)
        work.spend(1)
        yield item


class Loop:
    """Counts the passes of one `while`, at one step each."""

    def __init__(self, rt: Caller) -> None:
        self._frame = running(rt)
        limits = self._frame.run.budget.limits
        self._limit = limits.max_loop_iterations or DEFAULT_LOOP_ITERATIONS
        self._passes = 0

    def count(self) -> None:
        self._passes += 1
        if self._passes > self._limit:
            error = BudgetExceeded(f"a `while` may make at most {self._limit} passes")
            raise self._frame.exceeded(error, "max_loop_iterations")
        self._frame.spend(STEP)
        work.spend(1)


def caught(rt: Caller, error: RunFailed) -> Failure:
    """Open an `on failure` block. What no fallback may follow goes on up instead."""
    meter = work.current_meter()  # a new one would let a loop work without end
    if isinstance(error, RunBudgetSpent | OutcomeUnknown) or (meter and meter.left < 0):
        raise error
    running(rt).trace(events.Caught, family=error.family, message=error.message)
    return Failure(family=error.family, message=error.message)
