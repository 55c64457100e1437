"""One try at one case: a run for each turn, then its expectations and scorers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from ..declared.declarations import Arguments, Declaration, Function
from ..durable.records import RunSummary, Totals
from ..durable.store import OpenContext
from ..errors import Paused, RunFailed
from ..events import AnyEvent, Call, Refusal, Return, Settled
from ..provider import KeptMessage
from ..running.callables import said_by
from ..running.ledger import Fact
from ..running.runs import launch_of
from ..running.setup import Setup
from ..values import Mismatch
from .cases import Case, Turn
from .effects import Surroundings, Unprovided, Unscored
from .expectations import Outcome
from .findings import Rule, Trial
from .journal import Journal
from .patterns import shown
from .recordings import Recordings
from .runs import TrialRun
from .scorers import DeclaredScorer, Score, Scorer
from .spending import Spending
from .tools import Tools

_MOST_STEPS = 60


class Bench(NamedTuple):
    """What all trials share."""

    tools: Tools
    judges: Mapping[Declaration, Setup]
    journal: Journal
    spending: Spending
    context: OpenContext | None


class Trying:
    def __init__(self, bench: Bench, setup: Setup, case: Case, key: str) -> None:
        self._bench, self._setup, self._case, self._key = bench, setup, case, key
        self._id = sha256(f"{bench.journal.folder.name}{key}".encode()).hexdigest()[:16]
        self._runs: list[TrialRun] = []
        self._judging: list[TrialRun] = []
        self._scores: dict[str, list[float]] = {}
        self._result: object = None

    async def trial(self) -> Trial:
        try:
            differences = await self._differences()
        except Unscored as unscored:
            return self._ended(None, [unscored.message], cause=unscored.cause)
        if not differences:
            return self._ended(True, [])
        path = self._bench.journal.folder / "runs" / f"{self._id}.json"
        self._runs[-1].stored.save(path)
        steps = [s for run in self._runs for s in _steps(run.stored.events)]
        return self._ended(
            False, differences, run=str(path), steps=steps[-_MOST_STEPS:]
        )

    def _ended(
        self, passed: bool | None, differences: list[str], **more: object
    ) -> Trial:
        used, scoring = (
            sum((Totals.of(run.stored.usage) for run in runs), Totals())
            for runs in (self._runs, self._judging)
        )
        events = (event for run in self._runs for event in run.stored.events)
        trial = Trial(
            passed=passed,
            differences=differences,
            result=self._result,
            scores={name: sum(s) / len(s) for name, s in self._scores.items()},
            refusals=[
                Rule(e.target, e.reason, e.source)
                for e in events
                if e.kind == "refusal"
            ],
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            cost=used.cost,
            scoring_cost=scoring.cost,
            seconds=round(sum(run.stored.usage.run_ms for run in self._runs) / 1000, 6),
        )
        return replace(trial, **more)

    async def _differences(self) -> list[str]:
        """Those of the first turn that has any: what follows it would mean nothing."""
        case = self._case
        history: Mapping[str, Sequence[KeptMessage]] = case.history
        facts: Sequence[Fact] = case.facts
        for number, turn in enumerate(case.turns, 1):
            entry = turn.question.entry
            setup = self._setup.with_options(
                labels=turn.question.labels,
                initiator=case.initiator,
                inputs=turn.inputs,
                inputs_shown=turn.inputs_shown,
                history=history,
                session=self._id if history or facts or case.turns[1:] else None,
            )
            recordings = Recordings(turn.calls, turn.decisions)
            arguments, name = turn.question.arguments, str(number)
            outcome = await self._run(
                name, setup, entry, arguments, recordings, self._runs, facts, turn.now
            )
            if outcome.error is None:
                self._result = entry.result.encode_for_trace(outcome.result)
            else:
                self._result = None
            found = list(_shortfalls(turn, outcome))
            if outcome.error is None:
                found += await self._objections(number, turn, outcome)
            if found:
                return (
                    [f"turn {number}: {d}" for d in found] if case.turns[1:] else found
                )
            latest = self._runs[-1]
            facts = latest.effects.facts
            if entry.kind == "agent" and number < len(case.turns):
                history = {**history, entry.qualified: latest.attempt.messages(entry)}
        return []

    async def _run(
        self,
        name: str,
        setup: Setup,
        entry: Declaration,
        arguments: Arguments,
        recordings: Recordings,
        kept_in: list[TrialRun],
        facts: Sequence[Fact] = (),
        now: float | None = None,
    ) -> Outcome:
        tools, _, journal, spending, context = self._bench
        live = tools.live if kept_in is self._runs else tools.live_under(entry)
        log = partial(journal.commit, self._key, name)
        around = Surroundings(recordings, live, tools.why_not_run, spending, log)
        launch = launch_of(setup, f"eval-{self._id}-{name}", entry, arguments)
        run = TrialRun(
            setup, launch, around, journal.earlier(self._key, name), facts, now
        )
        kept_in.append(run)
        opened = (
            context(RunSummary(**run.stored.summary_fields()))
            if context
            else nullcontext(setup.options.context)
        )
        try:
            async with opened as given:
                run.attempt.options = replace(setup.options, context=given)
                return await run.outcome()
        except Unscored as unscored:
            if unscored.cause == "changed":
                journal.forget(self._key, name)
            raise

    async def _objections(self, number: int, turn: Turn, outcome: Outcome) -> list[str]:
        found = []
        for index, scorer in enumerate(turn.scorers):
            score = await self._score(f"{number}.{index}", scorer, turn, outcome)
            self._scores.setdefault(scorer.name, []).append(score.value)
            if not score.passed:
                why = score.reason or f"it scores {score.value:g}"
                found.append(f"{scorer.name} fails {shown(outcome.data)}: {why}")
        return found

    async def _score(
        self, name: str, scorer: Scorer, turn: Turn, outcome: Outcome
    ) -> Score:
        if not isinstance(scorer, DeclaredScorer):
            try:
                return await scorer.score(turn.question, outcome)
            except Exception as error:
                raise _broken(scorer, error) from None
        judge = scorer.declaration
        try:
            arguments = scorer.arguments(turn.question, outcome)
        except Mismatch as mismatch:  # the result breaks a constraint of the scorer's
            return Score(False, 0.0, mismatch.invalid().message)
        try:
            if isinstance(judge, Function):
                return Score.of(judge.signed(**arguments))
            setup = self._bench.judges[judge].with_options(
                labels=turn.question.labels, initiator=self._case.initiator
            )
            judged = await self._run(
                name, setup, judge, arguments, Recordings(), self._judging
            )
            failure: Exception | None = judged.error
            if failure is None:
                return Score.of(judged.result)
        except (RunFailed, ValueError) as error:
            failure = error
        self._bench.journal.forget(self._key, name)  # so that it is asked again
        assert failure
        raise _broken(scorer, failure)


def _broken(scorer: Scorer, error: Exception) -> Unscored:
    return Unscored("scorer", f"the scorer {scorer.name} failed: {said_by(error)}")


def _shortfalls(turn: Turn, outcome: Outcome) -> Iterator[str]:
    error, expectation = outcome.error, turn.expectation
    if isinstance(error, Unprovided):
        yield from list(expectation.forbidden(outcome.calls)) or [error.message]
    elif isinstance(error, Paused) and expectation.failure != "paused":
        yield from list(expectation.forbidden(outcome.calls)) or [
            f"it waits for a person, and the case's `decisions` have none for "
            f"{request.tool or request.kind} {shown(request.context)}"
            for request in error.requests
        ] or [error.message]
    else:
        yield from expectation.differences(outcome)


def _steps(events: Sequence[AnyEvent]) -> Iterator[str]:
    for event in events:
        name = event.name.rpartition(".")[2]
        indent = "  " * event.position.count(".")
        match event:
            case Call():
                yield f"{indent}{name} {shown(event.arguments)}"
            case Return(outcome="done"):
                yield f"{indent}{name} gives {shown(event.result)}"
            case Return():
                yield f"{indent}{name} {event.outcome}: {event.message}"
            case Refusal():
                detail = f" ({event.detail})" if event.detail else ""
                yield f"{indent}refused {event.target}: {event.reason}{detail}"
            case Settled():
                yield f"{indent}{event.decision} by {event.by or 'nobody'}"
