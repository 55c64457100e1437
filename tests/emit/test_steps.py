"""Statements and declarations whose Python is easy to get subtly wrong."""

import pytest

from tests.emit.tools import complaints
from tests.packages import compile_tb

RATES = """
    module rates
    limits run
        max_steps as 1
    function Rate
        gives Int
        do
            give 2
"""
PRICES = """
    module prices
    import function Rate from rates
    function Price
        gives Int
        do
            Rate
                into rate
            give rate
"""
MAIN = """
    module m
    import function Price from prices

    trigger Nightly
        on schedule "0 3 * * *"
        runs strategy Lend
        with grade as Grade.high
        with factor as Two
        limits
            max_runs_per_day as 1
            timeout_ms as 1000

    strategy Lend
        takes grade as Grade, factor as Float
        uses Writer
        do
            bind class as Int = 3
            Writer

    agent Writer
        responsibility "Write."
        uses Write
        callable_by strategy Lend

    tool Write
        takes class as Float, factor as Float

    agent Boss
        responsibility "Delegate."
        gives List of Node
        uses Boss
        uses Again
        callable_by agent Boss
        callable_by strategy Again

    strategy Again
        uses Boss
        do
            Boss

    type Node
        grade is Grade default Grade.high
        children are List of Node default []

    enum Grade
        high

    define Two as Int = 2

    function Half
        takes n as Int
        gives Int
        do
            give 2 // n

    function Halves
        takes n as Int, why as Failure
        gives List of Int
        do
            give [n, size((copy why { message as "" }).family)]

    skill Recover
        takes n as Int
        gives List of Float
        uses Halves
        do
            bind opening as Float = 1 / (n + 1)
            parallel Half
                each k in [n, 1]
                with n as k
                max_concurrency 1
                max_items 2
                into halves
            give halves
        on failure business
            fallback Halves

    skill Drop
        takes n as Int
        uses Half
        do
            give 1 / n
        on failure authority
            fallback Half

    type Quote
        total is Int
        note is Optional of Text

    skill Accept
        takes quotes as List of Quote, why as Optional of Text
        check present quotes[0] as approval else "No quote."
        check present approval.note as note else "No note."
        human.approve when approval.total > 9
            with context as note
            with timeout_ms as hours(2)
            on rejected
                fail f"{note}: {approval.decision}"
        do
            give

    skill Priced
        do
            Price
            for k in [1, 2]
                bind unread as Int = k
"""


@pytest.fixture(scope="module")
def desk():
    return compile_tb(RATES, PRICES, MAIN)


def test_it_passes_mypy_ruff_and_black(desk):
    assert complaints([desk]) == ""


async def test_a_bare_agent_is_lent_locals_under_their_python_names(desk):
    m, written = desk.module("m"), []
    handler = m.Write.handler(lambda class_, factor: written.append((class_, factor)))
    await m.lend(desk.runtime.Runtime(handlers=[handler]), grade=m.Grade.HIGH, factor=2)
    assert written == [(3.0, 2.0)]


def test_only_a_cycle_is_closed_by_name(desk):
    m = desk.module("m")
    assert (m.Writer.uses, m.Boss.uses) == ((m.Write,), ("Boss", m.again))
    assert m.Node(children=[m.Node()]).children[0].grade is m.Grade.HIGH


async def test_a_fallback_gets_the_failure_and_its_result_is_widened(desk):
    recover, rt = desk.module("m").recover, desk.runtime.Runtime()
    assert repr(await recover(rt, n=2)) == "(1.0, 2.0)"
    assert repr(await recover(rt, n=0)) == "(0.0, 8.0)"


async def test_opening_binds_are_not_guarded(desk):
    with pytest.raises(desk.runtime.BusinessError, match="divide by zero"):
        await desk.module("m").recover(desk.runtime.Runtime(), n=-1)


async def test_a_dropped_value_is_still_computed(desk):
    drop, rt = desk.module("m").drop, desk.runtime.Runtime()
    assert await drop(rt, n=1) is None
    with pytest.raises(desk.runtime.BusinessError, match="divide by zero"):
        await drop(rt, n=0)


async def test_the_limits_of_a_module_reached_only_through_functions_hold(desk):
    with pytest.raises(desk.runtime.BudgetExceeded, match="max_steps"):
        await desk.module("m").priced(desk.runtime.Runtime())


async def test_a_gate_reads_what_a_check_named(desk):
    m, asked = desk.module("m"), []

    def reject(request):
        asked.append(request.summary)
        return desk.runtime.Reject(by="ann")

    rt = desk.runtime.Runtime(human=reject)
    await m.accept(rt, quotes=[m.Quote(total=9, note="Small")])
    with pytest.raises(desk.runtime.BusinessError, match="Large: rejected"):
        await m.accept(rt, quotes=[m.Quote(total=10, note="Large")])
    with pytest.raises(desk.runtime.BusinessError, match="No note"):
        await m.accept(rt, quotes=[m.Quote(total=10)])
    assert asked == ["Large"]
