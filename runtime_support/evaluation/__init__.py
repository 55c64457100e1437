"""Scores a live model on cases, with no tool that can act.

    report = await evaluate(rt, Clerk, "cases.jsonl", against="last-release.json")
    report.check(min_pass_rate=0.9)

Start at `evaluating.py`. A trial is one try at one case, and has a run for each turn.
"""

from .evaluating import Progress, evaluate
from .findings import CaseReport, Comparison, ModelReport, Trial
from .report import Report
from .stored_cases import case_of

__all__ = [
    "CaseReport",
    "Comparison",
    "ModelReport",
    "Progress",
    "Report",
    "Trial",
    "case_of",
    "evaluate",
]
