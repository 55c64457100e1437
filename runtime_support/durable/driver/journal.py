"""A stored run's Effects: play back what is recorded, and do and record the rest.

An effect's beginning is committed before it starts. Its end goes along with the next
commit, since only pure code comes between the two.
"""

import asyncio

from msgspec.structs import replace

from ...deciding.exchange import CheckedReply, TurnRequest
from ...errors import (
    AuthorityError,
    BudgetOutcomeUnknown,
    CheckOutcomeUnknown,
    DecisionRefused,
    OutcomeUnknown,
    Paused,
    RunFailed,
    SetupError,
    StoreError,
    TbError,
)
from ...events import Event, Piece
from ...requests import HumanRequest, Settlement
from ...running.asking import ask_inline
from ...running.budget import TOOL_CALL
from ...running.completing import complete
from ...running.effects import Owed
from ...running.failures import ends_for_good
from ...running.frames import Frame
from ...running.handling import handle, result_json
from ...running.judging import Vet, expiry
from ...running.lanes import Halted
from ...running.ledger import Fact, Moment
from ...running.live import LiveEffects
from ...running.setup import Setup
from .. import asked as asked_of
from ..comparing import difference
from ..playback import Playback, call_of
from ..records import StoredEffect, StoredRequest, around, within
from ..recovery import cancellation
from ..stored_errors import StoredError
from .commits import Committer
from .event_filter import EventFilter
from .inbox import Inbox, row_of
from .parking import ParkingAttempt
from .stopping import GracefulStop

# How often a request that `human=` is thinking about is looked up in the store.
_LOOK_SECONDS = 0.25
_LOOKS_A_SECOND = 100  # at most, however many requests a run has open


def _is_internal(sink: object) -> bool:
    """The server's own sinks tell nobody of an event before it is stored."""
    return getattr(sink, "is_internal", False)


class Journal(Playback):
    keeps_events = True

    def __init__(self, setup: Setup, log: Committer, inbox: Inbox) -> None:
        run = log.run
        super().__init__(setup.config.clock, run)
        self.parking: ParkingAttempt | None = None
        self.earlier_events = log.last_event
        self._log = log
        self._inbox = inbox
        # The calls that may have acted and have no outcome, by position.
        self.unknown_calls = run.unknown_calls if run.records else {}
        self._requests: dict[str, StoredRequest] = {}  # by position
        self._open: dict[str, str] = {}  # the ids of those that are open
        for stored in run.requests:
            self._requests[stored.request.position] = stored
            if stored.state == "open":
                self._open[stored.request.position] = stored.request.id
        self._failed_groups = set(map(around, run.failures))
        self._owed = dict(run.owed)
        self._filter = EventFilter(run.events)
        self.serve(setup)

    def serve(self, setup: Setup) -> None:
        """A parked run may go on for another caller."""
        sinks = setup.config.sinks + setup.options.sinks
        self._has_sinks = bool(sinks) and not all(map(_is_internal, sinks))
        self._payloads = setup.config.trace_payloads
        # Otherwise each event is news, and is stored as it is.
        replays = self._run.events or self._run.records
        self._sifts = bool(replays or self._payloads or setup.options.stream)

    async def new_tool(
        self, frame: Frame, asked: StoredEffect, *, again: bool
    ) -> object:
        if frame.passage and frame.passage.objection:
            raise self._objected(frame, asked, frame.passage.objection)
        position, budget = frame.position, frame.run.budget
        repeats = again or (position in self._retried and self.was_unknown(frame))
        if budget.limits.max_run_ms:
            asked = replace(asked, began_ms=budget.run_ms())
        if again:  # it was in flight, so it finishes even in a halted lane
            self._filter.moved_on(position)
            await self._commit(frame)
        else:
            await self._begin(frame, position, asked)
        if position in self.to_repeat:
            self._repeated(position)
            frame.lane.spare_no_more()
        may_have_acted = repeats and not asked.read_only
        self.unknown_calls.pop(position, None)
        try:
            result = await handle(frame, may_have_acted)
            self._end(position, asked, result_json(frame, result))
        except BaseException as error:
            self._broke_off(frame, asked, error, may_have_acted)
            if self._has_sinks and isinstance(error, RunFailed):
                await self._commit_for_sinks(frame)
            raise
        if self._has_sinks:
            if frame.passage:  # in the same commit, which may be this attempt's last
                frame.passage.succeeded(frame, result)
            await self._commit_for_sinks(frame)
        return result

    def _repeated(self, position: str) -> None:
        self.to_repeat = {p: key for p, key in self.to_repeat.items() if p != position}

    def _broke_off(
        self,
        frame: Frame,
        call: StoredEffect,
        error: BaseException,
        may_have_acted: bool,
    ) -> None:
        position = frame.position
        if isinstance(error, OutcomeUnknown):
            self._leave_unknown(position, call, error)
        elif isinstance(error, RunFailed):
            self._end(position, call, error=error)
        elif may_have_acted or position in frame.run.unsettled:
            self.unknown_calls[position] = call
        else:
            self._take_back(position)

    def refusal(self, frame: Frame, spent: TbError) -> TbError:
        """A retry that cannot be made settles nothing."""
        if not self.was_unknown(frame):
            return spent
        unknown = BudgetOutcomeUnknown(
            f"{spent.message}, so a call of {frame.declaration.name} that may have "
            "acted was not tried again"
        )
        unknown.positions = (frame.position,)
        self._leave_unknown(frame.position, call_of(frame), unknown)
        frame.lane.count_as_paid(TOOL_CALL)  # or a supplied result could not replay
        return unknown

    def _objected(self, frame: Frame, call: StoredEffect, why: TbError) -> TbError:
        unknown = CheckOutcomeUnknown(
            f"a call of {frame.declaration.name} that may have acted was not tried "
            f"again, since a check now fails: {why.message}",
            source=why.source,
        )
        unknown.positions = (frame.position,)
        self._leave_unknown(frame.position, call, unknown)
        return unknown

    @property
    def unsettled_calls(self) -> dict[str, StoredEffect]:
        return self.unknown_calls | {p: self._run.repeating[p] for p in self.to_repeat}

    def leave_all_unknown(self, why: TbError) -> None:
        for key in self.to_repeat.values():  # or a supplied result could not replay
            credit = self._log.pending.credits[key] = [*self._run.credits[key]]
            credit[TOOL_CALL] += 1
        for position, call in self.unsettled_calls.items():
            self._leave_unknown(position, call, why)

    def _leave_unknown(self, position: str, call: StoredEffect, why: TbError) -> None:
        """Only an operator can settle this call now."""
        call = replace(call, error=StoredError.of(why))
        self._repeated(position)
        self._log.pending.records[position] = self.unknown_calls[position] = call

    async def _commit_for_sinks(self, frame: Frame) -> None:
        """A sink is the host's code, so it hears of a result only once it is stored."""
        # Cut short here, a body would never come to owe this call's undo.
        with frame.run.budget.unalarmed():
            await self._log.commit(frame.lane.key)

    async def before_another_attempt(self, frame: Frame, seconds: float) -> None:
        await self.clock.sleep(seconds)
        await self._commit(frame)

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: StoredEffect
    ) -> CheckedReply:
        if self._sifts:
            self._filter.turn_begins(position)
        await self._begin(frame, position, asked)
        try:
            reply = await complete(frame, request)
        except RunFailed as error:
            self._end(position, asked, error=error)
            raise
        except SetupError:
            self._take_back(position)
            raise
        self._end(position, asked, reply)
        return reply

    async def new_back_off(self, frame: Frame, after: str, seconds: float) -> None:
        await self._commit(frame)
        await LiveEffects.back_off(self, frame, after, seconds)

    async def new_show(self, frame: Frame, position: str, asked: StoredEffect) -> None:
        await self._begin(frame, position, replace(asked, ended=True))
        try:
            await LiveEffects.show(self, frame, position, asked.asked)
        except SetupError:
            self._take_back(position)
            raise

    async def new_human(
        self, frame: Frame, request: HumanRequest, vet: Vet | None, asked: StoredEffect
    ) -> Settlement:
        log, position = self._log, request.position
        if stored := self._requests.get(position):
            # What the person saw is the row, so that too must be what is asked now.
            request = stored.request
            if difference(asked_of.of_person(request), asked.asked):
                message = f"the store is damaged: request {request.id} is altered"
                raise StoreError(message)
        if stored is None or stored.state == "withdrawn":
            log.pending.records[position] = asked
            log.opened.append(row_of(StoredRequest(request), log.packer))
            self._open[position] = request.id
            await self._commit(frame)
        settlement = stored.settlement if stored else None
        if settlement is None:
            settlement = await self._settle(frame, request, vet, asked)
        self._open.pop(position, None)
        self._end(position, asked, settlement)
        return settlement

    async def _settle(
        self, frame: Frame, request: HumanRequest, vet: Vet | None, asked: StoredEffect
    ) -> Settlement:
        while frame.run.config.human is None and not request.overdue(self.clock.now()):
            paused = Paused(self.run_id, [request])
            if not (self.parking and self.parking.can_park(frame)):
                raise paused
            await self.parking.park(frame, paused)
            stored = await self._inbox.get(request.id)
            if stored.settlement:
                return stored.settlement
            request = stored.request
        ours: Settlement | None
        if request.overdue(self.clock.now()):
            ours = expiry(request)
        else:
            try:
                ours = await frame.lane.away(self._ask_while_open(frame, request, vet))
            except AuthorityError as error:
                self._end(request.position, asked, error=error)
                await self._withdraw(request.position)
                raise
        settlement = ours and (await self._inbox.settle(request.id, ours)).settlement
        if settlement is None:
            raise self._cancelled()
        return settlement

    def _cancelled(self) -> TbError:
        """Nothing else withdraws a request from outside."""
        self._log.cancelled = True
        return cancellation(self.run_id)

    async def _ask_while_open(
        self, frame: Frame, request: HumanRequest, vet: Vet | None
    ) -> Settlement | None:
        """Ask `human=` until the store has a decision, or the run is cancelled."""

        async def find_vet(_: HumanRequest) -> Vet | None:
            return vet

        async def respond(response: object) -> Settlement | HumanRequest:
            """Each approval is stored at once, to add up with those from elsewhere."""
            try:
                now = self.clock.now
                stored = await self._inbox.decide(request.id, response, now, find_vet)
            except DecisionRefused:
                if (stored := await self._inbox.get(request.id)).state == "open":
                    raise
            if stored.state == "withdrawn":
                raise self._cancelled()
            return stored.settlement or stored.request

        asking = asyncio.ensure_future(ask_inline(frame, request, vet, respond))
        try:
            while True:
                nap = max(_LOOK_SECONDS, len(self._open) / _LOOKS_A_SECOND)
                await asyncio.wait([asking], timeout=nap)
                if asking.done():
                    return asking.result()
                if (stored := await self._inbox.get(request.id)).state != "open":
                    return stored.settlement
        finally:
            asking.cancel()
            await asyncio.gather(asking, return_exceptions=True)

    def new_moment(self, frame: Frame, position: str, asked: StoredEffect) -> Moment:
        moment = super().new_moment(frame, position, asked)
        self._end(position, asked, moment)
        return moment

    def add_fact(self, fact: Fact) -> None:
        self.facts.append(fact)
        self._log.pending.facts.append(fact)

    def owe(self, position: str, owed: Owed | None) -> None:
        super().owe(position, owed)
        if self._owed.pop(position, None) != owed:
            self._log.pending.owed[position] = owed
        if owed:
            self._owed[position] = owed

    async def new_branch_end(self, branch: str, error: Exception | None) -> None:
        log = self._log
        if branch not in log.lanes:  # a function spends nothing, yet must replay
            log.pending.credits.setdefault(branch, [0, 0, 0, 0, 0])
        if isinstance(error, TbError) and ends_for_good(error) and not log.cancelled:
            self._failed_groups.add(around(branch))
            log.pending.failures[branch] = StoredError.of(error)
        # A commit would start the clock, and a replay has nothing new to keep.
        is_replay = (
            log.budget and log.budget.replaying and not log.pending.failures.get(branch)
        )
        if (log.pending.records or log.pending.failures) and not is_replay:
            await log.commit(branch)

    async def withdraw(self, group: str) -> None:
        # One that was only halted, say by a set-up fault, still wants its answers.
        if group in self._failed_groups:
            await self._withdraw(group)

    async def _withdraw(self, outer: str) -> None:
        if ids := [self._open.pop(p) for p in list(self._open) if within(p, outer)]:
            self._log.withdrawn += ids
            await self._log.commit()

    def note(self, event: Event) -> bool:
        if self._sifts:
            if self.parking:
                self.parking.saw(event)
            if isinstance(event, Piece):
                return self._filter.is_live(event.position)
            if not self._filter.admits(event):
                return False
            if self._payloads and event.payloads:
                event = replace(event, **dict.fromkeys(event.payloads))
        self._log.events.append(event)
        return True

    async def _begin(self, frame: Frame, position: str, record: StoredEffect) -> None:
        """Commit that an effect is starting, and take that back if it then may not."""
        log = self._log
        if self._sifts:
            self._filter.moved_on(position)
        log.pending.records[position] = record
        try:
            await log.commit(frame.lane.key)
            if log.cancelled:
                raise cancellation(self.run_id)
            if (budget := frame.run.budget).alarm and budget.seconds_left() <= 0:
                await asyncio.sleep(0)  # the alarm rings now, and not inside a handler
            if frame.lane.halted:
                raise Halted
        except BaseException:
            self._take_back(position)
            raise

    def _take_back(self, position: str) -> None:
        """The effect did not happen, so a resume starts it afresh."""
        self._log.pending.records[position] = None

    def _end(
        self,
        position: str,
        asked: StoredEffect,
        result: object = None,
        error: RunFailed | None = None,
    ) -> None:
        stored = StoredError.of(error) if error else None
        self._log.pending.records[position] = StoredEffect(
            asked.kind,
            asked.name,
            asked.asked,
            asked.lane,
            True,
            result,
            stored,
            asked.read_only,
        )

    async def _commit(self, frame: Frame) -> None:
        """Commit, and go no further if the run has been cancelled."""
        await self._log.commit(frame.lane.key)
        if self._log.cancelled:
            raise cancellation(self.run_id)


class StoppableJournal(Journal):
    """A worker's, whose tool calls and turns give way to a shutdown."""

    stop: GracefulStop

    async def new_tool(
        self, frame: Frame, asked: StoredEffect, *, again: bool
    ) -> object:
        if self.stop.must_wait:
            await self._hold(frame)
        with self.stop:
            return await super().new_tool(frame, asked, again=again)

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: StoredEffect
    ) -> CheckedReply:
        if self.stop.must_wait:
            await self._hold(frame)
        with self.stop:
            return await super().new_turn(frame, position, request, asked)

    async def _hold(self, frame: Frame) -> None:
        await self._commit(frame)
        await self.stop.hold()
