"""The capabilities that one reply chose: each is checked, made and answered."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

from ..deciding.closing import NO_EFFECT, NO_RESULT, NOT_STARTED
from ..deciding.menu import GIVE, GIVE_UP, Capability, Menu
from ..deciding.showing import attachments, shown_by_name
from ..declared.declarations import Declaration, ToolDeclaration
from ..errors import (
    AuthorityError,
    BusinessError,
    CapabilityNotAllowed,
    InvalidValue,
    RunFailed,
    Stopped,
)
from ..provider import Json, ToolCall
from ..values import Fields, Mismatch, at_path, json_text, work
from .budget import CALL_UNITS
from .failures import ends_for_good, foremost
from .frames import Frame
from .invocation import Invocation, Refused
from .lanes import Halted

_MOST_AT_ONCE = 64


def ill_typed(mismatch: Mismatch) -> Refused:
    return Refused("the arguments do not fit", mismatch.invalid().message)


async def make_all(this: Invocation, calls: Sequence[ToolCall]) -> None:
    for group in _together(this.menu, calls):
        await (_make_at_once(this, group) if group[1:] else make(this, *group))


def _together(menu: Menu, calls: Sequence[ToolCall]) -> Iterator[list[ToolCall]]:
    """The calls in order, with neighbours that only read in one list."""
    reads: list[ToolCall] = []
    for call in calls:
        capability = menu.capabilities.get(call["name"])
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


async def _make_at_once(this: Invocation, calls: Sequence[ToolCall]) -> None:
    """Tasks start in order, and each has passed its checks and budget before it first
    waits. So all but the handlers' own work goes by the reply's order."""
    messages = this.talk.messages
    first, order = len(messages), {c["id"]: n for n, c in enumerate(calls)}
    try:
        makings = [make(this, call) for call in calls]
        ends = await asyncio.gather(*makings, return_exceptions=True)
    finally:
        messages[first:] = sorted(
            messages[first:], key=lambda m: order[str(m.get("id"))]
        )
    if errors := [end for end in ends if end is not None]:
        # No `on failure` or `undo` may follow a cancel, or a fault of the host's.
        faults = [e for e in errors if not isinstance(e, RunFailed | Halted)]
        raise foremost(faults or errors)


async def make(this: Invocation, call: ToolCall) -> None:
    this.count += 1
    callee = None
    try:
        capability = this.menu.capabilities.get(call["name"])
        if capability is None:
            raise _not_offered(this.menu)
        callee = _callee(this, capability, call["arguments"])
        result = await this.start(callee)
    except Refused as refused:
        this.refuse(call, refused)
    except BaseException as error:
        passage = callee and callee.passage
        if isinstance(error, BusinessError) and ends_for_good(error):
            told = f"Failed: {error.message}{_edits(callee)}"
            this.talk.answer(call, told, error=True)
        elif isinstance(error, Stopped) and passage and passage.turned_down:
            this.talk.answer(call, f"Not run: {error.message}", error=True)
        else:
            this.talk.answer(call, _cut_short(callee, error), error=True)
            raise
    else:
        try:
            text, files = capability.show_result(result)
        except InvalidValue as error:  # told that it failed, it would call again
            text, files = f"Done. The result cannot be shown: {error.message}", ()
        if callee.passage and callee.passage.edited:
            text += _edits(callee)
        this.talk.answer(call, text, False, attachments(files) if files else ())
        return
    this.all_succeeded = False


def _not_offered(menu: Menu) -> Refused:
    names = ", ".join(tool["name"] for tool in menu.everything)
    reason = f"it is not in the `uses` of {menu.agent_name}"
    return Refused(reason, f"you may call: {names}", CapabilityNotAllowed)


def _callee(this: Invocation, capability: Capability, written: str) -> Frame:
    """The frame of a chosen call, if the agent may make it."""
    frame, target = this.frame, capability.target
    if not this.steps_left:
        raise Refused(f"the last step allows only {GIVE} and {GIVE_UP}")
    if capability.is_restricted:  # the menu is made of its `uses`
        try:
            frame.guard(target)
        except AuthorityError as error:
            raise Refused(error.message, fails_as=type(error)) from None
    pinned = None
    if capability.computes:
        work.begin()
        labels = frame.run.launch.labels
        pinned = capability.terms.pinned(frame, frame.arguments, labels)
    try:
        arguments = capability.arguments.read(written, pinned)
    except Mismatch as mismatch:
        _refuse_unfit_pins(target.parameters, pinned or {})
        raise ill_typed(mismatch) from None
    if tracer := frame.run.tracer:
        shown = target.named(arguments) if tracer.payloads else None
        _trace_choice(this, target, shown)
    return frame.child(target, arguments)


def _trace_choice(this: Invocation, target: Declaration, arguments: object) -> None:
    """As a refusal if a budget is about to end the run instead."""
    for unit in CALL_UNITS[target.kind]:
        if limit := this.frame.lane.would_refuse(unit):
            this.trace_refusal(target.name, Refused(f"the run has spent its {limit}"))
            return
    this.trace_decision(target.name, arguments)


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
