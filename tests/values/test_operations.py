"""The operators and built-ins that generated code calls."""

import decimal
import random
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal as D
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest

from runtime_support import BusinessError
from runtime_support.values import generated as tb


@pytest.fixture(autouse=True)
def hostile_context():
    every_signal = list(decimal.getcontext().traps)
    with decimal.localcontext(prec=1, Emax=1, capitals=0, traps=every_signal):
        yield


def test_decimal_arithmetic_is_exact():
    chance = random.Random(0)
    for _ in range(300):
        a, b = (
            D(f"{chance.randint(-(10**80), 10**80) >> chance.randrange(260)}e-{places}")
            for places in chance.sample(range(19), 2)
        )
        x, y = Fraction(a), Fraction(b)
        assert Fraction(tb.add_decimals(a, b)) == x + y
        assert Fraction(tb.subtract_decimals(a, b)) == x - y
        assert Fraction(tb.multiply_decimals(a, b)) == x * y
        assert Fraction(tb.sum_decimals([a, b, 1])) == x + y + 1


@pytest.mark.parametrize(
    ("compute", "text"),
    [
        (lambda: tb.multiply_decimals(D("12.50"), 2), "25.00"),
        (lambda: tb.multiply_decimals(D("0.0"), -1), "0.0"),
        (lambda: tb.divide_decimals(D(2), 3), "0." + "6" * 33 + "7"),
        (lambda: tb.divide_decimals(D(100), D("0.1")), "1000"),
        (lambda: tb.rounded(D("2.345"), 2), "2.35"),
        (lambda: tb.rounded(D("-2.5"), 0), "-3"),
        (lambda: tb.rounded(D("-0.001"), 2), "0.00"),
        (lambda: tb.rounded(2.675, 2), "2.68"),
        (
            lambda: tb.multiply_decimals(tb.divide_decimals(1, D("0.1")), D("0.1")),
            "1.0",
        ),
        (lambda: tb.rounded(7, 2), "7.00"),
        (lambda: tb.to_decimal("1.10"), "1.10"),
        (lambda: tb.sum_decimals([]), "0"),
    ],
)
def test_a_decimals_digits(compute, text):
    assert tb.decimal_text(compute()) == text


@pytest.mark.parametrize(
    ("compute", "result"),
    [
        (
            lambda: [tb.to_int(x) for x in ("-3", "3.0", "1e2", 2.0, D("4.00"))],
            [-3, 3, 100, 2, 4],
        ),
        (lambda: [tb.to_float(x) for x in ("0.5", 1, D("0.1"))], [0.5, 1.0, 0.1]),
        (lambda: tb.hours(1.5), timedelta(minutes=90)),
        (lambda: tb.seconds(D("0.25")), timedelta(milliseconds=250)),
        (lambda: tb.earlier(date(2024, 3, 1), tb.hours(24)), date(2024, 2, 29)),
        (lambda: [tb.item("ab", i) for i in (-3, -2, 1, 2)], [None, "a", "b", None]),
        (lambda: [tb.some_item([None], i) for i in (0, 1)], [tb.Some(None), None]),
        (lambda: [tb.some_item({"a": None}, k) for k in "ab"], [tb.Some(None), None]),
        (lambda: (tb.or_else(0, 1), tb.or_compute(None, lambda: 2)), (0, 2)),
        (lambda: tb.unique([D("10"), D("1.0"), D("1.00"), D(1)]), (D(10), D("1.0"))),
        (lambda: tb.unique([1, True, 1.0, "1", [1], (1,)]), (1, True, "1", [1])),
        (lambda: tb.equal({"a": [1], "b": 2}, {"b": 2.0, "a": (1,)}), True),
        (lambda: tb.equal({"a": [1]}, {"a": [True]}), False),
        (lambda: (tb.is_in(1, [True]), tb.is_in([1], [(1,)])), (False, True)),
        (lambda: (tb.is_in("bc", "abc"), tb.is_in("bc", ["abc"])), (True, False)),
        (lambda: tb.split("a,,b", ","), ("a", "", "b")),
        (lambda: tb.frozen({"a": [1]}), {"a": (1,)}),
        (
            lambda: tb.Type[Mapping[str, Sequence[D]]]().widen({"a": [1]}),
            {"a": (D(1),)},
        ),
    ],
)
def test_results(compute, result):
    assert repr(compute()) == repr(result)


def test_a_day_has_24_hours_in_any_zone():
    noon = datetime(2024, 3, 30, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    assert tb.timestamp_text(tb.later(noon, tb.days(1))) == "2024-03-31T11:00:00Z"


@pytest.mark.parametrize(
    ("compute", "problem"),
    [
        (lambda: tb.divide_decimals(D(0), D(0)), "cannot divide by zero"),
        (lambda: tb.rounded(1, -1), "0 to 100 places"),
        (lambda: tb.to_int(D("1.5")), "expected a whole number"),
        (lambda: tb.to_int("1_000"), "expected a number"),
        (lambda: tb.to_int("1e999999"), "more than 10,000 digits"),
        (lambda: tb.to_float("nan"), "expected a number"),
        (lambda: tb.to_float("1e999"), "too large for a Float"),
        (lambda: tb.to_decimal("x"), "expected a Decimal"),
        (lambda: tb.days(10**30), "at most 999,999,999 days"),
        (lambda: tb.later(date(2024, 1, 1), tb.hours(1)), "whole days"),
        (
            lambda: tb.later(datetime.max.replace(tzinfo=UTC), tb.days(1)),
            "out of range",
        ),
        (lambda: tb.parse_timestamp("2024-01-01"), "expected a Timestamp"),
        (lambda: tb.later(tb.days(999_999_999), tb.hours(1)), "at most 999"),
        (lambda: tb.split("a", ""), "empty separator"),
        (lambda: tb.Type[Sequence[float]]().widen([10**400]), "very large"),
    ],
)
def test_business_failures(compute, problem):
    with pytest.raises(BusinessError, match=problem):
        compute()
