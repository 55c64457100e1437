"""Effects answered from a stored run, with each checked against what was asked then.

On its own this performs nothing: a lane that gets past its records pauses. `Journal`
goes on from there.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import msgspec

from ..deciding.exchange import CheckedReply, TurnRequest
from ..errors import Diverged, Paused, RunBudgetSpent, TbError
from ..requests import HumanRequest, Settlement
from ..running.clock import Clock
from ..running.lanes import Halted
from ..running.live import LiveEffects
from ..stored_errors import StoredError
from ..values.scalars import Mismatch
from .encoding import encode, same
from .records import Record, StoredRun

if TYPE_CHECKING:
    from ..running.frames import Frame

_LONGEST_QUOTE = 300


def asked_of_turn(frame: Frame, request: TurnRequest) -> dict[str, Any]:
    """The data that is new to the model. Wording, ours or the author's, may change."""
    if frame.ordinal == 1:
        return {"inputs": request.inputs}
    digest = sha256()
    for index in reversed(range(request.length)):
        message = request.conversation[index]
        if message["role"] == "assistant":
            break
        if message["role"] == "tool" and not message["error"]:
            digest.update(message["text"].encode() + b"\n")
    return {"results": digest.hexdigest()[:16]}


def asked_of_person(request: HumanRequest) -> dict[str, Any]:
    """All that a decision rests on. A request keeps its first deadline."""
    return {
        "kind": request.kind,
        "context": request.context,
        "role": request.role,
        "excluded": list(request.excluded),
    }


def quote(data: object) -> str:
    text = encode(data)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def _describe(record: Record) -> str:
    what = {
        "tool": "a call of",
        "turn": "a turn of",
        "human": "a request in",
        "show": "a `show` in",
    }
    return f"{what[record.kind]} {record.name} with {quote(record.asked)}"


class Playback(LiveEffects):
    def __init__(self, clock: Clock, run: StoredRun) -> None:
        super().__init__(clock)
        self.run_id = run.id
        self.unplayed = dict(run.records)
        self._unplayed_in = Counter(record.lane for record in run.records.values())
        self._failures: dict[str, dict[int, StoredError]] = {}
        for branch, error in run.failures.items():
            group, _, index = branch.rpartition(".")
            self._failures.setdefault(group, {})[int(index)] = error
        # The first one. A group may report a sibling's outcome in its place.
        self.divergence: Diverged | None = None

    async def tool(self, frame: Frame) -> object:
        tool = frame.declaration
        arguments = tool.arguments_json(frame.arguments)
        asked = Record("tool", tool.qualified, arguments, frame.lane.key)
        record = self._recall(frame, frame.position, asked)
        if record is None or not record.ended:
            return await self.new_tool(frame, asked, again=record is not None)
        try:
            return tool.result.decode(record.result, 0, False)
        except Mismatch as mismatch:
            problem = mismatch.invalid().message
            message = f"the recorded result of {tool!r} no longer fits: {problem}"
            raise self.diverged(frame.position, message) from None

    async def turn(
        self, frame: Frame, position: str, request: TurnRequest
    ) -> CheckedReply:
        agent, news = frame.declaration.qualified, asked_of_turn(frame, request)
        asked = Record("turn", agent, news, frame.lane.key)
        record = self._recall(frame, position, asked)
        if record and record.ended:
            return msgspec.convert(record.result, CheckedReply)
        return await self.new_turn(frame, position, request, asked)

    async def back_off(self, frame: Frame, after: str, seconds: float) -> None:
        if f"{frame.position}.{frame.ordinal + 1}" not in self.unplayed:
            await self.new_back_off(frame, after, seconds)

    async def human(self, frame: Frame, request: HumanRequest) -> Settlement:
        name = frame.declaration.qualified
        asked = Record("human", name, asked_of_person(request), frame.lane.key)
        record = self._recall(frame, request.position, asked)
        if record and record.ended:
            return msgspec.convert(record.result, Settlement)
        if frame.lane.halted:
            # Even if it is decided by now: the group has had its outcome without it.
            raise Halted
        return await self.new_human(frame, request, asked)

    async def show(self, frame: Frame, position: str, message: str) -> None:
        asked = Record("show", frame.declaration.qualified, message, frame.lane.key)
        if not self._recall(frame, position, asked):
            await self.new_show(frame, position, asked)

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
        if then.kind not in (now, RunBudgetSpent.__name__):
            message = f"this branch ended in {then.kind}, and no longer does"
            raise self.diverged(f"{group}.{index}", message)

    def _recall(self, frame: Frame, position: str, asked: Record) -> Record | None:
        """The effect's record, if it has one. One that holds an error raises it."""
        record = self.unplayed.pop(position, None)
        if record is None:
            if frame.lane.halted:
                raise Halted
            if self._unplayed_in.get(asked.lane):
                message = f"the code makes {_describe(asked)}, which the run did not"
                raise self.diverged(position, message)
            return None
        self._unplayed_in[record.lane] -= 1
        alike = (record.kind, record.name) == (asked.kind, asked.name)
        if not (alike and same(record.asked, asked.asked)):
            raise self.diverged(
                position,
                f"the run made {_describe(record)}, but the code makes "
                f"{_describe(asked)}",
            )
        if record.error:
            raise record.error.revive()
        return record

    def diverged(self, position: str, how: str) -> Diverged:
        error = Diverged(f"run {self.run_id} diverges at {position}: {how}")
        error.positions = (position,)
        self.divergence = self.divergence or error
        return error

    def check_all_played(self, ending: str) -> None:
        if self.divergence:
            raise self.divergence
        for position, record in self.unplayed.items():
            how = f"the run made {_describe(record)}, but the code {ending} without it"
            raise self.diverged(position, how)

    async def new_tool(self, frame: Frame, asked: Record, *, again: bool) -> object:
        raise Paused(self.run_id)

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: Record
    ) -> CheckedReply:
        raise Paused(self.run_id)

    async def new_back_off(self, frame: Frame, after: str, seconds: float) -> None:
        pass

    async def new_human(
        self, frame: Frame, request: HumanRequest, asked: Record
    ) -> Settlement:
        raise Paused(self.run_id)

    async def new_show(self, frame: Frame, position: str, asked: Record) -> None:
        raise Paused(self.run_id)

    async def new_branch_end(self, branch: str, error: Exception | None) -> None:
        pass
