"""A report in words. The terminal and the page say the same things."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from ..running.terminal import one_line
from ..sources import PACKAGE
from .findings import CaseReport, Comparison, Findings, ModelReport, Refusals, Trial

_MOST_LISTED = 10
VERDICTS = {
    "worse": "Worse, by more than noise",
    "better": "Better, by more than noise",
    "noise": "No more than noise",
    "too_few": "Too few trials to tell any change from noise",
}


def percent(rate: float | None) -> str:
    if rate is None:
        return "-"
    # Rounding must not hide a lone failure, or a lone pass.
    return f"{rate:.0%}" if rate in (0, 1) else f"{min(max(rate, 0.001), 0.999):.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def title_of(report: Findings) -> str:
    cases = counted(len(report.models[0].cases), "case")
    return f"{cases}, {report.repeat} times each" if report.repeat > 1 else cases


def figures(report: Findings) -> list[list[str]]:
    """Rows of a name and a cell for each model."""
    columns = [_figures(model, report.repeat) for model in report.models]
    names = dict.fromkeys(name for column in columns for name in column)
    return [[name, *(column.get(name, "-") for column in columns)] for name in names]


def _figures(model: ModelReport, repeat: int) -> dict[str, str]:
    scored = model.passed + model.failed
    rows = {"pass rate": f"{percent(model.pass_rate)} ({model.passed:,}/{scored:,})"}
    if repeat > 1:
        rows[f"all {repeat} trials pass (pass^{repeat})"] = percent(
            model.pass_k.get(repeat)
        )
    if model.unscored:
        rows["not scored"] = f"{model.unscored:,}"
    rows |= {f"{name}, mean": f"{mean:.2f}" for name, mean in model.scores.items()}
    rows["refusals"] = f"{sum(rule.count for rule in model.refusals):,}"
    rows["tokens in, out"] = f"{model.input_tokens:,}, {model.output_tokens:,}"
    rows["cost"] = _money(model.cost)
    if model.scoring_cost != 0:
        rows["cost of scoring"] = _money(model.scoring_cost)
    if latency := model.latency:
        rows["latency median, p95"] = f"{latency.median:.2f} s, {latency.p95:.2f} s"
    return rows


def _money(cost: float | None) -> str:
    return "no price" if cost is None else f"{cost:,.4f}"


def comparisons(report: Findings) -> Iterator[tuple[str, Comparison]]:
    for model in report.models:
        if found := model.against:
            yield f"{model.model} against the earlier {found.model}", found
        if found := model.against_first:
            yield f"{model.model} against {found.model}", found


def evidence(found: Comparison) -> str:
    text = (
        f"{percent(found.before)} to {percent(found.now)} on "
        f"{counted(found.cases, 'case')}: {len(found.worse):,} worse, "
        f"{len(found.better):,} better (p = {found.p_value:.2g})."
    )
    left_out = f" {found.unpaired:,} more are new, edited or without a score."
    return text + left_out * bool(found.unpaired)


def rule_of(refusals: Refusals) -> str:
    where = f" ({refusals.source})" if refusals.source else ""
    return f"{refusals.target}: {refusals.reason}{where}"


def unscored_reasons(model: ModelReport) -> list[tuple[str, int]]:
    trials = (t for case in model.cases for t in case.trials if t.passed is None)
    return Counter(trial.differences[0] for trial in trials).most_common()


def failing(model: ModelReport) -> list[tuple[CaseReport, list[Trial]]]:
    """Those that got worse come first."""
    worse = {change.id for change in model.against.worse} if model.against else set()
    found = [(c, [t for t in c.trials if t.passed is False]) for c in model.cases]
    return sorted((f for f in found if f[1]), key=lambda f: f[0].id not in worse)


def opening(trial: Trial) -> str:
    return f"python -m {PACKAGE} show {shlex.quote(trial.run or '')} --events"


def summary_of(report: Findings) -> str:
    sections = [[f"{report.entry}: {title_of(report)}"], _table(report)]
    for model in report.models:
        of = f" of {model.model}" if report.models[1:] else ""
        failures = [
            [
                f"{case.id} ({len(failed)} of {len(case.marks)})",
                *(f"  {difference}" for difference in failed[0].differences[:5]),
                f"  {opening(failed[0])}",
            ]
            for case, failed in failing(model)
        ]
        sections += [
            _listed(f"Failures{of}:", failures),
            _listed(
                f"Refusals{of}:",
                [[f"{r.count:,} x {rule_of(r)}"] for r in model.refusals],
            ),
            _listed(
                f"Trials{of} that have no score:",
                [[f"{count:,} x {why}"] for why, count in unscored_reasons(model)],
            ),
        ]
    for title, found in comparisons(report):
        changes = [
            [f"{c.id}: passed {c.before} of {c.of}, and now {c.now}"]
            for c in (*found.worse, *found.better)
        ]
        verdict = f"{VERDICTS[found.verdict]}: {one_line(title)}. {evidence(found)}"
        sections.append(_listed(verdict, changes) or [verdict])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _table(report: Findings) -> list[str]:
    rows = [["", *(model.model for model in report.models)], *figures(report)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [one_line("   ".join(map(str.ljust, row, widths)).rstrip()) for row in rows]


def _listed(heading: str, items: Sequence[Sequence[str]]) -> list[str]:
    lines = [line for item in items[:_MOST_LISTED] for line in item]
    if len(items) > _MOST_LISTED:
        lines.append(f"and {len(items) - _MOST_LISTED:,} more")
    return [heading, *(f"  {one_line(line)}" for line in lines)] if lines else []
