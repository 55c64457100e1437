"""The Effects of a run inside a workflow: activities, updates and timers.

An attempt after a retry plays back the run's records first, as it would on SQLite.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from temporalio import workflow
from temporalio.common import RawValue

from ..deciding.exchange import CheckedReply, TurnRequest
from ..deciding.menu import menu_of
from ..declared.limits import Limits
from ..durable.news import News
from ..durable.playback import Playback
from ..durable.records import Commit, Record, within
from ..errors import RunFailed, Stopped
from ..events import Event, Text
from ..provider import Message
from ..requests import HumanRequest, Settlement
from ..running.budget import Budget
from ..running.clock import Clock
from ..running.judging import expiry
from ..running.lanes import Halted
from . import wire
from .outbox import Outbox
from .wire import Decision, Entry, Excerpt, Job, pack

if TYPE_CHECKING:
    from ..running.frames import Frame

# How often an idempotent call may lose its worker before an operator has to look.
_IDEMPOTENT_ATTEMPTS = 5


class WorkflowClock(Clock):
    def now(self) -> float:
        return workflow.time()

    monotonic = now

    async def sleep(self, seconds: float) -> None:
        if seconds > 0:
            await workflow.sleep(seconds)


class WatchedBudget(Budget):
    """A run's clock halts exactly when all its branches wait for people."""

    resting = False

    def start_clock(self) -> None:
        self.resting = False
        super().start_clock()

    def halt_clock(self) -> None:
        self.resting = True
        super().halt_clock()


class WorkflowEffects(Playback):
    keeps_events = True

    def __init__(
        self,
        outbox: Outbox,
        limits: Limits,
        idempotent: frozenset[str],
        gate: Callable[[], None],
    ) -> None:
        """`gate` raises if this attempt must not go on. It stands wherever the run
        wakes or acts, so that changed code never gets further than the history."""
        run = outbox.ledger.run
        super().__init__(WorkflowClock(), run)
        self.earlier_events = len(outbox.events)
        self._events = outbox.events
        self.budget = WatchedBudget(limits, self.clock, run.usage, dict(run.credits))
        self._outbox = outbox
        self._ledger = outbox.ledger
        self._idempotent = idempotent
        self._gate = gate
        self._code = wire.digest(run.pin.code)
        self._news = News(outbox.events)
        self._failed_groups = {branch.rpartition(".")[0] for branch in run.failures}
        self._waiting: dict[str, asyncio.Event] = {}
        # By an agent's position: its conversation, and how much the history has.
        self._sent: dict[str, tuple[list[Message], int]] = {}

    async def new_tool(self, frame: Frame, asked: Record, *, again: bool) -> object:
        tool, agent = frame.declaration, frame.agent.qualified if frame.agent else None
        job = Job(position=frame.position, asked=asked, code=self._code, agent=agent)
        attempts = _IDEMPOTENT_ATTEMPTS if asked.name in self._idempotent else 1
        try:
            result = await self._perform(frame, job, f"a call of {tool!r}", attempts)
        except asyncio.CancelledError:
            frame.run.cut_short.append(tool)
            raise
        return tool.result.decode(result, 0, False)

    async def turn(
        self, frame: Frame, position: str, request: TurnRequest
    ) -> CheckedReply:
        try:
            return await super().turn(frame, position, request)
        finally:
            self._sent[frame.position] = request.conversation, request.length

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: Record
    ) -> CheckedReply:
        assert frame.agent
        self._news.turn_begins(position)
        _, start = self._sent.get(frame.position, (None, 0))
        job = Job(
            position=position,
            asked=asked,
            code=self._code,
            excerpt=Excerpt(frame.position, start, request.conversation[start:]),
            attempt=request.attempt,
            closing=request.tools is not menu_of(frame.agent).everything,
        )
        said = await self._perform(frame, job, f"a turn of {frame.agent!r}")
        return msgspec.convert(said, CheckedReply)

    def unsent(self, conversation: list[Message]) -> Excerpt:
        """The end of a conversation, which came after its last turn."""
        return next(
            Excerpt(position, start, conversation[start:])
            for position, (messages, start) in self._sent.items()
            if messages is conversation
        )

    async def new_back_off(self, frame: Frame, after: str, seconds: float) -> None:
        await frame.lane.interruptible(self.clock.sleep(seconds))
        self._gate()

    async def new_show(self, frame: Frame, position: str, asked: Record) -> None:
        job = Job(position=position, asked=asked, code=self._code)
        await self._perform(frame, job, "a `show`")

    async def _perform(
        self, frame: Frame, job: Job, what: str, attempts: int = 1
    ) -> Any:
        packed = pack(job)
        async with self._outbox.slots:
            await self._may_begin(frame, job.position, what, packed)
            reply = await self._outbox.perform(job, packed, attempts)
        self._gate()
        if reply.error:
            raise reply.error.revive()
        return reply.result

    async def _may_begin(
        self, frame: Frame, position: str, what: str, packed: RawValue
    ) -> None:
        await self._outbox.pace(packed)
        if frame.lane.halted:
            raise Halted
        self._gate()
        self._outbox.check(what, packed)
        self._news.moved_on(position)

    async def new_human(
        self, frame: Frame, request: HumanRequest, asked: Record
    ) -> Settlement:
        position = request.position
        if known := self._ledger.requests.get(position):
            request = known.request  # it keeps its first deadline
        if known is None or known.state == "withdrawn":
            entry = Entry(opened=(request, asked.name, asked.lane))
            await self._may_begin(frame, position, "a request", pack(entry))
            self._outbox.write(entry)
        await frame.lane.away(self._until_settled(request))
        self._gate()
        record = self._ledger.run.records[position]
        if record.error:
            raise record.error.revive()
        return msgspec.convert(record.result, Settlement)

    async def _until_settled(self, request: HumanRequest) -> None:
        position, deadline = request.position, request.deadline
        if self._ledger.requests[position].state != "open":
            return
        self._gate()
        woken = self._waiting[position] = asyncio.Event()
        left = max(deadline.timestamp() - self.clock.now(), 0.001) if deadline else None
        with suppress(TimeoutError):
            async with asyncio.timeout(left):
                await woken.wait()
        if not woken.is_set() and self._ledger.requests[position].state == "open":
            self._outbox.write(Entry(decided=Decision(position, expiry(request))))

    def wake(self, position: str | None = None) -> None:
        """End the wait for one request, or for all."""
        for each in list(self._waiting) if position is None else [position]:
            if woken := self._waiting.pop(each, None):
                woken.set()

    async def new_branch_end(self, branch: str, error: Exception | None) -> None:
        if isinstance(error, RunFailed | Stopped):
            self._failed_groups.add(branch.rpartition(".")[0])
            commit = Commit(failures={branch: wire.stored(error)})
            self._outbox.write(Entry(commit=commit))
        # A function spends nothing, yet must replay.
        if branch not in self._ledger.run.credits:
            self.budget.changed.setdefault(branch, [0, 0, 0, 0, 0])

    async def withdraw(self, group: str) -> None:
        # One that was only halted, say by a set-up fault, still wants its answers.
        if group in self._failed_groups:
            positions = (request.position for request in self._ledger.open_requests)
            if inside := tuple(p for p in positions if within(p, group)):
                self._outbox.write(Entry(withdrawn=inside))

    def note(self, event: Event) -> bool:
        if isinstance(event, Text):
            is_news = self._news.is_live(event.position)
        else:
            is_news = self._news.admits(event)
        if is_news:
            self._events.append(event)
        return is_news
