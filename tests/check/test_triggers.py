"""Schedules, routes, arguments and limits of triggers."""

import pytest

from tbc.check import program as p
from tbc.check.types import Ref
from tests.check.sources import checked, valid_program

PRELUDE = """
define Rows as Int = 5
strategy Plain
    do
        stop
strategy Report
    takes topic as Text, rows as Float
    do
        stop
skill Helper
    do
        stop
"""
HOURLY = 'on schedule "every hour"'
POST = 'on request POST "/in"'
LIMITS = ("limits", "    max_runs_per_day as 1", "    timeout_ms as 1000")


def trigger(*lines, name="T"):
    return f"trigger {name}\n" + "".join(f"    {line}\n" for line in lines)


def codes(*triggers):
    return [each.code for each in checked(PRELUDE + "".join(triggers)).diagnostics]


def scheduled(text):
    return trigger(f'on schedule "{text}"', "runs strategy Plain", *LIMITS)


@pytest.mark.parametrize(
    "text",
    ["every 30s", "every 5m", "every 3650d", "every day", "*/5 8-18 * JAN MON-FRI"],
)
def test_schedule(text):
    assert codes(scheduled(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "daily",
        "every 0s",
        "every 3651d",
        "every week",
        "every 5 minutes",
        "* * * *",
        "* * * * * *",
        "60 * * * *",
        "0 0 31 2 *",
        pytest.param("9" * 5000 + " * * * *", id="long number"),
    ],
)
def test_bad_schedule(text):
    assert codes(scheduled(text)) == ["E501"]


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (['on request HEAD "/in"', "runs strategy Plain", *LIMITS], "E113"),
        (['on request GET "in"', "runs strategy Plain", *LIMITS], "E502"),
        (['on request GET "/in?x=1"', "runs strategy Plain", *LIMITS], "E502"),
        (['on request GET "/in\\n"', "runs strategy Plain", *LIMITS], "E502"),
        (["runs strategy Plain", *LIMITS], "E112"),
        ([POST, HOURLY, "runs strategy Plain", *LIMITS], "E101"),
        ([POST, *LIMITS], "E112"),
        ([POST, "runs skill Helper", *LIMITS], "E104"),
        ([POST, "runs strategy Helper", *LIMITS], "E104"),
        ([POST, "runs strategy Plain"], "E112"),
        ([POST, "runs strategy Plain", *LIMITS[:2]], "E112"),
        ([POST, "runs strategy Plain", *LIMITS[:2], "    timeout as 1"], "E113"),
        ([POST, "runs strategy Plain", *LIMITS[:2], "    timeout_ms as 0"], "E114"),
        ([POST, "runs strategy Plain", "uses Helper", *LIMITS], "E111"),
        ([HOURLY, "runs strategy Report", "with rows as 1", *LIMITS], "E205"),
        ([POST, "runs strategy Report", "with topic as Rows", *LIMITS], "E201"),
        ([POST, "runs strategy Report", "with rows as 1 + 1", *LIMITS], "E116"),
        ([POST, "runs strategy Report", "with rows as payload", *LIMITS], "E116"),
        ([POST, "runs strategy Report", "with nope as payload.x", *LIMITS], "E204"),
    ],
)
def test_error(lines, code):
    assert codes(trigger(*lines)) == [code]


def test_a_route_is_its_method_and_its_path():
    first = trigger(POST, "runs strategy Plain", *LIMITS)
    same = trigger(POST, "runs strategy Plain", *LIMITS, name="U")
    other = trigger('on request GET "/in"', "runs strategy Plain", *LIMITS, name="U")
    assert codes(first, same) == ["E503"]
    assert codes(first, other) == []


def test_a_request_resolves_payload_paths_and_leaves_the_rest_to_its_body():
    text = trigger(POST, "runs strategy Report", "with topic as payload.a.b", *LIMITS)
    resolved = valid_program(PRELUDE + text)[Ref("m", "T")]
    assert (resolved.on, resolved.runs) == (p.Route("POST", "/in"), Ref("m", "Report"))
    assert [(each.name, each.path) for each in resolved.arguments] == [
        ("topic", ("a", "b"))
    ]
    assert (resolved.max_runs_per_day, resolved.timeout_ms) == (1, 1000)
