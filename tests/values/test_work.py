"""No argument makes pure code take time or memory without bound."""

from collections.abc import Sequence
from decimal import Decimal

import pytest

from runtime_support import BudgetExceeded, BusinessError, InvalidValue, to_json
from runtime_support.values import codec, codec_for, shower_of, work
from runtime_support.values import generated as tb
from tests.values.shop import Card, Tree

MANY = tuple(range(1000))
LONG = "x" * 100_000


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(work, "MAX_WORK", 100_000)
    monkeypatch.setattr(codec, "MAX_CHARACTERS", 1_000_000)


@tb.recursive
def ways(n):
    return 1 if n < 2 else ways(n - 1) + ways(n - 2)


@tb.recursive
def repeat(step, value, n):
    return value if n == 0 else repeat(step, step(value), n - 1)


def shared(depth):
    return repeat(lambda tree: (tree, tree), 0, depth)


def for_each(compute):
    return lambda: [compute() for _ in tb.counted(MANY)]


EXPLOSIONS = {
    "branching recursion": lambda: ways(80),
    "nested loops": for_each(lambda: tb.counted(MANY)),
    "records": for_each(lambda: [Card(id="") for _ in range(50)]),
    "a text that doubles": lambda: repeat(lambda t: tb.sized(t + t), "x", 60),
    "a list that doubles": lambda: repeat(lambda xs: tb.concat(xs, xs), [1], 60),
    "join": lambda: tb.join([""] * 1000, LONG),
    "split": for_each(lambda: tb.split(LONG, "y")),
    "in a text": for_each(lambda: tb.is_in("y", LONG)),
    "in a list": for_each(lambda: tb.is_in(-1, MANY)),
    "sort": for_each(lambda: tb.sort(MANY)),
    "comparing shared parts": lambda: tb.equal(shared(60), shared(60)),
    "hashing shared parts": lambda: tb.unique([shared(60)]),
    "checking shared parts": lambda: codec_for(Tree).check(shared(60)),
    "checking shared Json": lambda: codec_for(tb.Json).check(shared(60)),
    "freezing shared parts": lambda: tb.frozen(shared(60)),
    "long products": for_each(lambda: tb.multiply(1 << 100_000, 1 << 100_000)),
    "long quotients": for_each(lambda: tb.quotient(1 << 100_000, 7)),
    "long Decimals": for_each(lambda: tb.add_decimals(Decimal("1e9000"), 1)),
}


@pytest.mark.parametrize("name", EXPLOSIONS)
def test_too_much_work_is_a_final_failure(name):
    with pytest.raises(BudgetExceeded, match="units of work") as caught:
        tb.bounded(EXPLOSIONS[name])()
    assert caught.value.positions == ()
    assert ways(15) == 987


@pytest.mark.parametrize("start", ["1.5", "0.1", "1e5", "0.0"])
def test_squaring_a_decimal_ends(start):
    with pytest.raises(BusinessError, match="10,000 digits"):
        repeat(lambda n: tb.multiply_decimals(n, n), Decimal(start), 60)


def test_shared_parts_cannot_be_written_without_bound():
    for write in (
        lambda: to_json(shared(60)),
        lambda: shower_of(codec_for(Tree))(shared(60)),
        lambda: shower_of(codec_for(Sequence[str]))([LONG] * 1000),
        lambda: tb.text_of_json(shared(60)),
    ):
        with pytest.raises(InvalidValue, match="too large"):
            write()


def test_calls_between_two_effects_share_a_meter():
    token = work.begin()
    try:
        with pytest.raises(BudgetExceeded):
            for _ in range(10):
                ways(15)
        work.pause()
        assert [ways(15) for _ in range(10)] == [987] * 10
    finally:
        work.end(token)
    assert work.current_meter() is None


def test_depth_and_passes_have_their_own_limits():
    assert repeat(abs, 1, 199) == 1
    with pytest.raises(BudgetExceeded, match="200 calls deep"):
        repeat(abs, 1, 200)
    tests = []
    with pytest.raises(BudgetExceeded, match="100 passes"):
        tests.extend(tb.passes())
    assert len(tests) == 101
