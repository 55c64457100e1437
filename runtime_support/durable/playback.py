"""Effects answered from a stored run, with each checked against what was asked then.

On its own this performs nothing: a lane that gets past its records pauses. `Journal`
goes on from there.
"""

from collections import Counter
from collections.abc import Awaitable, Iterable, Mapping

import msgspec

from ..deciding.exchange import CheckedReply, TurnRequest
from ..declared.reach import Reach
from ..errors import Diverged, OutcomeUnknown, Paused, RunBudgetSpent, TbError
from ..requests import HumanRequest, Settlement
from ..running.clock import Clock
from ..running.effects import Owed
from ..running.frames import Frame
from ..running.judging import Vet
from ..running.lanes import Halted
from ..running.ledger import Fact, Ledger, Moment, StoredLedger
from ..running.live import LiveEffects
from ..values import Mismatch
from . import asked as asked_of
from .comparing import difference, quote
from .earlier_calls import as_read_today
from .encoding import encode
from .records import ENDED, StoredEffect, StoredRun, around, within
from .stored_errors import StoredError

_CALLED = {
    "tool": "a call of",
    "turn": "a turn of",
    "human": "a request in",
    "show": "a `show` in",
    "moment": "a reading of the time or of earlier calls in",
}


def _describe(effect: StoredEffect) -> str:
    data = "" if effect.asked is None else f" with {quote(effect.asked)}"
    return f"{_CALLED[effect.kind]} {effect.name}{data}"


def call_of(frame: Frame) -> StoredEffect:
    tool = frame.declaration
    arguments = tool.arguments_json(frame.arguments)
    read_only = getattr(tool, "read_only", False)
    return StoredEffect(
        "tool", tool.qualified, arguments, frame.lane.key, read_only=read_only
    )


def _is_ordered(effect: StoredEffect) -> bool:
    """Whether all before it in its lane must have records. Reads may run at once."""
    return not effect.read_only and effect.kind != "moment"


def _mismatch(record: StoredEffect, asked: StoredEffect) -> str | None:
    if (record.kind, record.name) != (asked.kind, asked.name):
        return (
            f"the run made {_describe(record)}, but the code makes {_describe(asked)}"
        )
    if how := difference(record.asked, asked.asked):
        return f"in {_CALLED[record.kind]} {record.name}, {how}"
    if record.is_unknown and encode(record.asked) != encode(asked.asked):
        return f"{_describe(record)} would be repeated under another idempotency key"
    return None


class Playback(LiveEffects):
    def __init__(self, clock: Clock, run: StoredRun) -> None:
        super().__init__(clock)
        self.run_id = run.id
        self.facts = [*run.pin.facts, *run.facts]
        self.unplayed = dict(run.records)
        self._run = run
        self._retried = run.retried
        if run.repeating:
            self.to_repeat = {p: call.lane for p, call in run.calls_to_repeat.items()}
        self._undone: set[str] = set()  # owed again, but begun in an earlier attempt
        self._had_ended = run.status in ENDED
        self._unplayed_in: dict[str, int] = {}
        if run.records:
            ordered = filter(_is_ordered, run.records.values())
            self._unplayed_in = Counter(record.lane for record in ordered)
        self._failures: dict[str, dict[int, StoredError]] = {}
        for branch, error in run.failures.items():
            index = int(branch.rpartition(".")[2])
            self._failures.setdefault(around(branch), {})[index] = error
        # The first one. A group may report a sibling's outcome in its place.
        self.divergence: Diverged | None = None

    def ledger(self, run_id: str, reach: Reach) -> Ledger:
        facts, earlier = as_read_today(self.facts, reach), len(self._run.pin.facts)
        return StoredLedger(run_id, reach, facts, earlier, self.add_fact)

    def add_fact(self, fact: Fact) -> None:
        self.facts.append(fact)

    def was_unknown(self, frame: Frame) -> bool:
        earlier = self._retried.get(frame.position)
        if not (earlier and earlier[-1].is_a(OutcomeUnknown)):
            return False
        return not call_of(frame).read_only

    def was_let_through(self, frame: Frame) -> bool:
        return self.was_unknown(frame) and not any(
            record.kind == "human" and around(position) == frame.position
            for position, record in self.unplayed.items()
        )

    def tool(self, frame: Frame) -> Awaitable[object]:
        if self.unplayed or self._undone or frame.lane.halted:
            return self._play_tool(frame)
        return self.new_tool(frame, call_of(frame), again=False)

    async def _play_tool(self, frame: Frame) -> object:
        tool, asked = frame.declaration, call_of(frame)
        record = self._recall(frame, frame.position, asked)
        if record is None or not record.ended:
            return await self.new_tool(frame, asked, again=record is not None)
        try:
            return tool.result.decode(record.result)
        except Mismatch as mismatch:
            problem = mismatch.invalid().message
            message = f"the recorded result of {tool!r} no longer fits: {problem}"
            raise self.diverged(frame.position, message) from None

    def turn(self, frame: Frame, request: TurnRequest) -> Awaitable[CheckedReply]:
        position = frame.latest_position()
        data = asked_of.of_turn(frame, request, self.unplayed.get(position))
        asked = StoredEffect("turn", frame.declaration.qualified, data, frame.lane.key)
        if self.unplayed or self._undone or frame.lane.halted:
            return self._play_turn(frame, position, request, asked)
        return self.new_turn(frame, position, request, asked)

    async def _play_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: StoredEffect
    ) -> CheckedReply:
        record = self._recall(frame, position, asked)
        if record and record.ended:
            return msgspec.convert(record.result, CheckedReply)
        return await self.new_turn(frame, position, request, asked)

    async def back_off(self, frame: Frame, after: str, seconds: float) -> None:
        if f"{frame.position}.{frame.ordinal + 1}" not in self.unplayed:
            await self.new_back_off(frame, after, seconds)

    async def human(
        self, frame: Frame, request: HumanRequest, vet: Vet | None
    ) -> Settlement:
        name, data = frame.declaration.qualified, asked_of.of_person(request)
        asked = StoredEffect("human", name, data, frame.lane.key)
        record = self._recall(frame, request.position, asked)
        if record and record.ended:
            return msgspec.convert(record.result, Settlement)
        if frame.lane.halted:
            # Even if it is decided by now: the group has had its outcome without it.
            raise Halted
        return await self.new_human(frame, request, vet, asked)

    async def show(self, frame: Frame, position: str, message: str) -> None:
        name = frame.declaration.qualified
        asked = StoredEffect("show", name, message, frame.lane.key)
        if not self._recall(frame, position, asked):
            await self.new_show(frame, position, asked)

    def moment(self, frame: Frame) -> Moment:
        name, position = frame.declaration.qualified, frame.latest_position()
        asked = StoredEffect("moment", name, None, frame.lane.key)
        if record := self._recall(frame, position, asked):
            return msgspec.convert(record.result, Moment)
        return self.new_moment(frame, position, asked)

    def went_past(self, frame: Frame) -> bool:
        lane, later = frame.lane, list(self.unplayed)
        if any(within(position, frame.position) for position in later):
            return False
        if lane.key:  # what other branches did says nothing of this one
            group = around(lane.key)
            later = [p for p in later if within(p, lane.key) or not within(p, group)]
        return bool(later) or lane.halted or self._had_ended

    def owe(self, position: str, owed: Owed | None) -> None:
        if owed is None:
            self._undone.discard(position)
        elif position in self.unplayed or position in self._retried:
            self._undone.add(position)

    def overtime(self, undos: Iterable[str]) -> TbError | None:
        """A body that the run began to undo must fail again, and not go on."""
        for position in undos:
            if position in self._undone:
                how = "the run failed and began this undo, but the code goes on"
                return self._run.timeout() or self.diverged(position, how)
        return None

    def failures(self, group: str) -> Mapping[int, TbError]:
        return {i: error.revive() for i, error in self._failures.get(group, {}).items()}

    async def branch_ended(
        self, group: str, index: int, error: Exception | None
    ) -> None:
        then = self._failures.get(group, {}).get(index)
        if then is None:
            await self.new_branch_end(f"{group}.{index}", error)
            return
        # Timing decides who is refused a budget's last unit. Code decides the rest.
        now = StoredError.of(error).kind if isinstance(error, TbError) else None
        if then.kind != now and not then.is_a(RunBudgetSpent):
            message = f"this branch ended in {then.kind}, and no longer does"
            raise self.diverged(f"{group}.{index}", message)

    def _recall(
        self, frame: Frame, position: str, asked: StoredEffect
    ) -> StoredEffect | None:
        """The effect's record, if it has one. One that ended in an error raises it."""
        record = self.unplayed.pop(position, None)
        if record is None:
            if asked.kind == "moment":
                return None
            if frame.lane.halted:
                raise Halted
            if self._undone and not frame.lane.unlimited:
                undos = (p for p in frame.run.owed if within(position, around(p)))
                if failure := self.overtime(undos):
                    raise failure
            if self._unplayed_in.get(asked.lane):
                message = f"the code makes {_describe(asked)}, which the run did not"
                raise self.diverged(position, message + self._no_longer_asks(position))
            return None
        if _is_ordered(record):
            self._unplayed_in[record.lane] -= 1
        if how := _mismatch(record, asked):
            if record.kind == "human" != asked.kind:
                how += self._no_longer_asks(position)
            raise self.diverged(position, how)
        if record.error and record.ended:
            raise record.error.revive()
        return record

    def _no_longer_asks(self, position: str) -> str:
        """A raised threshold is the commonest such edit, so it is put in words."""
        for stored in self._run.requests:
            request = stored.request
            if position in (request.position, around(request.position)):
                return (
                    f". The run's own code asked a person at {request.source}, and "
                    "this code does not: finish the run on that code, or cancel it"
                )
        return ""

    def diverged(self, position: str, how: str) -> Diverged:
        error = Diverged(f"run {self.run_id} diverges at {position}: {how}")
        error.positions = (position,)
        self.divergence = self.divergence or error
        return error

    def check_all_played(self, ending: str) -> None:
        if self.divergence:
            raise self.divergence
        for position, record in self.unplayed.items():
            if record.kind != "moment":  # it did nothing that later code must know of
                how = f"the run made {_describe(record)}, but the code {ending}"
                why = self._no_longer_asks(position)
                raise self.diverged(position, f"{how} without it{why}")

    def past_the_records(self) -> TbError:
        return Paused(self.run_id)

    async def new_tool(
        self, frame: Frame, asked: StoredEffect, *, again: bool
    ) -> object:
        """`again` says that the call has a beginning on record."""
        raise self.past_the_records()

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: StoredEffect
    ) -> CheckedReply:
        raise self.past_the_records()

    async def new_back_off(self, frame: Frame, after: str, seconds: float) -> None:
        pass

    async def new_human(
        self, frame: Frame, request: HumanRequest, vet: Vet | None, asked: StoredEffect
    ) -> Settlement:
        raise self.past_the_records()

    async def new_show(self, frame: Frame, position: str, asked: StoredEffect) -> None:
        raise self.past_the_records()

    def new_moment(self, frame: Frame, position: str, asked: StoredEffect) -> Moment:
        if frame.position in self.unplayed:  # No halt keeps a call from its record.
            return self.present(frame)
        return LiveEffects.moment(self, frame)

    async def new_branch_end(self, branch: str, error: Exception | None) -> None:
        pass
