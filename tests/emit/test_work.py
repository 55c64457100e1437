"""No argument makes pure code run on, or fill the memory, by any kind of repetition."""

import pytest

from tests.packages import compile_tb

# Expressions over `xs`, `t`, `n` and `m`, whose cost is far above their inputs' size.
COSTLY = {
    "recursion that branches": "Ways(80)",
    "text that doubles": "size(Pad(t, 60))",
    "a list that doubles": "size(Twice(xs, 60))",
    "nested loops": "Pairs(xs)",
    "nested comprehensions": "size([[1 for y in xs if y < 0] for x in xs])",
    "several fors": "size([1 for x in xs for y in xs if y < 0])",
    "a function in a loop": "sum([Ways(12) for x in xs])",
    "a sum in a loop": "size([sum(xs) for x in xs])",
    "a search in a loop": "size([x for x in xs if -1 in xs])",
    "a search of text in a loop": 'size([x for x in xs if "z" in t])',
    "sorting in a loop": "size([sort(xs) for x in xs])",
    "a Map's keys in a loop": "size([keys(m) for x in xs])",
    "text for each item": 'size([f"{t}." for x in xs])',
    "upper case for each item": "size([upper(t) for x in xs])",
    "a long separator": 'size(join(["" for x in xs], t))',
    "products of huge Ints": "size([n * n for x in xs])",
    "huge Ints in a list": "size([n + x for x in xs])",
    "huge Ints in a Map": "size({text(x): some(-n) for x in xs})",
    "huge Ints in records": "size([record Count { n as n - x } for x in xs])",
    "a huge Int beside Decimals": "size([x for x in xs if decimal(x) > n])",
    "a huge Int equal to no Decimal": "size([x for x in xs if n == decimal(x)])",
    "a huge Int times zero": "size([decimal(0) * n for x in xs])",
    "a huge Int in a formula": "size([decimal(0) * n + 1 for x in xs])",
    "records that check a list": "size([Boxed(concat(xs, [x])) for x in xs])",
    "equal trees with shared parts": "1 if Grow(60) == Grow(60) else 0",
}
TAKES = "takes xs as List of Int, t as Text, n as Int, m as Map of Int"
SOURCE = """
module m
type Box
    xs is List of Int
function Boxed
    takes xs as List of Int
    gives Box
    do
        give record Box { xs as xs }
type Count
    n is Int
type Tree
    parts is List of Tree
function Ways
    takes n as Int
    gives Int
    do
        give 1 if n < 2 else Ways(n - 1) + Ways(n - 2)
function Pad
    takes t as Text, n as Int
    gives Text
    do
        give t if n < 1 else Pad(t ++ t, n - 1)
function Twice
    takes xs as List of Int, n as Int
    gives List of Int
    do
        give xs if n < 1 else Twice(concat(xs, xs), n - 1)
function Pairs
    takes xs as List of Int
    gives Int
    do
        for x in xs
            for y in xs
                check x + y >= 0 else "Negative."
        give size(xs)
function Grow
    takes n as Int
    gives Tree
    do
        if n < 1
            give record Tree { parts as [] }
        bind part = Grow(n - 1)
        give record Tree { parts as [part, part] }
function Endless
    takes n as Int min 0
    gives Int
    do
        give sum([sum([or_else(none(Int), Endless(n + a)) for b in [1]]) for a in [1]])
tool Ping
skill Between
    takes xs as List of Int
    gives Int
    uses Ping
    do
        for pass in [1, 2, 3]
            check Pairs(xs) > 0 else "Empty."
            Ping()
        give size(xs)
""" + "".join(
    f"skill S{n}\n    {TAKES}\n    gives Int\n    do\n        give {expression}\n"
    for n, expression in enumerate(COSTLY.values())
)
ALLOWED = 200_000


@pytest.fixture(scope="module")
def desk():
    return compile_tb(SOURCE)


@pytest.fixture
def small_meter(desk, monkeypatch):
    monkeypatch.setattr(desk.module("runtime.values.work"), "MAX_WORK", ALLOWED)


@pytest.mark.usefixtures("small_meter")
@pytest.mark.parametrize("name", COSTLY)
async def test_it_ends_in_a_final_failure(desk, name):
    skill = getattr(desk.module("m"), f"s{list(COSTLY).index(name)}")
    xs = list(range(3000))
    given = {"xs": xs, "t": "a" * 10**4, "n": 10**4000, "m": {str(x): x for x in xs}}
    with pytest.raises(desk.runtime.BudgetExceeded, match="units of work") as raised:
        await skill(desk.runtime.Runtime(), **given)
    assert raised.value.source.startswith("m.tb:")
    assert not raised.value.positions


@pytest.mark.usefixtures("small_meter")
def test_each_call_from_python_has_a_bound_of_its_own(desk):
    pairs = desk.module("m").pairs
    assert [pairs(xs=range(400)) for _ in range(3)] == [400] * 3
    with pytest.raises(desk.runtime.BudgetExceeded):
        pairs(xs=range(500))


@pytest.mark.usefixtures("small_meter")
async def test_a_run_may_do_as_much_again_after_each_effect(desk):
    m = desk.module("m")
    rt = desk.runtime.Runtime(handlers=[m.Ping.handler(lambda: None)])
    assert await m.between(rt, xs=list(range(400))) == 400


def test_runaway_recursion_inside_comprehensions_is_a_failure_of_ours(desk):
    with pytest.raises(desk.runtime.BudgetExceeded, match="recurse"):
        desk.module("m").endless(n=0)


def test_real_work_is_far_below_the_bound(desk):
    m = desk.module("m")
    assert m.pairs(xs=range(1000)) == 1000
    assert m.ways(n=22) == 28657
    assert len(m.pad(t="a", n=23)) == 2**23
