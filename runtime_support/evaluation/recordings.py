"""What a case says that tools and people answer, in place of the real ones."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import UNSET

from ..declared.declarations import Declaration
from ..declared.reach import reach_of
from ..errors import BusinessError, HandlerError
from ..requests import HumanRequest, Settlement
from ..running.judging import Vet
from ..values import NOTHING, TEXT, Mismatch
from .expectations import CallPattern, MadeCall
from .reading import each, named, shaped, under

_DECISIONS = ("approved", "rejected", "expired", "edited", "answered")


class _Tool(msgspec.Struct):
    tool: str
    arguments: dict[str, Any] = {}
    result: Any = UNSET
    error: str | None = None
    fault: str | None = None


class _Decision(msgspec.Struct):
    decision: Any
    tool: str | None = None
    arguments: dict[str, Any] = {}
    context: Any = UNSET
    by: str | None = None
    roles: tuple[str, ...] | None = None
    comment: str | None = None
    edits: dict[str, Any] | None = None
    value: Any = UNSET


class RecordedCall(NamedTuple):
    pattern: CallPattern
    result: object = None
    failure: tuple[type[BusinessError | HandlerError], str] | None = None

    def play(self) -> object:
        if self.failure:
            kind, message = self.failure
            raise kind(message)
        return self.result


def recorded_calls(entry: Declaration, data: object) -> list[RecordedCall]:
    if isinstance(data, dict):
        data = [{"tool": tool, "result": result} for tool, result in data.items()]
    assert isinstance(data, list)
    return each(".tools", data, lambda one: _recorded_call(entry, shaped(one, _Tool)))


def _recorded_call(entry: Declaration, given: _Tool) -> RecordedCall:
    tool = named(given.tool, reach_of(entry).tools, "tool")
    pattern = CallPattern(tool, given.arguments)
    endings = [
        given.result is not UNSET,
        given.error is not None,
        given.fault is not None,
    ]
    if sum(endings) > 1 or not (any(endings) or tool.result is NOTHING):
        raise Mismatch(
            f"expected one of `result` ({tool.result.name}), `error` and `fault`"
        )
    if given.error is not None:
        return RecordedCall(pattern, failure=(BusinessError, given.error))
    if given.fault is not None:
        return RecordedCall(pattern, failure=(HandlerError, given.fault))
    with under(".result"):
        result = None if given.result is UNSET else tool.result.decode(given.result)
    return RecordedCall(pattern, result)


class RecordedDecision:
    def __init__(self, entry: Declaration, data: object) -> None:
        given = _Decision(data) if isinstance(data, str) else shaped(data, _Decision)
        self._given, decision = given, given.decision
        if decision not in _DECISIONS:
            problem = f"expected one of {', '.join(_DECISIONS)}, got {decision!r}"
            raise Mismatch(problem).under(".decision")
        if not reach_of(entry).asks_a_person:
            raise Mismatch(f"{entry!r} never waits for a person")
        if (decision == "answered") != (given.value is not UNSET):
            raise Mismatch('"answered" and `value` go together')
        if (decision == "edited") != bool(given.edits):
            raise Mismatch('"edited" and `edits` go together')
        self._gated: CallPattern | None = None
        if given.tool is not None:
            target = named(given.tool, reach_of(entry).declarations, "tool or skill")
            self._gated = CallPattern(target, given.arguments)
            for path, value in (given.edits or {}).items():
                with under(f".edits.{path}"):
                    target.parameters.at(path).codec.decode(value)
        elif given.arguments:
            raise Mismatch("`arguments` goes with `tool`")

    @property
    def turns_down(self) -> bool:
        return self._given.decision in ("rejected", "expired")

    def answers(self, request: HumanRequest, asker: Declaration) -> bool:
        if (request.kind == "ask") != (self._given.decision == "answered"):
            return False
        return self._gated is None or (
            request.tool is not None
            and self._gated.fits(MadeCall(asker, request.context))
        )

    def was_about(self, request: HumanRequest) -> bool:
        return bool(self._given.context == request.context)

    def settle(self, request: HumanRequest, vet: Vet | None) -> Settlement:
        """Raises `DecisionRefused` or `Mismatch` if the answer or edit does not fit."""
        given, text, value = self._given, self._given.comment, None
        if given.edits and not (vet and given.edits.keys() <= set(request.editable)):
            raise Mismatch(
                f"what can be edited: {', '.join(request.editable) or 'nothing'}"
            )
        if vet and (given.edits or request.kind == "ask"):
            value = vet(given.edits or given.value)
        elif request.kind == "ask":
            text = TEXT.check(given.value)
        changes_nothing = given.decision == "edited" and not value
        decision: Literal["approved"] = (
            "approved" if changes_nothing else given.decision
        )
        assert request.opened
        by = given.by or request.person or "evaluation"
        return Settlement(
            decision=decision,
            at=request.opened.isoformat(timespec="milliseconds"),
            by=None if given.decision == "expired" else by,
            roles=(
                tuple(filter(None, [request.role]))
                if given.roles is None
                else given.roles
            ),
            text=text,
            value=value,
            deadline=request.deadline,
        )


class Recordings:
    """Those of one run, which uses them up."""

    def __init__(
        self,
        calls: Sequence[RecordedCall] = (),
        decisions: Sequence[RecordedDecision] = (),
    ) -> None:
        self._calls = calls
        self._unused = list(calls)
        self._decisions = list(decisions)

    def of(self, tool: Declaration) -> list[RecordedCall]:
        return [each for each in self._calls if each.pattern.target is tool]

    def take_call(self, call: MadeCall) -> RecordedCall | None:
        """A recorded payment answers once, so that a second one is noticed."""
        for index, recorded in enumerate(self._unused):
            if recorded.pattern.fits(call):
                return self._unused.pop(index)
        reads = getattr(call.target, "read_only", False)
        for recorded in reversed(self._calls):
            if (reads or recorded.pattern.takes_any) and recorded.pattern.fits(call):
                return recorded
        return None

    def take_decision(
        self, request: HumanRequest, asker: Declaration
    ) -> RecordedDecision | None:
        """Branches ask in no fixed order, so one about this very thing comes first."""
        fitting = [each for each in self._decisions if each.answers(request, asker)]
        if not fitting:
            return None
        found = max(fitting, key=lambda each: each.was_about(request))
        self._decisions.remove(found)
        return found
