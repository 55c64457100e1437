"""The bound on pure work, so that no argument can freeze a process or fill its memory.

Work is counted, not timed, so a replay fails exactly where its run did. A run gets a
new meter after each effect. Outside a run, the outermost function brings its own.
"""

from collections.abc import Callable, Iterator, Sized
from contextvars import ContextVar, Token
from functools import partial, wraps
from typing import ParamSpec, TypeVar

import msgspec

from ..errors import BudgetExceeded

P = ParamSpec("P")
T = TypeVar("T")
Items = TypeVar("Items", bound=Sized)

MAX_WORK = 10_000_000
MAX_FUNCTION_DEPTH = 200
MAX_PASSES = 100
# The unit is one item gone through or made. The rest go by their time or their memory.
RECORD = 4
CALL = 10
CHARACTERS_MADE = 8
CHARACTERS_READ = 64
BITS_KEPT = 64


class Meter(msgspec.Struct, gc=False):
    left: int
    depth: int = 0


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)
current_meter = _meter.get


def begin() -> Token[Meter | None]:
    return _meter.set(Meter(MAX_WORK))


# Until the next `begin`. An effect's work is not repeated by a replay.
pause = partial(_meter.set, None)


def end(token: Token[Meter | None]) -> None:
    try:
        _meter.reset(token)
    except ValueError:
        return  # An abandoned coroutine is closed in a context that is not its own.


def spend(units: int) -> None:
    if meter := current_meter():
        meter.left -= units
        if meter.left < 0:
            raise BudgetExceeded(
                f"this computation needs more than {MAX_WORK:,} units of work, "
                "the most that one may take"
            )


def counted(items: Items) -> Items:
    """A list that is about to be gone through."""
    if items:
        spend(len(items))
    return items


def sized(text: str) -> str:
    """A text that has just been made."""
    spend(1 + len(text) // CHARACTERS_MADE)
    return text


def weighed(item: T) -> T:
    """An item for a List or Map, which may be a long Int that has just been made."""
    if isinstance(item, int) and item.bit_length() > BITS_KEPT:
        spend(item.bit_length() // BITS_KEPT)
    return item


def passes() -> Iterator[None]:
    """The tests of a function's `while`: one before each pass, and one at the end."""
    for _ in range(MAX_PASSES + 1):
        spend(1)
        yield
    raise BudgetExceeded(f"a `while` may make at most {MAX_PASSES} passes")


def bounded(function: Callable[P, T]) -> Callable[P, T]:
    """Count the work of a function that loops, also when Python calls it."""

    @wraps(function)
    def metered(*args: P.args, **kwargs: P.kwargs) -> T:
        if current_meter():
            return function(*args, **kwargs)
        token = begin()
        try:
            return function(*args, **kwargs)
        finally:
            _meter.reset(token)

    return metered


def recursive(function: Callable[P, T]) -> Callable[P, T]:
    """`bounded`, and runaway recursion fails at one depth wherever it began."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        meter = current_meter()
        if meter is None:
            return outermost(*args, **kwargs)
        if meter.depth >= MAX_FUNCTION_DEPTH:
            message = f"functions may recurse at most {MAX_FUNCTION_DEPTH} calls deep"
            raise BudgetExceeded(message)
        spend(CALL)
        meter.depth += 1
        try:
            return function(*args, **kwargs)
        except RecursionError:
            # Each comprehension around the call takes a frame of Python's stack too.
            raise BudgetExceeded("functions recurse too deeply for Python") from None
        finally:
            meter.depth -= 1

    outermost: Callable[P, T] = bounded(guarded)
    return guarded
