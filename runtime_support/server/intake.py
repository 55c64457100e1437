"""Turns an event into a stored run, once."""

from contextlib import suppress
from typing import NamedTuple

from ..declared.declarations import Arguments
from ..declared.limits import Limits
from ..declared.reach import reach_of
from ..durable.records import ENDED, RunSummary
from ..durable.store import Admission, Store
from ..errors import CallerNotAllowed, InvalidValue, SetupError, UnknownRun
from ..hosting.runtime import Run, Runtime
from ..running.preflight import plan_for
from ..running.runs import launch_of
from .bindings import Binding
from .principals import Principal


class IncomingEvent(NamedTuple):
    run_id: str
    sender: Principal
    arguments: Arguments
    session: str | None = None  # as the store names it


def missing_labels(binding: Binding, sender: Principal) -> list[str]:
    return [
        f"{sender.id!r} lacks the label {name}, which {reader!r} reads"
        for name, reader in reach_of(binding.entry).reads_label.items()
        if name not in sender.labels
    ]


class Intake:
    def __init__(self, rt: Runtime, store: Store) -> None:
        self._rt = rt
        self._store = store
        self.now = rt.setup.config.clock.now

    def problems(self, binding: Binding) -> tuple[str, ...]:
        """What the runtime lacks for any such run, whoever sends the event."""
        entry = binding.entry
        anyone = Principal(
            "anyone", labels=dict.fromkeys(reach_of(entry).reads_label, "")
        )
        run = self._run(binding, IncomingEvent("any", anyone, {}))
        try:
            with suppress(InvalidValue):
                run.launch(entry, {})
            launch = launch_of(run.setup, run.id, entry, {})
            plan_for(run.setup.config, entry).check(run.setup.config, launch)
        except CallerNotAllowed as error:
            return (error.message,)
        except SetupError as error:
            return error.problems
        return ()

    async def admit(self, binding: Binding, event: IncomingEvent) -> Admission:
        run = self._run(binding, event)
        return await self._store.start(
            run.setup,
            run.launch(binding.entry, event.arguments),
            trigger=binding.counted_as(event.sender),
            max_runs_per_day=binding.runs_a_day,
        )

    async def run(self, run_id: str) -> RunSummary | None:
        with suppress(UnknownRun):
            return await self._store.summary(run_id)
        return None

    async def unfinished_before(self, event: IncomingEvent) -> RunSummary | None:
        """The run that keeps the event's session from taking another."""
        if event.session is None:
            return None
        last = await self._store.runs(session=event.session, limit=1)
        others = (run for run in last if run.id != event.run_id)
        return next((run for run in others if run.status not in ENDED), None)

    def _run(self, binding: Binding, event: IncomingEvent) -> Run:
        # As a limit of the run, the timeout is stored with it, and so is the time used.
        trigger = binding.trigger
        return self._rt.for_run(
            id=event.run_id,
            limits=Limits(max_run_ms=trigger.timeout_ms) if trigger else None,
            initiator=event.sender.id,
            labels=event.sender.labels,
            session=event.session,
        )
