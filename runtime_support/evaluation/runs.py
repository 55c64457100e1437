"""One run of a trial, from its launch to its outcome."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..declared.declarations import Arguments, Declaration
from ..declared.limits import Usage
from ..durable.launches import StoredLaunch
from ..durable.records import Commit, Status, StoredRun
from ..durable.stored_errors import StoredError
from ..errors import Diverged, OutcomeUnknown, Paused, RunFailed, Stopped, TbError
from ..running.budget import Budget
from ..running.clock import Clock
from ..running.ledger import Fact
from ..running.runs import ENTRY_POSITION, Attempt
from ..running.setup import Launch, Setup
from ..running.tracer import Tracer
from .effects import Surroundings, TrialEffects, Unscored
from .expectations import MadeCall, Outcome

_STATUSES: dict[type[TbError], Status] = {
    Paused: "paused",
    Stopped: "stopped",
    OutcomeUnknown: "unknown",
    RunFailed: "failed",
}


class _Then(Clock):
    """Goes on from the time that a case gives."""

    def __init__(self, clock: Clock, now: float) -> None:
        self._clock, self._ahead = clock, now - clock.now()

    def now(self) -> float:
        return self._clock.now() + self._ahead

    def monotonic(self) -> float:
        return self._clock.monotonic()

    async def sleep(self, seconds: float) -> None:
        await self._clock.sleep(seconds)


class _CallTracer(Tracer):
    """Keeps each call in its typed form, which an event's payload has lost."""

    def __init__(self, launch: Launch, effects: TrialEffects) -> None:
        super().__init__(launch.id, (), True, effects)
        self.calls: list[MadeCall] = []

    def call_payload(
        self, position: str, target: Declaration, arguments: Arguments
    ) -> object:
        if position != ENTRY_POSITION:
            self.calls.append(MadeCall(target, target.arguments_json(arguments)))
        return super().call_payload(position, target, arguments)


class TrialRun:
    def __init__(
        self,
        setup: Setup,
        launch: Launch,
        around: Surroundings,
        earlier: Iterable[Commit],
        facts: Sequence[Fact] = (),
        now: float | None = None,
    ) -> None:
        clock = setup.config.clock if now is None else _Then(setup.config.clock, now)
        pin = replace(
            StoredLaunch.of(launch), history=dict(launch.history), facts=list(facts)
        )
        self.stored = run = StoredRun(
            id=launch.id,
            status="running",
            entry=pin.entry,
            labels=pin.labels,
            trigger=None,
            created=clock.now(),
            updated=clock.now(),
            pin=pin,
        )
        for commit in earlier:
            run.apply(commit)
        self.effects = effects = TrialEffects(clock, run, around)
        budget = Budget(launch.limits, clock, Usage(run_ms=run.usage.run_ms), {})
        budget.counts_tokens |= around.spending.limit is not None
        self.attempt = Attempt(setup, launch, effects, budget).equip()
        self.attempt.tracer = self._tracer = _CallTracer(launch, effects)

    async def outcome(self) -> Outcome:
        """Raises `Unscored`, or a set-up fault that no other trial would escape."""
        attempt, effects, run = self.attempt, self.effects, self.stored
        result, error = None, None
        try:
            result = await attempt.drive()
            run.result = attempt.launch.entry.result.encode(result)
        except TbError as raised:
            error = effects.ended_by or raised
        run.usage, run.updated = attempt.usage(), effects.clock.now()
        run.credits |= attempt.budget.changed
        run.status = "done"
        if error:
            run.error = StoredError.of(error)
            known = (s for kind, s in _STATUSES.items() if isinstance(error, kind))
            run.status = next(known, "interrupted")
        if isinstance(error, Diverged):
            raise Unscored("changed", error.message)
        if effects.outage and error and attempt.budget.seconds_left() <= 0:
            raise Unscored("provider", effects.outage)
        if error and run.status == "interrupted" and error is not effects.ended_by:
            raise error
        if isinstance(error, Unscored):
            raise error
        return Outcome(result, run.result, error, self._tracer.calls)
