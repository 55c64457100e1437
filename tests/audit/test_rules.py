"""Each rule of `--against`, by an edit that passes and a near one that widens."""

import re
from pathlib import Path

import pytest

from tbc.audit import compare
from tests.audit.programs import checked

CASES = Path(__file__).with_name("rules.txt").read_text("utf-8").split("\n== ")[1:]
SHARED = """\
module m
tool Pay
    takes cents as Int
tool Mail
    takes text as Text
tool Find
"""


def version(code, kept, dropped):
    text = re.sub(rf"^(\{dropped}.*\n|\{kept})", "", code + "\n", flags=re.MULTILINE)
    return checked(SHARED + text)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.partition("\n")[0])
def test_rule(case):
    title, _, code = case.partition("\n")
    changes = compare(version(code, "-", "+"), version(code, "+", "-"))
    widened = [each.message for each in changes if each.effect == "widened"]
    assert bool(widened) == title.startswith("widens"), widened


@pytest.mark.parametrize(
    ("log", "effect"), [("completed", "widened"), ("calls", "narrowed")]
)
def test_a_budget_can_leave_a_skill_that_has_acted_out_of_completed(log, effect):
    once = (
        f'skill Once\n    uses Pay, Find\n    check size({log}(Once)) == 0 else "No."\n'
        "    do\n        Pay(1)\n        Find()\n"
    )
    limited = SHARED.replace("\n", "\nlimits run\n    max_tool_calls as 1\n", 1)
    (change,) = compare(checked(SHARED + once), checked(limited + once))
    assert (change.effect, change.what) == (effect, "limit")


@pytest.mark.parametrize("budget", ["max_steps", "max_tool_calls"])
def test_a_show_after_an_act_may_spend_the_last_step(budget):
    once = SHARED.replace("\n", f"\nlimits run\n    {budget} as 2\n", 1) + (
        'skill Once\n    uses Pay\n    check size(completed(Once)) == 0 else "No."\n'
        "    do\n        Pay(1)\n"
    )
    shown = once + '        show\n            with message as "Paid."\n'
    changes = compare(checked(once), checked(shown))
    assert [each.effect for each in changes] == ["widened"] * (budget == "max_steps")


def test_a_term_over_several_lines_is_quoted_on_one():
    sources = checked(
        f'{SHARED}    check any([\n        true,\n        false,\n    ]) else "No."\n'
    )
    *_, find = sources.program.declarations.values()
    assert sources.quote(find.terms.checks[0].condition.span) == "any([true, false])"


def test_a_finding_quotes_what_brackets_join_to_its_line():
    wrapped = '    check (\n        true\n        or false\n    ) else "No (sic."\n'
    (change,) = compare(checked(SHARED + wrapped), checked(SHARED))
    assert change.message == 'no longer has `check (true or false) else "No (sic."`'
