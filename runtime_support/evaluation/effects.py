"""A run under evaluation: the model is live, and tools and people are recorded.

What an earlier attempt paid for is played back. All is kept in a `StoredRun`, which can
be saved and opened like any exported run.
"""

from collections.abc import Callable, Container
from itertools import count
from typing import NamedTuple, NoReturn

from msgspec.structs import replace

from .. import events
from ..deciding.exchange import CheckedReply, TurnRequest
from ..declared.declarations import Declaration
from ..declared.limits import Usage
from ..durable.playback import Playback
from ..durable.records import Commit, StoredEffect, StoredRequest, StoredRun
from ..durable.stored_errors import StoredError
from ..errors import (
    ContextTooLong,
    DecisionRefused,
    OutcomeUnknown,
    Paused,
    ProviderError,
    RunFailed,
    SetupError,
    TbError,
    Unavailable,
)
from ..requests import HumanRequest, Settlement
from ..running.clock import Clock
from ..running.completing import complete
from ..running.failures import ends_for_good
from ..running.frames import Frame
from ..running.handling import handle
from ..running.judging import Vet
from ..running.ledger import Fact, Moment
from ..values import NOTHING, Mismatch
from .expectations import MadeCall
from .findings import Cause
from .recordings import RecordedCall, RecordedDecision, Recordings
from .spending import Spending

_MOST_ATTEMPTS = 8  # for a provider that never stops asking for another


class Unscored(SetupError):
    """The trial says nothing about the model. No `on failure` catches this."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause: Cause = cause


class Unprovided(SetupError):
    """The run came to something that its case does not provide for, so it fails."""


class Surroundings(NamedTuple):
    recordings: Recordings
    live: Container[Declaration]
    why_not_run: Callable[[Declaration], str]
    spending: Spending
    log: Callable[[Commit, float], None]


class TrialEffects(Playback):
    keeps_events = True

    def __init__(self, clock: Clock, run: StoredRun, around: Surroundings) -> None:
        super().__init__(clock, run)
        self.run = run
        # A group may report a sibling's outcome in the place of these.
        self.ended_by: Unscored | Unprovided | None = None
        self.outage: str | None = None  # the latest that it waited out
        self._around = around
        self._pending = Commit()
        self._calls: dict[str, tuple[MadeCall, RecordedCall | None]] = {}
        self._decisions: dict[str, RecordedDecision | None] = {}

    def _end_with(self, error: Unscored | Unprovided) -> NoReturn:
        if not isinstance(self.ended_by, Unscored):
            self.ended_by = error
        raise error from None

    def _record(
        self,
        position: str,
        asked: StoredEffect,
        result: object = None,
        error: TbError | None = None,
    ) -> None:
        stored = StoredError.of(error) if error else None
        record = replace(asked, ended=True, result=result, error=stored)
        self.run.records[position] = self._pending.records[position] = record

    def _log(self, frame: Frame, cost: float | None = None) -> None:
        """After what must not be done twice. The rest goes along with it."""
        self._pending.usage = Usage(run_ms=frame.run.budget.run_ms())
        self._around.log(self._pending, cost or 0.0)
        self._pending = Commit()

    async def tool(self, frame: Frame) -> object:
        # A call that is played back uses up its recording too.
        tool = frame.declaration
        call = MadeCall(tool, tool.arguments_json(frame.arguments))
        self._calls[frame.position] = call, self._around.recordings.take_call(call)
        return await super().tool(frame)

    async def new_tool(
        self, frame: Frame, asked: StoredEffect, *, again: bool
    ) -> object:
        (call, recorded), position = self._calls[frame.position], frame.position
        tool = call.target
        is_live = recorded is None and tool in self._around.live
        try:
            if is_live:
                result = await self._run_handler(frame, asked, again)
            else:
                result = recorded.play() if recorded else self._unrecorded(call)
            self._record(position, asked, tool.result.encode(result))
            return result
        except (RunFailed, OutcomeUnknown) as error:
            self._record(position, asked, error=error)
            raise
        finally:
            if is_live and not asked.read_only:
                self._log(frame)

    async def _run_handler(
        self, frame: Frame, asked: StoredEffect, again: bool
    ) -> object:
        tool, position = frame.declaration, frame.position
        if again and not frame.run.config.handlers[tool].repeatable:
            message = f"a call of {tool.name} was cut short, and may have acted"
            self._end_with(Unscored("tool", f"{message}: --fresh starts again"))
        if not asked.read_only:
            self._pending.records[position] = asked
            self._log(frame)
        try:
            return await handle(frame, again)
        except Unavailable as error:
            self._pending.records[position] = None
            self._end_with(Unscored("tool", error.message))

    def _unrecorded(self, call: MadeCall) -> object:
        others = [each.pattern for each in self._around.recordings.of(call.target)]
        if not others and call.target.result is NOTHING:
            return None
        if not others:
            why = self._around.why_not_run(call.target)
        elif any(pattern.fits(call) for pattern in others):
            why = "more often than the case records"
        else:
            nearest = min((each.nearest([call]) or "" for each in others), key=len)
            why = f"which the case does not record: {nearest}"
        self._end_with(Unprovided(f"it called {call}, {why}"))

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: StoredEffect
    ) -> CheckedReply:
        """An outage is waited out in here, where it takes none of the agent's steps."""
        for request.attempt in count():
            try:
                reply = await self._paid_for(frame, position, request)
                break
            except ContextTooLong as error:
                self._record(position, asked, error=error)
                raise
            except ProviderError as error:
                self.outage = error.message
                if error.retry_after is None or request.attempt + 1 == _MOST_ATTEMPTS:
                    self._end_with(Unscored("provider", error.message))
                await frame.lane.away(self.clock.sleep(error.retry_after))
        self._record(position, asked, reply)
        self._log(frame, reply.cost)
        return reply

    async def _paid_for(
        self, frame: Frame, position: str, request: TurnRequest
    ) -> CheckedReply:
        spending, cost = self._around.spending, None
        while spending.is_crowded:
            await frame.lane.away(self._room())
        if spending.is_spent:
            self._end_with(Unscored("cost", f"the limit of {spending.limit} is spent"))
        spending.begin()
        try:
            reply = await complete(frame, request)
            cost = reply.cost
            return reply
        finally:
            spending.end(cost)

    async def _room(self) -> None:
        while self._around.spending.is_crowded:
            await self._around.spending.change()

    async def human(
        self, frame: Frame, request: HumanRequest, vet: Vet | None
    ) -> Settlement:
        recordings = self._around.recordings
        self._decisions[request.position] = recordings.take_decision(
            request, frame.declaration
        )
        settled = await super().human(frame, request, vet)
        self.run.requests.append(StoredRequest(request, "settled", settled))
        return settled

    async def new_human(
        self, frame: Frame, request: HumanRequest, vet: Vet | None, asked: StoredEffect
    ) -> Settlement:
        if (decision := self._decisions[request.position]) is None:
            self.run.records[request.position] = asked
            self.run.requests.append(StoredRequest(request))
            raise Paused(self.run_id, [request])
        try:
            settled = decision.settle(request, vet)
        except (DecisionRefused, Mismatch) as refused:
            why = refused.problem if isinstance(refused, Mismatch) else refused.message
            self._end_with(Unprovided(f"a recorded decision does not fit: {why}"))
        self._record(request.position, asked, settled)
        return settled

    async def new_show(self, frame: Frame, position: str, asked: StoredEffect) -> None:
        self._record(position, asked)

    def new_moment(self, frame: Frame, position: str, asked: StoredEffect) -> Moment:
        moment = super().new_moment(frame, position, asked)
        self._record(position, asked, moment)
        return moment

    def add_fact(self, fact: Fact) -> None:
        for facts in (self.facts, self.run.facts, self._pending.facts):
            facts.append(fact)

    async def new_branch_end(self, branch: str, error: Exception | None) -> None:
        self.run.credits.setdefault(branch, [0, 0, 0, 0, 0])
        if isinstance(error, TbError) and ends_for_good(error):
            self.run.failures[branch] = StoredError.of(error)

    def note(self, event: events.Event) -> bool:
        self.run.events.append(event)  # type: ignore[arg-type]
        return True
