"""What an evaluation found. These shapes, as JSON, are the report's format."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil, comb
from statistics import fmean
from typing import Any, Literal, Self, TypeAlias

import msgspec

FORMAT = 1

# Why a trial has no score.
Cause: TypeAlias = Literal["provider", "tool", "scorer", "cost", "changed"]
Verdict: TypeAlias = Literal["worse", "better", "noise", "too_few"]


class Rule(msgspec.Struct, frozen=True):
    target: str
    reason: str
    source: str | None


class Refusals(Rule, frozen=True):
    count: int


class Trial(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One try at one case."""

    passed: bool | None  # None if it has no score, for this `cause`
    cause: Cause | None = None
    differences: list[str] = []
    result: Any = None  # of its last turn, as JSON
    scores: dict[str, float] = {}
    refusals: list[Rule] = []
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0  # None if the model has no price
    scoring_cost: float | None = 0.0
    seconds: float = 0.0
    run: str | None = None  # the file that holds the run that failed
    steps: list[str] = []


class CaseReport(msgspec.Struct, frozen=True):
    id: str
    key: str
    line: int
    input: list[Any]  # of each turn
    trials: list[Trial]

    @property
    def marks(self) -> list[bool]:
        return [trial.passed for trial in self.trials if trial.passed is not None]


class Change(msgspec.Struct, frozen=True):
    """How often a case passed before and now, of the same number of trials."""

    id: str
    before: int
    now: int
    of: int


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    model: str  # the earlier one
    verdict: Verdict
    p_value: float
    cases: int  # that have a score on both sides, to which the rates are confined
    unpaired: int
    before: float | None
    now: float | None
    worse: list[Change]
    better: list[Change]


class Latency(msgspec.Struct, frozen=True):
    """Of a trial, in seconds."""

    median: float
    p95: float
    max: float


class ModelReport(msgspec.Struct, kw_only=True):
    model: str
    passed: int
    failed: int
    unscored: int
    pass_rate: float | None  # None if no trial has a score
    pass_k: dict[int, float]  # the chance that k trials of a case all pass
    scores: dict[str, float]
    refusals: list[Refusals]
    input_tokens: int
    output_tokens: int
    cost: float | None
    scoring_cost: float | None
    latency: Latency | None
    against: Comparison | None = None  # with the earlier report
    against_first: Comparison | None = None  # with the first model of this one
    cases: list[CaseReport]

    @classmethod
    def of(cls, model: str, cases: list[CaseReport], repeat: int) -> Self:
        trials = [trial for case in cases for trial in case.trials]
        scored = [trial for trial in trials if trial.passed is not None]
        passed = sum(bool(trial.passed) for trial in scored)
        tallies = Counter((sum(m), len(m)) for m in (case.marks for case in cases))
        pass_k = {k: _pass_k(tallies, k) for k in range(1, repeat + 1)}
        rules = Counter(rule for trial in scored for rule in trial.refusals)
        names = dict.fromkeys(name for trial in scored for name in trial.scores)
        return cls(
            model=model,
            passed=passed,
            failed=len(scored) - passed,
            unscored=len(trials) - len(scored),
            pass_rate=passed / len(scored) if scored else None,
            pass_k={k: chance for k, chance in pass_k.items() if chance is not None},
            scores={
                name: fmean(t.scores[name] for t in scored if name in t.scores)
                for name in names
            },
            refusals=[
                Refusals(rule.target, rule.reason, rule.source, count)
                for rule, count in rules.most_common()
            ],
            input_tokens=sum(trial.input_tokens for trial in trials),
            output_tokens=sum(trial.output_tokens for trial in trials),
            cost=_total(trial.cost for trial in trials),
            scoring_cost=_total(trial.scoring_cost for trial in trials),
            latency=_latency(sorted(trial.seconds for trial in scored)),
            cases=cases,
        )


def _pass_k(tallies: Counter[tuple[int, int]], k: int) -> float | None:
    """Unbiased: the share of a case's sets of k trials in which all passed."""
    enough = {tally: cases for tally, cases in tallies.items() if tally[1] >= k}
    shares = [comb(passed, k) / comb(tried, k) for passed, tried in enough]
    return fmean(shares, list(enough.values())) if enough else None


def _total(costs: Iterable[float | None]) -> float | None:
    known = list(costs)
    return None if None in known else round(sum(filter(None, known), 0.0), 9)


def _latency(ordered: Sequence[float]) -> Latency | None:
    ranks = (ceil(share * len(ordered)) - 1 for share in (0.5, 0.95, 1))
    return Latency(*(ordered[rank] for rank in ranks)) if ordered else None


class Findings(msgspec.Struct, kw_only=True):
    format: int
    entry: str
    source: str | None  # the file of cases
    created: str
    folder: str
    repeat: int
    scorers: list[str]
    complete: bool  # whether every trial has a score
    pass_rate: float | None  # of the model with the lowest
    worse: bool  # than the earlier report, by more than noise
    models: list[ModelReport]
