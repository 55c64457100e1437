"""The corners of arithmetic, text and dates, in a function and in a skill alike."""

import datetime
import decimal
import math

import pytest

from tests.packages import compile_tb

HUGE = 10**400
FAILS = object()
D = decimal.Decimal
LONG = D(f"1{'0' * 39}1")
LONG_RESULT = D(f"{(10**40 + 1) * (10**41 + 10 - 15)}e-1")
# (expression, its type, the parameters that it reads, the result)
CASES = [
    ("i // j", "Int", {"i": -7, "j": 2}, -3),
    ("i // j", "Int", {"i": 7, "j": -2}, -3),
    ("i // j", "Int", {"i": 0, "j": -2}, 0),
    ("i // j", "Int", {"j": 0}, FAILS),
    ("i % j", "Int", {"i": -7, "j": 2}, -1),
    ("i % j", "Int", {"i": 7, "j": -2}, 1),
    ("i % j", "Int", {"j": 0}, FAILS),
    ("sum([(k + j) // 2 for k in [i]])", "Int", {"i": -8}, -3),
    ("sum([k % 2 for k in [i]])", "Int", {"i": -7}, -1),
    ("i * i // i", "Int", {"i": HUGE + 1}, HUGE + 1),
    ("i * i", "Int", {"i": 2**200_000}, FAILS),
    ("i", "Float", {"i": HUGE}, FAILS),
    ("i * x", "Float", {"i": HUGE}, FAILS),
    ("i / j", "Float", {"i": HUGE}, FAILS),
    ("x / j", "Float", {"j": 0}, FAILS),
    ("x * x", "Float", {"x": 1e200}, FAILS),
    ("x * x > 1", "Boolean", {"x": 1e200}, True),
    ("[x * x]", "List of Float", {"x": 1e200}, FAILS),
    ("[x * k for k in [x, x]]", "List of Float", {"x": 1e200}, FAILS),
    ("[x * k for k in [1, 1]]", "List of Float", {"x": 1e308}, (1e308, 1e308)),
    ("sum([x, x])", "Float", {"x": 1e308}, FAILS),
    ("sum([x, 0.2, 0.3])", "Float", {"x": 0.1}, 0.6000000000000001),
    ("sum([])", "Float", {}, 0.0),
    ("d * d - d * (i + 0.5)", "Decimal", {"d": LONG}, LONG_RESULT),
    ("(d + 1) * 2 / 3", "Decimal", {"d": D("0.50")}, D("1.00")),
    ("(d + 1) / (j - d)", "Decimal", {}, FAILS),
    ("d * i * i * i > 0", "Boolean", {"i": 10**4000 + 1}, FAILS),
    ("i == x", "Boolean", {"i": 2**53 + 1, "x": 2.0**53}, False),
    ("i > x", "Boolean", {"i": HUGE}, True),
    ("text(i)", "Text", {"i": 10**5000}, FAILS),
    ('join([f"{text(k)}" for k in [i]], "")', "Text", {"i": 10**5000}, FAILS),
    ("text(x * x)", "Text", {"x": 1e200}, FAILS),
    ("text(x)", "Text", {"x": 2.0}, "2"),
    ("text(x)", "Text", {"x": -0.0}, "0"),
    ("text(x)", "Text", {"x": -1.5e16}, "-15000000000000000"),
    ("text(x)", "Text", {"x": 1e21}, "1e+21"),
    ("text(x)", "Text", {"x": 1.25e-6}, "0.00000125"),
    ("text(x)", "Text", {"x": 1e-7}, "1e-7"),
    ("date(t)", "Date", {"t": "2024-02-29"}, datetime.date(2024, 2, 29)),
    ("date(t)", "Date", {"t": "2023-02-29"}, FAILS),
    ("date(t)", "Date", {"t": "20240229"}, FAILS),
    ("date(t)", "Date", {"t": "2024-W01-1"}, FAILS),
    ("date(t)", "Date", {"t": "2024-02-29\n"}, FAILS),
    ('sort([t, "a", "B"])', "List of Text", {"t": "é"}, ("B", "a", "é")),
    ("xs == [[1]]", "Boolean", {"xs": [[1]]}, True),
    ("xs", "List of List of Float", {"xs": [[1]]}, ((1.0,),)),
]
FORMS = list(dict.fromkeys((expression, of) for expression, of, _, _ in CASES))
DEFAULTS = {"i": 1, "j": 1, "x": 1.0, "d": D(1), "t": "", "xs": ()}
TEMPLATE = """
{kind} {name}
    takes i as Int, j as Int, x as Float, t as Text, xs as List of List of Int
    takes d as Decimal
    gives {of}
    do
        bind result as {of} = {expression}
        give result
"""


@pytest.fixture(scope="module")
def source():
    return "module m\n" + "".join(
        TEMPLATE.format(kind=kind, name=f"{kind.title()}{n}", of=of, expression=text)
        for n, (text, of) in enumerate(FORMS)
        for kind in ("function", "skill")
    )


@pytest.fixture(scope="module")
def desk(source):
    return compile_tb(source)


@pytest.mark.parametrize("kind", ["function", "skill"])
@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
async def test_operator(desk, source, kind, case):
    expression, of, given, expected = case
    target = getattr(desk.module("m"), f"{kind}{FORMS.index((expression, of))}")

    async def run():
        with decimal.localcontext(prec=2) as hosts:
            try:
                if kind == "function":
                    return target(**DEFAULTS | given)
                return await target(desk.runtime.Runtime(), **DEFAULTS | given)
            finally:
                assert decimal.getcontext() is hosts

    if expected is not FAILS:
        assert repr(await run()) == repr(expected)
        return
    with pytest.raises(desk.runtime.BusinessError) as raised:
        await run()
    line = int(raised.value.source.removeprefix("m.tb:"))
    assert source.splitlines()[line - 1].endswith(f"= {expression}")


def test_an_unread_value_is_dropped_but_its_failure_is_not():
    desk = compile_tb("""
        module m
        function Check
            takes n as Int
            gives Int
            do
                bind harmless as Int = n + 1
                bind only_for_that as Int = harmless - 2
                bind ratio as Float = 1 / n
                give n
        """)
    assert desk.module("m").check(n=2) == 2
    with pytest.raises(desk.runtime.BusinessError, match=r"m\.tb:8: cannot divide"):
        desk.module("m").check(n=0)
    assert "harmless" not in (desk.path / "m.py").read_text("utf-8")


def test_repeated_squaring_fails_instead_of_filling_the_memory():
    desk = compile_tb("""
        module m
        function Square
            takes n as Int, times as Int
            gives Int
            do
                if times == 0
                    give n
                Square
                    with n as n * n
                    with times as times - 1
                    into result
                give result
        """)
    assert math.log2(desk.module("m").square(n=2, times=10)) == 1024
    with pytest.raises(desk.runtime.BusinessError, match="bits"):
        desk.module("m").square(n=2, times=100)


def test_a_formula_of_decimals_recurses_to_the_full_depth_and_is_counted():
    desk = compile_tb("""
        module m
        function Owed
            takes months as Int min 0
            gives Decimal
            do
                give 100 if months == 0 else Owed(months - 1) * 1.01 + 5
        function Grown
            takes d as Decimal, xs as List of Int
            gives Int
            do
                give size([d * d + x for x in xs])
        """)
    m = desk.module("m")
    assert round(m.owed(months=199)) == 3846
    with pytest.raises(desk.runtime.BudgetExceeded, match="units of work"):
        m.grown(d=D("1e4000"), xs=range(20_000))
