"""What a turn of a case expects, and how a run falls short of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from .. import errors
from ..declared.declarations import Declaration
from ..declared.reach import reach_of
from ..errors import TbError
from ..provider import Json
from ..values import NOTHING, TEXT, Mismatch, to_json
from .patterns import Pattern, fits, pattern_for, shown
from .reading import each, named, shaped, under

# The first that an error is of names it.
FAILURES: Mapping[str, type[TbError]] = {
    "paused": errors.Paused,
    "stopped": errors.Stopped,
    "unknown": errors.OutcomeUnknown,
    "business": errors.BusinessError,
    "authority": errors.AuthorityError,
    "provider": errors.ProviderError,
    "handler": errors.HandlerError,
    "undo": errors.UndoFailed,
}


class MadeCall(NamedTuple):
    target: Declaration
    arguments: dict[str, Json]

    def __str__(self) -> str:
        return f"{self.target.name} {shown(self.arguments)}"


class Outcome(NamedTuple):
    """How one run ended. `data` is the JSON form of `result`."""

    result: object
    data: Json
    error: TbError | None
    calls: Sequence[MadeCall]


class _Expect(msgspec.Struct):
    result: Any = UNSET
    calls: list[Any] = []
    no_calls: list[Any] = []
    failure: str | bool = False
    message: Any = UNSET
    scorers: list[str] = []


class _Call(msgspec.Struct):
    tool: str
    arguments: dict[str, Any] = {}


class CallPattern:
    def __init__(self, target: Declaration, arguments: dict[str, Any]) -> None:
        self.target = target
        self._arguments = arguments
        with under(".arguments"):
            self.differences = pattern_for(target.parameters, arguments)

    def __str__(self) -> str:
        name, arguments = self.target.name, self._arguments
        return f"{name} {shown(to_json(arguments))}" if arguments else name

    @property
    def takes_any(self) -> bool:
        return not self._arguments

    def fits(self, call: MadeCall) -> bool:
        return call.target is self.target and fits(self.differences, call.arguments)

    def nearest(self, calls: Sequence[MadeCall]) -> str | None:
        """How the most alike of these calls of its target differs."""
        made = (call.arguments for call in calls if call.target is self.target)
        found = min((list(self.differences(a, "")) for a in made), key=len, default=[])
        return "; ".join(found) or None


def _call_pattern(entry: Declaration, data: object) -> CallPattern:
    call = _Call(data) if isinstance(data, str) else shaped(data, _Call)
    callees = {used: None for d in reach_of(entry).declarations for used in d.uses}
    return CallPattern(named(call.tool, callees, "capability"), call.arguments)


class Expectation:
    def __init__(self, entry: Declaration, data: object) -> None:
        given = shaped(data, _Expect)
        self.scorers = given.scorers
        self.calls = each(".calls", given.calls, lambda c: _call_pattern(entry, c))
        self._no_calls = each(
            ".no_calls", given.no_calls, lambda c: _call_pattern(entry, c)
        )
        self.failure = given.failure
        if isinstance(given.failure, str) and given.failure not in FAILURES:
            problem = f"expected true or one of {', '.join(FAILURES)}"
            raise Mismatch(f"{problem}, got {given.failure!r}").under(".failure")
        self._result: Pattern | None = None
        self._message: Pattern | None = None
        if given.result is not UNSET:
            if given.failure:
                raise Mismatch("a run has a `result` or a `failure`, and never both")
            if entry.result is NOTHING and given.result is not None:
                raise Mismatch(f"{entry!r} gives nothing").under(".result")
            with under(".result"):
                self._result = pattern_for(entry.result, given.result)
        if given.message is not UNSET:
            if not given.failure:
                raise Mismatch("`message` is a failure's, so it goes with `failure`")
            with under(".message"):
                self._message = pattern_for(TEXT, given.message)

    def differences(self, outcome: Outcome) -> Iterator[str]:
        yield from self._of_the_ending(outcome)
        for index in _unmatched(self.calls, outcome.calls):
            wanted = self.calls[index]
            nearest = wanted.nearest(outcome.calls)
            again = "another" if any(map(wanted.fits, outcome.calls)) else "a"
            yield f"expected {again} call of {wanted}" + (
                f", but in the nearest, {nearest}" if nearest else ", and none was made"
            )
        yield from self.forbidden(outcome.calls)

    def forbidden(self, calls: Sequence[MadeCall]) -> Iterator[str]:
        for pattern in self._no_calls:
            if made := next(filter(pattern.fits, calls), None):
                yield f"expected no call of {pattern}, got {made}"

    def _of_the_ending(self, outcome: Outcome) -> Iterator[str]:
        error, failure = outcome.error, self.failure
        wanted = "a failure" if failure is True else f"the failure `{failure}`"
        if error is None:
            if failure:
                yield f"expected {wanted}, got the result {shown(outcome.data)}"
            elif self._result:
                yield from self._result(outcome.data, "result")
        elif not self._is_expected(error):
            got = f"{type(error).__name__}: {error}"
            yield f"expected {wanted if failure else 'a result'}, got {got}"
        elif self._message:
            yield from self._message(error.message, "message")

    def _is_expected(self, error: TbError) -> bool:
        if isinstance(self.failure, str):
            return isinstance(error, FAILURES[self.failure])
        return self.failure and not isinstance(error, errors.Paused)


def _unmatched(wanted: Sequence[CallPattern], calls: Sequence[MadeCall]) -> list[int]:
    """Each pattern needs a call of its own. A loose one gives way to a stricter one."""
    holders: dict[int, int] = {}

    def place(pattern: int, tried: set[int]) -> bool:
        for index in sorted(range(len(calls)), key=holders.__contains__):
            if index not in tried and wanted[pattern].fits(calls[index]):
                tried.add(index)
                if index not in holders or place(holders[index], tried):
                    holders[index] = pattern
                    return True
        return False

    return [pattern for pattern in range(len(wanted)) if not place(pattern, set())]
