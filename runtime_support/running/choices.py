"""The capabilities that one reply chose: each is checked, made and answered."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from .. import events
from ..deciding.closing import NO_EFFECT, NO_RESULT, NOT_STARTED
from ..deciding.menu import GIVE, GIVE_UP, LONGEST_WIRE_NAME, Capability
from ..deciding.showing import attachments, shown_by_name
from ..declared.declarations import Arguments, Declaration, ToolDeclaration
from ..errors import (
    AuthorityError,
    BusinessError,
    CapabilityNotAllowed,
    InvalidValue,
    ProviderError,
    RunFailed,
    Stopped,
)
from ..provider import Json, ToolCall
from ..values import Fields, Mismatch, json_text, work
from .admission import at_path
from .budget import CALL_UNITS, TOOL_CALL
from .failures import ends_for_good, foremost
from .frames import Frame, Start
from .lanes import Halted
from .turns import Turns

NO_ANSWER = object()  # what a reply comes to unless it ends its agent
_MOST_AT_ONCE = 64


class Refused(Exception):
    """`reason` is safe to trace. `detail` may quote values, and is for the model."""

    def __init__(
        self,
        reason: str,
        detail: str = "",
        fails_as: type[RunFailed] = ProviderError,
    ) -> None:
        self.reason = reason
        self.detail = detail
        self.fails_as = fails_as

    def __str__(self) -> str:
        return f"{self.reason} ({self.detail})" if self.detail else self.reason


def ill_typed(mismatch: Mismatch) -> Refused:
    return Refused("the arguments do not fit", mismatch.invalid().message)


class Choices:
    """Lasts for an agent's invocation. The loop sets these three for each reply."""

    count: int  # of the choices read
    refusals: list[Refused]
    all_succeeded: bool

    def __init__(self, turns: Turns, start: Start) -> None:
        self.turns = turns
        self.frame = turns.frame
        self.start = start

    def together(self, calls: Sequence[ToolCall]) -> Iterator[list[ToolCall]]:
        """The calls in order, with neighbours that only read in one list."""
        reads: list[ToolCall] = []
        for call in calls:
            capability = self.turns.menu.capabilities.get(call["name"])
            only_reads = capability is not None and capability.concurrent
            if reads and (not only_reads or len(reads) == _MOST_AT_ONCE):
                yield reads
                reads = []
            if only_reads:
                reads.append(call)
            else:
                yield [call]
        if reads:
            yield reads

    async def make_at_once(self, calls: Sequence[ToolCall]) -> None:
        """Tasks start in order, and each has passed its checks and budget before it
        first waits. So all but the handlers' own work goes by the reply's order."""
        messages = self.turns.talk.messages
        first, order = len(messages), {c["id"]: n for n, c in enumerate(calls)}
        try:
            ends = await asyncio.gather(*map(self.make, calls), return_exceptions=True)
        finally:
            messages[first:] = sorted(
                messages[first:], key=lambda m: order[str(m.get("id"))]
            )
        if errors := [end for end in ends if end is not None]:
            # No `on failure` or `undo` may follow a cancel, or a fault of the host's.
            faults = [e for e in errors if not isinstance(e, RunFailed | Halted)]
            raise foremost(faults or errors)

    async def make(self, call: ToolCall) -> None:
        self.count += 1
        talk, callee = self.turns.talk, None
        try:
            capability = self.turns.menu.capabilities.get(call["name"])
            if capability is None:
                raise self._not_offered()
            callee = self._callee(capability, call["arguments"])
            result = await self.start(callee)
        except Refused as refused:
            self.refuse(call, refused)
        except BaseException as error:
            passage = callee and callee.passage
            if isinstance(error, BusinessError) and ends_for_good(error):
                told = f"Failed: {error.message}{_edits(callee)}"
                talk.answer(call, told, error=True)
            elif isinstance(error, Stopped) and passage and passage.turned_down:
                talk.answer(call, f"Not run: {error.message}", error=True)
            else:
                talk.answer(call, _cut_short(callee, error), error=True)
                raise
        else:
            try:
                text, files = capability.show_result(result)
            except InvalidValue as error:  # told that it failed, it would call again
                text, files = f"Done. The result cannot be shown: {error.message}", []
            talk.answer(
                call,
                text + _edits(callee) if callee.passage else text,
                files=attachments(files) if files else (),
            )
            return
        self.all_succeeded = False

    def _not_offered(self) -> Refused:
        names = ", ".join(tool["name"] for tool in self.turns.menu.everything)
        reason = f"it is not in the `uses` of {self.turns.agent.name}"
        return Refused(reason, f"you may call: {names}", CapabilityNotAllowed)

    def _callee(self, capability: Capability, written: str) -> Frame:
        """The frame of a chosen call, if the agent may make it."""
        frame, turns = self.frame, self.turns
        if not turns.steps_left:
            raise Refused(f"the last step allows only {GIVE} and {GIVE_UP}")
        target = capability.target
        try:
            frame.guard(target)
        except AuthorityError as error:
            raise Refused(error.message, fails_as=type(error)) from None
        if capability.computes:
            work.begin()
        pinned = frame.pinned(target) if capability.pins else None
        try:
            arguments = capability.arguments.read(written, pinned)
        except Mismatch as mismatch:
            _refuse_unfit_pins(target.parameters, pinned or {})
            raise ill_typed(mismatch) from None
        if frame.run.tracer:
            self._trace_choice(target, arguments)
        return frame.child(target, arguments)

    def _trace_choice(self, target: Declaration, arguments: Arguments) -> None:
        """As a refusal if a budget is about to end the run instead."""
        units = CALL_UNITS[target.kind]
        units += (TOOL_CALL,) if isinstance(target, ToolDeclaration) else ()
        if limit := next(filter(None, map(self.frame.lane.would_refuse, units)), None):
            self.trace_refusal(target.name, Refused(f"the run has spent its {limit}"))
        else:
            self.trace_decision(target.name, target.named(arguments))

    def pass_over(self, call: ToolCall, reason: str) -> None:
        """Refuse a call without reading it."""
        self.count += 1
        self.refuse(call, Refused(reason))

    def refuse(self, call: ToolCall, refused: Refused) -> None:
        self.refusals.append(refused)
        self.trace_refusal(call["name"], refused)
        self.turns.talk.answer(call, f"Refused: {refused}.", error=True)

    def trace_decision(self, target: str, arguments: object) -> None:
        if self.frame.run.tracer:
            self._trace(events.Decision, target=target, arguments=arguments)

    def trace_refusal(self, target: str, refused: Refused) -> None:
        # A name that a model made up can be any text of any length.
        name = target[:LONGEST_WIRE_NAME].encode(errors="backslashreplace").decode()
        detail = refused.detail or None
        self._trace(events.Refusal, target=name, reason=refused.reason, detail=detail)

    def _trace(self, kind: type[events.Event], **fields: object) -> None:
        position = f"{self.turns.position}.{self.count}"
        self.frame.trace(kind, position, self.turns.agent.source, **fields)


def _refuse_unfit_pins(parameters: Fields, pinned: Mapping[str, object]) -> None:
    """The model cannot mend one, and a mismatch would show it the value."""
    for path, value in pinned.items():
        try:
            parameters.at(path).codec.check(value)
        except Mismatch:
            message = f"the value that is pinned to `{path}` breaks its constraints"
            raise InvalidValue(message) from None


def _cut_short(callee: Frame | None, error: BaseException) -> str:
    """What the conversation keeps of a call in which the turn ended."""
    if callee is None or (callee.passage and not callee.passage.through):
        return NOT_STARTED
    target = callee.declaration
    if isinstance(target, ToolDeclaration) and (
        target.read_only or ends_for_good(error)
    ):
        return NO_EFFECT
    return NO_RESULT


def _edits(callee: Frame | None) -> str:
    """What a model is told of an approver's corrections. Hidden fields stay hidden."""
    if not (callee and callee.passage and callee.passage.edited):
        return ""
    shown = shown_by_name(callee.arguments, callee.declaration.parameters).data
    edits: dict[str, Json] = {}
    for path in callee.passage.edited:
        outer, _, name = path.rpartition(".")
        holder = at_path(shown, outer) if outer else shown
        if isinstance(holder, dict) and name in holder:
            edits[path] = holder[name]
    return f"\nAn approver edited the call before it ran: {json_text(edits)}"
