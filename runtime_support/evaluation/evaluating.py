"""`evaluate`: check all that can be checked, run the trials, and report."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..cli.entries import RUNNABLE, find_entry
from ..declared.declarations import Declaration
from ..declared.limits import Limits
from ..durable.contexts import ContextSource, context_opener
from ..errors import SetupError
from ..hosting import checks
from ..hosting.runtime import Runtime
from ..running.preflight import plan_for
from ..running.setup import Setup
from .cases import Case, CaseReader, Cases
from .comparing import compare, counterpart
from .findings import FORMAT, CaseReport, ModelReport, Trial
from .journal import open_journal
from .models import Models, check_ready, identity_of, setup_for, setups_by_name
from .report import HTML_FILE, JSON_FILE, Report
from .scorers import DeclaredScorer, scorer_for
from .spending import Spending
from .tools import Tools
from .trials import Bench, Trying

CONCURRENCY = 4
FOLDER = os.path.join(".tbc", "evals")
# After this many trials in a row that its provider failed, a model is left alone.
_MOST_OUTAGES = 25


class Progress(msgspec.Struct):
    """In trials. `earlier` are among the others, and were scored before this call."""

    total: int
    earlier: int = 0
    passed: int = 0
    failed: int = 0
    unscored: int = 0
    cost: float = 0.0

    @property
    def done(self) -> int:
        return self.passed + self.failed + self.unscored


async def evaluate(
    rt: Runtime,
    entry: object,
    cases: Cases,
    *,
    repeat: int = 1,
    models: Models = (),
    scorers: Iterable[object] = (),
    against: Report | str | os.PathLike[str] | None = None,
    allow: Iterable[object] = (),
    concurrency: int = CONCURRENCY,
    max_cost: float | None = None,
    context: ContextSource | None = None,
    folder: str | os.PathLike[str] = FOLDER,
    resume: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Report:
    """Try `entry` on each case `repeat` times, with each of the `models`.

    `cases` is a file of JSON Lines, or the same objects in a list. Of the handlers of
    `rt`, only those of `read_only` tools and those in `allow` ever run. Its store, its
    `human` and its `trace` are not used. The labels and initiator of an `rt.for_run(…)`
    are for the cases that give none.
    """
    for name, number in (("repeat", repeat), ("concurrency", concurrency)):
        if type(number) is not int or number < 1:
            raise SetupError(f"{name} must be a positive whole number, not {number!r}")
    for name, several in (("scorers", scorers), ("allow", allow)):
        if not isinstance(several, Iterable) or isinstance(several, str):
            raise SetupError(f"{name} takes a list, not {several!r}")
    Limits(max_cost=max_cost)
    app, entry = rt.setup, find_entry(entry).load() if isinstance(entry, str) else entry
    target = checks.declared("evaluate", entry, *RUNNABLE)
    tools = Tools(app.config, target, allow)
    setups = setups_by_name(app, tools, target, models)
    first = next(iter(setups.values())).config
    for_all = [scorer_for(scorer, target) for scorer in scorers]
    reader = CaseReader(target, plan_for(first, target), tools, for_all, app.options)
    read = reader.read(cases)

    # One judge for all the models, or none would be held to the same standard.
    judging = app.options.provider or app.config.provider or first.provider
    judges = {
        scorer.declaration: setup_for(app, tools, scorer.declaration, judging)
        for scorer in (*for_all, *reader.own_scorers.values())
        if isinstance(scorer, DeclaredScorer)
    }
    runs = [(setup, target) for setup in setups.values()]
    runs += [(setup, judge) for judge, setup in judges.items()]
    check_ready(runs, priced=max_cost is not None)
    names = sorted(scorer.name for scorer in for_all)
    earlier = _counterparts(against, names, setups, read)

    source = os.fspath(cases) if isinstance(cases, str | os.PathLike) else None
    allowed = sorted(tool.qualified for tool in tools.allowed)
    whose = sorted(app.options.labels.items()), app.options.initiator
    where = source and os.path.realpath(source)
    identity = identity_of(runs, where, names, allowed, whose)
    with open_journal(Path(folder), identity, resume) as journal:
        spending = Spending(max_cost, journal.spent)
        bench = Bench(
            tools, judges, journal, spending, context and context_opener(context)
        )
        trials = _Trials(bench, setups, read, repeat, progress)
        await trials.run(concurrency)
        parts = [trials.report_of(model, target) for model in setups]
        for index, part in enumerate(parts):
            if before := earlier.get(part.model):
                part.against = compare(before, part, len(parts))
            if index:
                part.against_first = compare(parts[0], part, len(parts) - 1)
        rates = [part.pass_rate for part in parts if part.pass_rate is not None]
        report = Report(
            format=FORMAT,
            entry=target.qualified,
            source=source,
            created=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
            folder=str(journal.folder),
            repeat=repeat,
            scorers=names,
            complete=not any(part.unscored for part in parts),
            pass_rate=min(rates, default=None),
            worse=any(p.against and p.against.verdict == "worse" for p in parts),
            models=parts,
        )
        report.save(journal.folder / JSON_FILE)
        report.save_html(journal.folder / HTML_FILE)
        if report.complete:
            journal.finish()
    return report


def _counterparts(
    against: Report | str | os.PathLike[str] | None,
    scorers: list[str],
    models: Iterable[str],
    cases: Sequence[Case],
) -> dict[str, ModelReport]:
    if against is None:
        return {}
    earlier = against if isinstance(against, Report) else Report.load(against)
    if earlier.scorers != scorers:
        then, now = (", ".join(names) or "none" for names in (earlier.scorers, scorers))
        raise SetupError(
            f"the earlier report's scorers ({then}) are not these ({now}), so a "
            "change would say nothing about the model"
        )
    keys = [case.key for case in cases]
    return {model: counterpart(earlier, model, keys) for model in models}


class _Wanted(NamedTuple):
    model: str
    case: Case
    key: str


def _key(model: str, case: Case, index: int) -> str:
    return f"{case.key} {index} {model}"


class _Trials:
    def __init__(
        self,
        bench: Bench,
        setups: Mapping[str, Setup],
        cases: Sequence[Case],
        repeat: int,
        tell: Callable[[Progress], object] | None,
    ) -> None:
        self._bench, self._setups, self._cases = bench, setups, cases
        self._repeat, self._tell = repeat, tell or (lambda _: None)
        self._ended: dict[str, Trial] = {}
        self._outages = Counter[str]()
        self._progress = Progress(len(setups) * len(cases) * repeat)

    async def run(self, concurrency: int) -> None:
        earlier, progress, pending = self._bench.journal.ended, self._progress, []
        # In this order, one that is cut short has tried the most cases on all models.
        for index in range(self._repeat):
            for case in self._cases:
                for model in self._setups:
                    key = _key(model, case, index)
                    if key in earlier and earlier[key].passed is not None:
                        self._count(key, earlier[key])
                    else:
                        pending.append(_Wanted(model, case, key))
        progress.earlier = progress.done
        self._tell(progress)
        # Those that a provider always fails must not keep the rest from their turn.
        queue = iter(sorted(pending, key=lambda wanted: wanted.key in earlier))
        workers = [
            asyncio.ensure_future(self._work(queue))
            for _ in range(min(concurrency, len(pending)))
        ]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    async def _work(self, queue: Iterator[_Wanted]) -> None:
        bench = self._bench
        for model, case, key in queue:
            if self._outages[model] >= _MOST_OUTAGES:
                why = f"not tried, since {_MOST_OUTAGES} trials in a row got no reply"
                trial = Trial(passed=None, cause="provider", differences=[why])
            else:
                trial = await Trying(bench, self._setups[model], case, key).trial()
                bench.journal.end(key, trial)
                is_out = trial.cause == "provider"
                self._outages[model] = self._outages[model] + 1 if is_out else 0
            self._count(key, trial)
            self._tell(self._progress)
            await asyncio.sleep(0)  # a model that never waits must not shut out Ctrl-C

    def _count(self, key: str, trial: Trial) -> None:
        self._ended[key], progress = trial, self._progress
        progress.passed += trial.passed is True
        progress.failed += trial.passed is False
        progress.unscored += trial.passed is None
        progress.cost = self._bench.spending.spent

    def report_of(self, model: str, entry: Declaration) -> ModelReport:
        cases = [
            CaseReport(
                case.id,
                case.key,
                case.line,
                [
                    entry.parameters.encode_for_trace(t.question.arguments)
                    for t in case.turns
                ],
                [self._ended[_key(model, case, n)] for n in range(self._repeat)],
            )
            for case in self._cases
        ]
        return ModelReport.of(model, cases, self._repeat)
