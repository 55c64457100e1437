"""Whether two sets of trials on the same cases differ by more than noise.

It is a permutation test within each case. If nothing changed, a case's trials could as
well have fallen to either side, however unlike the cases are. With one trial a case
this is McNemar's exact test, and with one case it is Fisher's.
"""

from collections.abc import Sequence
from math import comb, erfc, log, sqrt

from ..errors import SetupError
from .findings import Change, Comparison, Findings, ModelReport, Verdict

SIGNIFICANCE = 0.05
# Past this many trials that could have fallen either way, their sum is normal.
_MOST_EXACT = 500


def p_value(pairs: Sequence[Change]) -> float:
    """The chance of so large a change in all, either way, if it were only noise."""
    observed = abs(sum(pair.now - pair.before for pair in pairs))
    if not observed:
        return 1.0
    # Of each case's passes and failures, those of which it has fewer can move about.
    counts = ((pair.before + pair.now, pair.of) for pair in pairs)
    cases = [(min(n, 2 * tried - n), tried) for n, tried in counts if 0 < n < 2 * tried]
    total = sum(moving for moving, _ in cases)
    if total > _MOST_EXACT:
        variance = sum(n * (2 * tried - n) / (2 * tried - 1) for n, tried in cases)
        return erfc((observed - 1) / sqrt(2 * variance))
    # By how many fall to one side, up to the most that make a change as large as this.
    chances = [1.0] + [0.0] * ((total - observed) // 2)
    for moving, tried in cases:
        ways = comb(2 * tried, moving)
        splits = [
            comb(tried, n) * comb(tried, moving - n) / ways for n in range(moving + 1)
        ]
        chances = [
            sum(chances[k - n] * split for n, split in enumerate(splits[: k + 1]))
            for k in range(len(chances))
        ]
    return min(1.0, 2 * sum(chances))


def compare(before: ModelReport, now: ModelReport, comparisons: int = 1) -> Comparison:
    """Several `comparisons` share one chance of a false alarm."""
    earlier = {case.key: case.marks for case in before.cases}
    pairs = []
    for case in now.cases:
        old, new = earlier.get(case.key, []), case.marks
        # With sides of one size, noise is as likely to go either way.
        if tried := min(len(old), len(new)):
            pairs.append(Change(case.id, sum(old[:tried]), sum(new[:tried]), tried))
    chance, level = p_value(pairs), SIGNIFICANCE / comparisons
    verdict: Verdict = "noise"
    if chance <= level:
        verdict = "worse" if sum(p.now - p.before for p in pairs) < 0 else "better"
    elif sum(log(comb(2 * pair.of, pair.of)) for pair in pairs) < log(2 / level):
        verdict = "too_few"  # not even if every trial had turned
    trials = sum(pair.of for pair in pairs)
    changes = sorted(pairs, key=lambda pair: -abs(pair.now - pair.before))
    return Comparison(
        model=before.model,
        verdict=verdict,
        p_value=chance,
        cases=len(pairs),
        unpaired=len(now.cases) - len(pairs),
        before=sum(pair.before for pair in pairs) / trials if trials else None,
        now=sum(pair.now for pair in pairs) / trials if trials else None,
        worse=[pair for pair in changes if pair.now < pair.before],
        better=[pair for pair in changes if pair.now > pair.before],
    )


def counterpart(earlier: Findings, model: str, keys: Sequence[str]) -> ModelReport:
    """The earlier report's part that a model's is compared with."""
    alike = [each for each in earlier.models if each.model == model] or earlier.models
    if len(alike) != 1:
        names = ", ".join(each.model for each in earlier.models)
        raise SetupError(f"the earlier report has {names}, and none of them is {model}")
    if {case.key for case in alike[0].cases if case.marks}.isdisjoint(keys):
        raise SetupError(
            "the earlier report has a score for none of these cases: two cases are "
            "compared only if they say the same, apart from `id` and `note`"
        )
    return alike[0]
