"""Whether two sets of trials on the same cases differ by more than noise.

It is a paired permutation test. If nothing changed, each case's two sides could as well
be swapped, so each difference is as likely to have either sign. That holds however
unlike the cases are, and however alike one case's repeats: a case counts once. With one
trial a case, this is McNemar's exact test.
"""

from collections.abc import Sequence
from math import erfc, sqrt

from ..errors import SetupError
from .findings import Change, Comparison, Findings, ModelReport, Verdict

SIGNIFICANCE = 0.05
# Additions. Past this there are so many differences that their sum is normal.
_MOST_EXACT_WORK = 2_000_000


def p_value(differences: Sequence[int]) -> float:
    """The chance of a sum this far from 0, either way, if each sign were a coin's."""
    sizes = [abs(each) for each in differences if each]
    total, observed = sum(sizes), abs(sum(differences))
    if not observed:
        return 1.0
    if len(sizes) * total > _MOST_EXACT_WORK:
        return erfc((observed - 1) / sqrt(2 * sum(size * size for size in sizes)))
    # By the sum of those that have the rarer sign, as far as the sum that they do have.
    chances = [1.0] + [0.0] * ((total - observed) // 2)
    for size in sizes:
        shifted = [0.0] * size + chances
        chances = [(a + b) / 2 for a, b in zip(chances, shifted, strict=False)]
    return min(1.0, 2 * sum(chances))


def compare(before: ModelReport, now: ModelReport, comparisons: int = 1) -> Comparison:
    """Several `comparisons` share one chance of a false alarm."""
    earlier = {case.key: case.marks for case in before.cases}
    pairs = []
    for case in now.cases:
        old, new = earlier.get(case.key, []), case.marks
        # Sides of unequal size could not be swapped.
        if tried := min(len(old), len(new)):
            pairs.append(Change(case.id, sum(old[:tried]), sum(new[:tried]), tried))
    differences = [pair.now - pair.before for pair in pairs]
    chance, level = p_value(differences), SIGNIFICANCE / comparisons
    verdict: Verdict = "noise"
    if chance <= level:
        verdict = "worse" if sum(differences) < 0 else "better"
    elif 2 * 0.5 ** len(pairs) > level:
        verdict = "too_few"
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
