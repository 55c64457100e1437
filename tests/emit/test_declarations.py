"""Unions, defaults and terms whose names and order Python makes awkward."""

import datetime
from decimal import Decimal

import pytest

from tests.emit.tools import complaints
from tests.packages import compile_tb

BANK = """
    module bank
    limits run
        max_tool_calls as 1
    function Small
        takes n as Int
        gives Boolean
        do
            give n < 10
"""
TOOLS = """
    module tools
    tool Send
        description "Sends."
        takes tb as Int, class as Text, approval as Text, len as Int default 2
        takes small as Int default 0, datetime as Date default date("2024-01-31")
        gives Int
"""
MAIN = """
    module m
    import tool Send from tools
    import function Small from bank

    agent Clerk
        responsibility "Send."
        takes rt as Text, count as Int default 2
        gives Int
        uses Send
            with class as rt
            check present [tb, len][count - 1] as chosen else "No such argument."
            check Small(chosen + small) and size(class) > 0 else f"Not {text(chosen)}."
            check size([c for c in calls(Send) if c.datetime == datetime]) < 1
                else "Once a day."
            human.approve when tb == 0
                with role as Finance
                on rejected
                    fail f"{class} was refused."
        check result != count else "Not the count."

    skill Total
        gives List of Text
        uses Send
        do
            Send(1, "a", "b")
            bind result = completed(Send)
            give [f"{c.class}{text(c.result + c.len)}" for c in result]

    define Finance as Text = "finance"

    union Tree
        List of Forest
        Map of Tree
        Float
        Boolean
        Timestamp

    union Forest
        List of Tree
        File
        Colour

    enum Colour
        red

    function Describe
        takes tree as Tree
        gives Text
        do
            match tree
                case List of Forest as forests
                    give join([Name(forest) for forest in forests], ",")
                case Map of Tree as trees
                    give join([Describe(t) for t in values(trees)], ";")
                case Float as x
                    give text(x)
                case Timestamp as moment
                    give text(date(moment))
                else
                    give "other"

    function Name
        takes forest as Forest
        gives Text
        do
            match forest
                case List of Tree as trees
                    give text(size(trees))
                case File as file
                    give f"{file.name} {file.media_type} {text(size(file))}"
                else
                    give "colour"

    union Mark by kind
        None as "nothing"
        Int

    type None
        sum is Decimal default 1

    function Elapsed
        takes start as Timestamp, end as Timestamp, grace as Duration default hours(-1)
        gives Duration
        do
            give end - start + grace

    function Counts
        gives Map of Int
        do
            give {"a": 1}

    function Nothing
        gives None
        do
            give record None {}

    skill Exact
        gives Map of Decimal
        uses Counts
        do
            fail "No."
        on failure business
            fallback Counts

    skill Marked
        gives Mark
        uses Nothing
        do
            fail "No."
        on failure business
            fallback Nothing
"""


@pytest.fixture(scope="module")
def desk():
    return compile_tb(BANK, TOOLS, MAIN)


def sending(desk, script=(), **options):
    """A runtime, and the list of what its `Send` gets."""
    sent = []

    def send(**arguments):
        sent.append(arguments)
        return 40

    handler = desk.module("tools").Send.handler(send)
    model = desk.module("runtime.testing").Scripted(script)
    return desk.runtime.Runtime(handlers=[handler], provider=model, **options), sent


def test_it_passes_mypy_ruff_and_black(desk):
    assert complaints([desk]) == ""


async def test_terms_read_parameters_that_hide_our_own_names(desk):
    testing, reject = desk.module("runtime.testing"), desk.runtime.Reject
    calls = [{"tb": 1, "len": 10}, {"tb": 0}, {"tb": 1}]
    script = [testing.Call("Send", {"approval": "", **each}) for each in calls]
    script += [testing.Give(2), testing.Give(3)]
    rt, sent = sending(desk, script, human=lambda _: reject(by="a", roles=["finance"]))
    run = rt.for_run()
    assert await desk.module("m").Clerk(run).run(rt_="first") == 3
    assert [(each["tb"], each["class_"], each["len"]) for each in sent] == [
        (1, "first", 2)
    ]
    told = str(run.messages(desk.module("m").Clerk))
    assert all(x in told for x in ("Not 10.", "first was refused.", "Not the count."))


async def test_the_limits_of_a_function_that_only_terms_call_hold(desk):
    call = desk.module("runtime.testing").Call
    days = ["2024-01-01", "2024-01-02"]
    script = [call("Send", {"approval": "", "tb": 1, "datetime": x}) for x in days]
    rt, _ = sending(desk, script, human=pytest.fail)
    with pytest.raises(desk.runtime.BudgetExceeded, match="max_tool_calls"):
        await desk.module("m").Clerk(rt).run(rt_="first")


async def test_a_completed_call_has_the_python_names_of_its_parameters(desk):
    assert await desk.module("m").total(sending(desk)[0]) == ("a42",)


def test_unions_that_hold_each_other(desk):
    m, file = desk.module("m"), {
        "name": "a",
        "media_type": "text/plain",
        "data": "aGk=",
    }
    data = {"a": [[1.5, True], file, "red"], "b": 2, "c": False}
    tree = desk.runtime.from_json(m.Tree, data)
    assert m.describe(tree=tree) == "2,a text/plain 2,colour;2;other"


def test_a_tag_is_written_for_a_record_that_python_renames(desk):
    m = desk.module("m")
    assert desk.runtime.to_json(m.None_(), m.Mark) == {"kind": "nothing", "sum": "1"}


def test_a_function_takes_timestamps_in_any_zone(desk):
    class Summer(datetime.tzinfo):
        def utcoffset(self, moment):
            return datetime.timedelta(hours=2 if moment.day > 30 else 1)

    m, zone = desk.module("m"), Summer()
    start, end = (datetime.datetime(2024, 3, day, tzinfo=zone) for day in (30, 31))
    assert m.elapsed(start=start, end=end) == datetime.timedelta(hours=22)
    assert m.describe(tree=end) == "2024-03-30"


async def test_the_result_of_a_fallback_is_converted(desk):
    m, rt = desk.module("m"), desk.runtime.Runtime()
    assert repr((await m.exact(rt))["a"]) == repr(Decimal(1))
    assert await m.marked(rt) == m.None_()
