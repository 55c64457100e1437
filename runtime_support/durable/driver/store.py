"""The store contract, fulfilled over any `Storage`."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from typing import Self, get_args

from ...declared.declarations import Declaration
from ...errors import CodeChanged, DecisionRefused, RunConflict, SetupError, UnknownRun
from ...events import AnyEvent
from ...requests import Decider, HumanRequest, Response
from ...running.judging import Vet
from ...running.setup import Launch, Setup
from ..records import (
    Bulletin,
    Counts,
    Erased,
    RunSummary,
    Session,
    Status,
    StoredRequest,
    StoredRun,
    Totals,
)
from ..replaying import Rehearsal
from ..store import (
    MAX_CONCURRENCY,
    RETRY_OUTAGES_FOR,
    Admission,
    OpenContext,
    Store,
    Worker,
)
from . import checks, sessions
from .advancing import Advancer
from .loading import read_events, unknown_run
from .runner import Runner
from .storage import RunFilter, RunRow, Storage, is_id
from .worker import QueueWorker

_PRUNED_A_COMMIT = 500


class DrivenStore(Store):
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.runner = Runner(storage)
        self._working: set[QueueWorker] = set()

    # Driving.

    async def call(self, setup: Setup, launch: Launch, *, new: bool = False) -> object:
        return await self.runner.call(setup, launch, new)

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        *,
        retry: bool,
        accept_changes: bool,
    ) -> object:
        return await self.runner.resume(setup, entry, run_id, retry, accept_changes)

    async def start(
        self,
        setup: Setup,
        launch: Launch,
        *,
        trigger: str | None = None,
        max_runs_per_day: int | None = None,
    ) -> Admission:
        workers, admission = list(self._working), None
        for worker in workers:
            worker.expect(launch.id)
        try:
            admission = await self.runner.start(
                setup, launch, trigger, max_runs_per_day
            )
        finally:
            for worker in workers:
                if admission == "accepted":
                    worker.wake()
                else:
                    worker.forget(launch.id)
        return admission

    async def requeue(
        self,
        setup: Setup,
        run_id: str,
        *,
        retry: bool = False,
        accept_changes: bool = False,
    ) -> None:
        await self.runner.requeue(setup, run_id, retry, accept_changes)
        self._wake_workers()

    async def decide(
        self, setup: Setup, request_id: str, response: Response
    ) -> StoredRequest:
        inbox, now = self.runner.inbox, setup.config.clock.now
        decided = await inbox.decide(
            request_id, response, now, lambda request: self._vet(setup, request)
        )
        self._wake_workers()
        return decided

    async def _vet(self, setup: Setup, request: HumanRequest) -> Vet:
        """The check of an edit or a typed answer lives in the code that is waiting."""
        run = (await self.runner.loader.run(request.run_id, events=False)).run
        try:
            await (rehearsal := Rehearsal(run, setup.config)).play()
        except CodeChanged as error:
            why = error.message
        else:
            if vet := rehearsal.vets.get(request.position):
                return vet
            why = str(rehearsal.divergence or "its run no longer waits there")
        raise DecisionRefused(f"this code cannot check a value for {request.id}: {why}")

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        await self.runner.supply(setup, run_id, position, result)
        self._wake_workers()

    async def cancel(
        self, setup: Setup, run_id: str, *, idle_at: int | None = None
    ) -> None:
        now = setup.config.clock.now()
        status = (
            await self.storage.cancel(run_id, now, idle_at) if is_id(run_id) else None
        )
        if status is None:
            raise unknown_run(run_id)
        if status in ("done", "stopped"):
            raise RunConflict(f"run {run_id} has ended: it is {status}")
        if status != "cancelled":
            raise RunConflict(f"run {run_id} is no longer just waiting")
        await self.runner.wind_up(setup, run_id)

    def worker(
        self,
        setup: Setup,
        *,
        context: OpenContext | None = None,
        max_concurrency: int = MAX_CONCURRENCY,
        retry_outages_for: float = RETRY_OUTAGES_FOR,
    ) -> Worker:
        if not (type(max_concurrency) is int and max_concurrency > 0):
            raise SetupError(
                f"max_concurrency must be a positive number, not {max_concurrency!r}"
            )
        if not (isinstance(retry_outages_for, int | float) and retry_outages_for >= 0):
            raise SetupError(
                f"retry_outages_for takes seconds, not {retry_outages_for!r}"
            )
        runner, clock = self.runner, setup.config.clock
        advancer = Advancer(runner, setup, context, retry_outages_for)
        return QueueWorker(runner, advancer, clock, max_concurrency, self._working)

    def _wake_workers(self) -> None:
        for worker in list(self._working):
            worker.wake()

    # Reading.

    async def runs(
        self,
        *,
        status: Status | None = None,
        entry: str | None = None,
        labels: Mapping[str, str] | None = None,
        session: str | None = None,
        limit: int | None = None,
        before: str | None = None,
    ) -> list[RunSummary]:
        if status is not None and status not in get_args(Status):
            known = ", ".join(get_args(Status))
            raise SetupError(f"status: {status!r} is not one of {known}")
        if before is not None:
            await self.runner.loader.row(before)
        wanted = RunFilter(
            status=status,
            entry=entry,
            labels=checks.labels(labels),
            session=session,
            before=before,
            limit=checks.limit(limit),
        )
        if not all(name is None or is_id(name) for name in (entry, session)):
            return []
        return [row.summary() for row in await self.storage.runs(wanted)]

    async def due(self, now: float, limit: int | None = None) -> list[RunSummary]:
        """Runs that can go on: accepted, interrupted, decided or past a deadline."""
        most = checks.MOST if limit is None else checks.count("limit", limit)
        due = await self.storage.due(checks.moment("now", now), None, most)
        runs = sorted(due.runs, key=lambda run: (run.wake, run.created))
        return [row.summary() for row in runs[:most]]

    async def summary(self, run_id: str) -> RunSummary:
        return (await self.runner.loader.row(run_id)).summary()

    async def run(
        self, run_id: str, *, events: bool = True, files: bool = True
    ) -> StoredRun:
        run = (await self.runner.loader.run(run_id, events=events, files=files)).run
        run.pin = deepcopy(run.pin)  # later runs share its history
        return run

    async def events(
        self, run_id: str, after: int = 0, limit: int | None = None
    ) -> list[AnyEvent]:
        texts, after = None, min(max(after, 0), checks.MOST)
        if is_id(run_id):
            texts = await self.storage.event_rows(run_id, after, checks.limit(limit))
        if texts is None:
            raise unknown_run(run_id)
        return [e for e in read_events(run_id, texts) if e.sequence > after][:limit]

    async def request(self, request_id: str, *, files: bool = True) -> StoredRequest:
        return await self.runner.inbox.get(request_id, files)

    async def requests(
        self,
        now: float,
        *,
        labels: Mapping[str, str] | None = None,
        run_id: str | None = None,
        decider: Decider | None = None,
        after: str | None = None,
        limit: int | None = None,
        files: bool = True,
    ) -> list[HumanRequest]:
        now = checks.moment("now", now)
        if run_id is not None:
            await self.runner.loader.row(run_id)
        return await self.runner.inbox.page(
            now,
            checks.labels(labels),
            run_id,
            decider,
            after,
            checks.limit(limit),
            files,
        )

    async def session(self, session_id: str) -> Session:
        return await sessions.read(self.storage, self.runner.chains, session_id)

    async def usage(self, *, by: str | None = None) -> dict[str | None, Totals]:
        found: dict[str | None, Totals] = {}
        for labels, totals in await self.storage.totals():
            value = None if by is None else labels.get(by)
            found[value] = found.get(value, Totals()) + totals
        return dict(sorted(found.items(), key=lambda pair: (pair[0] is None, pair[0])))

    async def counts(self, now: float) -> Counts:
        return await self.storage.counts(checks.moment("now", now))

    async def builds(self) -> Sequence[str]:
        return await self.storage.builds()

    async def take_notices(
        self, now: float, *, hide_for: float, limit: int
    ) -> list[HumanRequest]:
        rows = await self.storage.take_notices(now, now + hide_for, limit)
        return [stored.request for stored in await self.runner.inbox.read(rows)]

    async def noticed(self, request_id: str) -> None:
        await self.storage.noticed(request_id)

    async def post(self, bulletin: Bulletin, now: float) -> None:
        await self.storage.post(bulletin, now)

    async def bulletins(
        self, topic: str, now: float, after: int = -1
    ) -> Sequence[Bulletin]:
        return await self.storage.bulletins(topic, now, after) if is_id(topic) else []

    # Housekeeping.

    async def ready(self) -> None:
        await self.storage.builds()

    async def export(self, run_id: str, path: str | os.PathLike[str]) -> None:
        (await self.runner.loader.run(run_id)).run.save(path)

    async def prune(self, *, before: float | datetime) -> int:
        pruned, after, before = 0, None, checks.moment("before", before)
        while ended := await self.storage.ended(before, after, _PRUNED_A_COMMIT):
            settled = [run for run in ended if await self._is_settled(run)]
            pruned += await self.storage.delete(settled)
            after = ended[-1].id
        await self.storage.wipe(thoroughly=False)
        return pruned

    async def _is_settled(self, row: RunRow) -> bool:
        """A cancelled run may have a call whose outcome is still unknown."""
        if row.status != "cancelled":
            return True
        with suppress(UnknownRun):  # another prune was quicker
            return not (await self.run(row.id, events=False, files=False)).unknown_calls
        return False

    async def erase(
        self, *, labels: Mapping[str, str] | None = None, session: str | None = None
    ) -> Erased:
        if not (labels or session):
            raise SetupError("erase needs at least one label, or a session")
        if session is not None and not is_id(session):
            return Erased(0, 0)
        erased = await self.storage.erase(checks.labels(labels), session)
        self.runner.chains.forget_all()
        self.runner.parked.discard_all()
        await self.storage.wipe(thoroughly=True)
        return erased

    async def aclose(self) -> None:
        self.runner.parked.discard_all()
        await self.storage.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
