"""A stored run's Effects: play back what is recorded, and do and record the rest."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..deciding.exchange import CheckedReply, TurnRequest
from ..errors import (
    AuthorityError,
    HandlerError,
    InvalidValue,
    Paused,
    RunFailed,
    SetupError,
    Stopped,
    StoreError,
)
from ..events import Event, Text
from ..requests import HumanRequest, Settlement
from ..running.asking import ask_inline
from ..running.judging import expiry
from ..running.lanes import Halted
from ..running.live import LiveEffects
from ..stored_errors import StoredError
from ..values.json_form import to_json
from . import request_table
from .commits import Also, Committer
from .encoding import same
from .news import News
from .playback import Playback, asked_of_person
from .records import Record, StoredRun, within
from .recovery import cancellation

if TYPE_CHECKING:
    from ..running.frames import Frame
    from ..running.setup import Setup

# How often a request that `human=` is thinking about is looked up in the store.
_LOOK_SECONDS = 0.25
_LOOKS_A_SECOND = 100  # at most, however many requests a run has open


class Journal(Playback):
    keeps_events = True

    def __init__(self, setup: Setup, run: StoredRun, log: Committer) -> None:
        super().__init__(setup.config.clock, run)
        self.earlier_events = log.last_event
        self._log = log
        self._brake = setup.options.around_effect
        self._news = News(run.events)
        self._payloads = setup.config.trace_payloads
        self._requests = {stored.request.position: stored for stored in run.requests}
        self._open = {request.position: request.id for request in run.open_requests}
        self._failed_groups = {branch.rpartition(".")[0] for branch in run.failures}

    async def new_tool(self, frame: Frame, asked: Record, *, again: bool) -> object:
        async with self._brake():
            position = frame.position
            if again:  # it was in flight, so it finishes even in a halted lane
                self._news.moved_on(position)
                await self._commit(frame)
            else:
                await self._begin(frame, position, asked)
            try:
                result = await LiveEffects.tool(self, frame)
                self._end(position, asked, result_json(frame, result))
            except RunFailed as error:
                self._end(position, asked, error=error)
                await self._commit_tool_end(frame)
                raise
            except SetupError:
                self._take_back(position)
                raise
            await self._commit_tool_end(frame)
            return result

    async def _commit_tool_end(self, frame: Frame) -> None:
        # A model's next turn follows at once, and the commit before that serves both,
        # unless a trace sink, which is the host's code, comes in between.
        run, chosen_by = frame.run, frame.parent and frame.parent.declaration.qualified
        if (
            run.config.sinks or run.options.sinks
        ) or chosen_by not in run.launch.with_model:
            await self._log.commit(branch=bool(frame.lane.key))

    async def new_turn(
        self, frame: Frame, position: str, request: TurnRequest, asked: Record
    ) -> CheckedReply:
        async with self._brake():
            self._news.turn_begins(position)
            await self._begin(frame, position, asked)
            try:
                said = await LiveEffects.turn(self, frame, position, request)
            except RunFailed as error:
                self._end(position, asked, error=error)
                raise
            except SetupError:
                self._take_back(position)
                raise
            self._end(position, asked, said)
            return said

    async def new_back_off(self, frame: Frame, after: str, seconds: float) -> None:
        await self._commit(frame)
        await LiveEffects.back_off(self, frame, after, seconds)

    async def new_show(self, frame: Frame, position: str, asked: Record) -> None:
        await self._begin(frame, position, replace(asked, ended=True))
        try:
            await LiveEffects.show(self, frame, position, asked.asked)
        except SetupError:
            self._take_back(position)
            raise

    async def new_human(
        self, frame: Frame, request: HumanRequest, asked: Record
    ) -> Settlement:
        position, stored = request.position, self._requests.get(request.position)
        if stored:
            # What the person saw is the row, so that too must be what is asked now.
            request = stored.request
            if not same(asked_of_person(request), asked.asked):
                raise StoreError(
                    f"the store is damaged: request {request.id} is altered"
                )
        if stored is None or stored.state == "withdrawn":
            self._log.pending.records[position] = asked
            self._open[position] = request.id
            await self._commit(
                frame, lambda db, key: request_table.open_or_reopen(db, key, request)
            )
        settlement = stored.settlement if stored else None
        if settlement is None:
            settlement = await self._settle(frame, request, asked)
        self._open.pop(position, None)
        self._end(position, asked, settlement)
        return settlement

    async def _settle(
        self, frame: Frame, request: HumanRequest, asked: Record
    ) -> Settlement:
        ours: Settlement | None
        if request.overdue(self.clock.now()):
            ours = expiry(request)
        elif frame.run.config.human is None:
            raise Paused(self.run_id, [request])
        else:
            try:
                ours = await frame.lane.away(self._ask_while_open(frame, request))
            except AuthorityError as error:
                self._end(request.position, asked, error=error)
                await self._withdraw(request.position)
                raise
        if ours is None:
            raise cancellation(self.run_id)
        settlement: Settlement = await self._commit(
            frame, lambda db, _: request_table.settle(db, request.id, ours)
        )
        return settlement

    async def _ask_while_open(
        self, frame: Frame, request: HumanRequest
    ) -> Settlement | None:
        """Ask `human=` until the store has a decision, or the run is cancelled."""
        asking = asyncio.ensure_future(ask_inline(frame, request))
        try:
            while True:
                nap = max(_LOOK_SECONDS, len(self._open) / _LOOKS_A_SECOND)
                await asyncio.wait([asking], timeout=nap)
                if asking.done():
                    return asking.result()
                if (stored := await self._log.request(request.id)).state != "open":
                    self._log.cancelled |= stored.settlement is None
                    return stored.settlement
        finally:
            asking.cancel()
            await asyncio.gather(asking, return_exceptions=True)

    async def new_branch_end(self, branch: str, error: Exception | None) -> None:
        log = self._log
        if branch not in log.lanes:  # a function spends nothing, yet must replay
            log.budget.changed.setdefault(branch, [0, 0, 0, 0, 0])
        if isinstance(error, RunFailed | Stopped) and not log.cancelled:
            self._failed_groups.add(branch.rpartition(".")[0])
            log.pending.failures[branch] = StoredError.of(error)
        if log.pending.records or log.pending.failures:
            await log.commit(branch=True)

    async def withdraw(self, group: str) -> None:
        # One that was only halted, say by a set-up fault, still wants its answers.
        if group in self._failed_groups:
            await self._withdraw(group)

    async def _withdraw(self, outer: str) -> None:
        ids = [self._open.pop(p) for p in list(self._open) if within(p, outer)]
        if ids:
            await self._log.commit(lambda db, _: request_table.withdraw(db, ids))

    def note(self, event: Event) -> bool:
        if isinstance(event, Text):
            return self._news.is_live(event.position)
        if not self._news.admits(event):
            return False
        if self._payloads and event.payloads:
            event = replace(event, **dict.fromkeys(event.payloads))
        self._log.events.append(event)
        self._log.last_event = event.sequence
        return True

    async def _begin(self, frame: Frame, position: str, record: Record) -> None:
        """Commit that an effect is starting, and take that back if it then may not."""
        self._news.moved_on(position)
        self._log.pending.records[position] = record
        try:
            await self._commit(frame)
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
        asked: Record,
        result: object = None,
        error: RunFailed | None = None,
    ) -> None:
        stored = StoredError.of(error) if error else None
        self._log.pending.records[position] = Record(
            asked.kind, asked.name, asked.asked, asked.lane, True, result, stored
        )

    async def _commit(self, frame: Frame, also: Also | None = None) -> Any:
        """Commit, and go no further if the run has been cancelled."""
        result = await self._log.commit(also, branch=bool(frame.lane.key))
        if self._log.cancelled:
            raise cancellation(self.run_id)
        return result


def result_json(frame: Frame, result: object) -> object:
    try:
        return to_json(result)
    except InvalidValue as error:
        message = f"the result of {frame.declaration!r} has no JSON form"
        failure = HandlerError(f"{message}: {error.message}")
        failure.positions = (frame.position,)
        raise failure from None
