"""A report as one HTML page, with no script and nothing loaded from elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from ..running.terminal import plain
from . import summary
from .findings import CaseReport, Comparison, Findings, ModelReport, Trial
from .patterns import shown

_MOST_CASES = 500
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class _Html(str):
    """Made by `_tag`. All other text is escaped on its way in."""


def _tag(name: str, *children: str | Iterable[str]) -> _Html:
    """`name` may go on with `.class`, and is never a user's or a model's text."""
    element, *classes = name.split(".")
    parts = (p for c in children for p in ([c] if isinstance(c, str) else c))
    inner = "".join(p if isinstance(p, _Html) else escape(plain(p)) for p in parts)
    attributes = f' class="{" ".join(classes)}"' if classes else ""
    return _Html(f"<{element}{attributes}>{inner}</{element}>")


def page_of(report: Findings) -> str:
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    facts = [summary.title_of(report), report.source, report.created]
    main = _tag(
        "main",
        _tag("h1", report.entry),
        _tag("p.soft", " · ".join(filter(None, facts))),
        (_comparison(title, found) for title, found in summary.comparisons(report)),
        _table(["Model", *(m.model for m in report.models)], summary.figures(report)),
        _side_by_side(report.models) if report.models[1:] else (),
        (part for model in report.models for part in _of_model(model, report)),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_tag('title', 'Evaluation of ', report.entry)}<style>{style}</style>"
        f"</head><body>{main}</body></html>\n"
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> _Html:
    body = (
        _tag("tr", _tag("th", first), (_tag("td", cell) for cell in rest))
        for first, *rest in rows[:_MOST_CASES]
    )
    head = _tag("thead", _tag("tr", (_tag("th", name) for name in header)))
    return _tag("div.card", _tag("table", head, _tag("tbody", body)), _rest(rows))


def _rest(items: Sequence[object]) -> Iterator[_Html]:
    if (more := len(items) - _MOST_CASES) > 0:
        yield _tag("p.soft", f"The report's JSON has {more:,} more.")


def _comparison(title: str, found: Comparison) -> _Html:
    rows = [
        [change.id, f"{change.before} of {change.of}", f"{change.now} of {change.of}"]
        for change in (*found.worse, *found.better)
    ]
    changes = _tag(
        "details",
        _tag("summary", f"{summary.counted(len(rows), 'case')} changed"),
        _table(["Case", "Passed before", "Passed now"], rows),
    )
    return _tag(
        f"section.card.verdict.{found.verdict}",
        _tag("h2", summary.VERDICTS[found.verdict]),
        _tag("p", f"{title}. {summary.evidence(found)}"),
        changes if rows else (),
    )


def _tally(case: CaseReport) -> _Html:
    marks = case.marks
    kind = "soft" if not marks else "good" if all(marks) else "bad"
    return _tag(f"span.{kind}", f"{sum(marks)} of {len(marks)} passed")


def _side_by_side(models: Sequence[ModelReport]) -> Iterator[_Html]:
    rows = [
        [cases[0].id, *map(_tally, cases)]
        for cases in zip(*(model.cases for model in models), strict=True)
        if len({(sum(case.marks), len(case.marks)) for case in cases}) > 1
    ]
    if rows:
        yield _tag("h2", "Where the models differ")
        yield _table(["Case", *(model.model for model in models)], rows)


def _of_model(model: ModelReport, report: Findings) -> Iterator[_Html]:
    of = f" of {model.model}" if report.models[1:] else ""
    if reasons := summary.unscored_reasons(model):
        yield _tag("h2", f"Trials{of} that have no score")
        yield _table(["Why", "Trials"], [[why, f"{n:,}"] for why, n in reasons])
    if model.refusals:
        rows = [[summary.rule_of(rule), f"{rule.count:,}"] for rule in model.refusals]
        yield _tag("h2", f"Refusals{of}")
        yield _table(["Rule", "Times"], rows)
    if failures := summary.failing(model):
        yield _tag("h2", f"Failures{of}")
        yield from (_failure(*failure) for failure in failures[:_MOST_CASES])
        yield from _rest(failures)


def _failure(case: CaseReport, failed: Sequence[Trial]) -> _Html:
    distinct = {tuple(trial.differences): trial for trial in reversed(failed)}
    return _tag(
        "section.card",
        _tag("h3", case.id, _tally(case)),
        (_tag("p.soft.data", shown(given)) for given in case.input),
        (part for trial in reversed(distinct.values()) for part in _trial(trial)),
    )


def _trial(trial: Trial) -> Iterator[_Html]:
    yield _tag("ul", (_tag("li", difference) for difference in trial.differences))
    yield _tag(
        "details",
        _tag("summary", "Its run"),
        _tag("pre", "\n".join(trial.steps)),
        _tag("pre", summary.opening(trial)),
    )
