"""Begins and continues stored runs, each under its claim."""

import asyncio
import weakref
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ...deciding.closing import LOST_TURN
from ...declared.declarations import Declaration
from ...errors import CodeChanged, RunConflict, UnknownRun
from ...running.preflight import check_launch
from ...running.setup import Launch, Setup
from .. import recovery
from ..code import build_id, declaration_named
from ..launches import StoredLaunch
from ..records import FINAL, Chained, Status, StoredRun
from ..replaying import Rehearsal, repeat
from ..store import Admission
from ..stored_errors import StoredError
from . import sessions
from .attempts import Attendant, DecidedMeanwhile, ParkedAttempts, StoredAttempt
from .blobs import Chains
from .claims import Claim
from .commits import Committer, DrivenRuns, conflict
from .inbox import Inbox
from .loading import LoadedRun, Loader
from .preparing import hold, launch_today, move, prepare
from .storage import Rest, Scope, SessionRow, Storage

# An owner lets go just after its last commit, and a quick caller can come in between.
_LETTING_GO_NAPS = (0.001, 0.004, 0.015, 0.06, 0.25)


class Runner:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.chains = Chains(storage)
        self.inbox = Inbox(storage)
        self.loader = Loader(storage, self.chains, self.inbox)
        self.parked = ParkedAttempts()
        weakref.finalize(self, self.parked.discard_all)
        self._driven = DrivenRuns()
        self._builds: Sequence[str] = ()

    async def builds(self) -> Sequence[str]:
        """Those up to this one, which the store now counts as used."""
        if not self._builds:
            self._builds = await self.storage.builds(build_id())
        return self._builds

    async def try_to_claim(self, run_id: str, *, new: bool = False) -> Claim | None:
        if await self.storage.claim(run_id, new=new):
            return Claim(self.storage, run_id, self._driven)
        return None

    async def claim(self, run_id: str) -> Claim:
        naps = list(_LETTING_GO_NAPS)
        while not (claim := await self.try_to_claim(run_id)):
            if not naps or (await self.loader.row(run_id)).status == "running":
                raise RunConflict(f"run {run_id} is running now")
            await asyncio.sleep(naps.pop(0))
        return claim

    # Beginning.

    async def call(self, setup: Setup, launch: Launch, new: bool) -> object:
        await self.builds()
        if not new and await self.storage.run(launch.id):
            (await self.loader.pin(launch.id)).refuse_other(launch)
            return await self.resume(setup, launch.entry, launch.id, False, False)
        if not (claim := await self.try_to_claim(launch.id, new=True)):
            raise RunConflict(f"run {launch.id} is running now")
        async with claim:
            if len(self._driven.ids) > 1:
                await asyncio.sleep(0)  # runs that start together then share commits
            log = claim.committer(setup, _new_run(setup, launch, "running"))
            await self._attach(setup, launch, log)
            if log.session:
                log.run.pin = await self.loader.with_chains(log.run.pin, log.chained)
                launch = replace(launch, history=log.run.pin.history)
            host, session = Attendant(), log.session and log.session.row
            with suppress(DecidedMeanwhile):
                return await self._attempt(setup, launch, log, host, session)
            return await self.go_on(setup, claim, host)

    async def start(
        self, setup: Setup, launch: Launch, trigger: str | None, runs_a_day: int | None
    ) -> Admission:
        check_launch(launch)
        await self.builds()
        loaded = _new_run(setup, launch, "accepted", trigger)
        log = Committer(self.storage, loaded, setup.config.clock, DrivenRuns())
        try:
            await self._attach(setup, launch, log)
            change = log.take()
            change.rest, change.runs_a_day = Rest("accepted", 0), runs_a_day
            outcome = await self.storage.write(change)
            if error := conflict(launch.id, outcome):
                raise error
            return "over_limit" if outcome == "over_limit" else "accepted"
        except RunConflict:  # a repeat meets its own id, or the session that it opened
            if not await self.storage.run(launch.id):
                raise
        (await self.loader.pin(launch.id)).refuse_other(launch)
        return "repeated"

    async def _attach(self, setup: Setup, launch: Launch, log: Committer) -> None:
        """Prepare a new run's first commit, with its history and its session."""
        log.pending.pin, log.pending.build = log.run.pin, build_id()
        if not (launch.history or launch.session):
            return
        scope = Scope(launch.id, launch.session)
        given = {
            agent: await self.chains.store(log.packer, scope, messages)
            for agent, messages in launch.history.items()
            if messages
        }
        log.chained = Chained(given)
        if launch.session:
            if row := await self.storage.session(launch.session):
                sessions.check_owner(row, launch)
                if row.open_run and await self.wind_up(setup, row.open_run):
                    row = await self.storage.session(launch.session)
            log.session, log.chained = sessions.joined(
                launch.session, row, launch, given
            )
        log.pending.chained = log.chained

    # Continuing.

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        retry: bool,
        accept_changes: bool,
    ) -> object:
        row = await self.loader.row(run_id)
        if row.entry != entry.qualified:
            raise RunConflict(f"run {run_id} began at {row.entry}, not {entry!r}")
        if row.status in FINAL:  # nothing will be written again, so it needs no claim
            return await repeat(setup, entry, (await self.loader.run(run_id)).run)
        async with await self.claim(run_id) as claim:
            return await self.go_on(setup, claim, Attendant(), retry, accept_changes)

    async def go_on(
        self,
        setup: Setup,
        claim: Claim,
        attendant: Attendant,
        retry: bool = False,
        accept_changes: bool = False,
    ) -> object:
        if parked := self.parked.take(claim.run_id):
            with suppress(DecidedMeanwhile), self.parked.keeping(parked):
                if parked.unpark(setup, attendant, await self.loader.row(claim.run_id)):
                    claim.log = parked.log
                    return await parked.drive()
        builds = await self.builds()
        while True:
            loaded = await self.loader.run(claim.run_id)
            run, log = loaded.run, claim.committer(setup, loaded)
            if recovery.is_over(run, retry):
                return await repeat(setup, declaration_named(run.entry), run)
            try:
                launch = await prepare(setup, log, builds, retry, accept_changes)
            except CodeChanged as error:
                await hold(log, loaded, error)
                raise
            session = await self._session_of(log)
            with suppress(DecidedMeanwhile):
                return await self._attempt(setup, launch, log, attendant, session)
            retry = False

    async def requeue(
        self, setup: Setup, run_id: str, retry: bool, accept_changes: bool
    ) -> None:
        await self.loader.row(run_id)
        async with await self.claim(run_id) as claim:
            loaded = await self.loader.run(run_id)
            run, log = loaded.run, claim.committer(setup, loaded)
            if recovery.is_over(run, retry):
                raise RunConflict(f"run {run_id} has ended: it is {run.status}")
            calls = recovery.unsafe_calls(run.unknown_calls, setup.config)
            if calls and not retry and run.status == "unknown":
                raise recovery.outcome_unknown(run, calls)
            again = [*recovery.failed_effects(run, retry), *(calls if retry else ())]
            try:
                launch, builds = launch_today(setup, run), await self.builds()
                await move(setup, log, builds, launch, again, accept_changes)
            except CodeChanged as error:
                await hold(log, loaded, error)
                raise
            await self._session_of(log)
            waiting = run.status in ("accepted", "paused")
            await log.rest(Rest(run.status if waiting else "interrupted", 0))

    async def _session_of(self, log: Committer) -> SessionRow | None:
        """The run's session, which a retry of a failed run opens again."""
        if (run := log.run).session is None:
            return None
        row = await self.storage.session(run.session)
        if row and row.open_run == run.id:
            return row
        log.session = sessions.rejoined(row, run)
        return log.session.row

    async def _attempt(
        self,
        setup: Setup,
        launch: Launch,
        log: Committer,
        attendant: Attendant,
        session: SessionRow | None,
    ) -> object:
        attempt = StoredAttempt(
            setup, launch, log, attendant, self.inbox, self.chains, session
        )
        if not attempt.may_park:
            return await attempt.drive()
        with self.parked.keeping(attempt):
            return await attempt.drive()

    # For operators.

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        await self.loader.row(run_id)
        async with await self.claim(run_id) as claim:
            loaded = await self.loader.run(run_id)
            run, log = loaded.run, claim.committer(setup, loaded)
            if run.status in ("done", "stopped"):
                raise RunConflict(f"run {run_id} has ended: it is {run.status}")
            log.pending = recovery.supplying(run, setup.config, position, result)
            run.apply(log.pending)
            rest = Rest("interrupted", None if run.abandoned else 0)
            if calls := recovery.unsafe_calls(run.unknown_calls, setup.config):
                rest = Rest("unknown")
                log.pending.error = StoredError.of(recovery.outcome_unknown(run, calls))
            if run.status == "cancelled" and run.session:
                row = await self.storage.session(run.session)
                if row and sessions.is_latest(row, run_id):
                    log.session = await self._with_part_of(setup, row, loaded)
            await log.rest(rest)

    async def wind_up(self, setup: Setup, run_id: str) -> bool:
        """Give a cancelled run's session its part, unless its driver has or will."""
        with suppress(UnknownRun):
            row = await self.loader.row(run_id)
            if row.status != "cancelled" or row.session is None:
                return False
            if claim := await self.try_to_claim(run_id):
                async with claim:
                    await self._close_session(setup, claim, row.session)
        return True

    async def _close_session(self, setup: Setup, claim: Claim, session_id: str) -> None:
        row = await self.storage.session(session_id)
        if row is None or row.open_run != claim.run_id:
            return
        loaded = await self.loader.run(claim.run_id)
        log = claim.committer(setup, loaded)
        log.session = await self._with_part_of(setup, row, loaded)
        await log.mark(None)

    async def _with_part_of(
        self, setup: Setup, row: SessionRow, cancelled: LoadedRun
    ) -> sessions.SessionChange:
        run = cancelled.run
        messages: Sequence[object] | None = None  # the session keeps what it has
        try:
            await (rehearsal := Rehearsal(run, setup.config)).play()
            if run.pin.changes():
                rehearsal.check_all_played("ends")
            messages = rehearsal.state.messages(rehearsal.state.launch.entry)
        except CodeChanged:
            if row.open_run and run.records:
                messages = [*run.pin.history.get(run.entry, ()), *LOST_TURN]
        facts = [*run.pin.facts, *run.facts]
        chained = cancelled.chained
        return sessions.closed(row, self.chains, run, chained, messages, facts)


def _new_run(
    setup: Setup, launch: Launch, status: Status, trigger: str | None = None
) -> LoadedRun:
    pin, now = StoredLaunch.of(launch), setup.config.clock.now()
    run = StoredRun(
        id=pin.id,
        status=status,
        entry=pin.entry,
        labels=pin.labels,
        trigger=trigger,
        created=now,
        updated=now,
        session=pin.session,
        pin=pin,
    )
    return LoadedRun(run)
