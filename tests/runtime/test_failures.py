"""`on failure`, `stop`, `parallel` and cancellation."""

import asyncio

import pytest

from tests.runtime.support import program

m, rt, kit = program("""
    module m
    type Row
        value is Optional of Int
        problem is Text default ""
    tool Work
        description "Work."
        takes n as Int
        gives Int
    agent Worker
        takes n as Int
        gives Int
        responsibility "Work."
        uses Work
        callable_by strategy Ask
    strategy Ask
        takes n as Int
        gives Int
        uses Worker
        do
            Worker
                with n as n
                into value
            give value
    function Explain
        takes failure as Failure
        takes label as Text
        gives Row
        do
            bind problem as Text = f"{label} {failure.family}: {failure.message}"
            give record Row { value as none(Int), problem as problem }
    skill Try
        takes n as Int
        gives Row
        uses Ask
        uses Explain
        do
            bind label as Text = text(n)
            Ask
                with n as n
                into value
            give record Row { value as some(value) }
        on failure business
            fallback Explain
        on failure authority
            fallback Explain
        on failure provider
            fallback Explain
        on failure handler
            stop
    strategy Batch
        takes ns as List of Int
        gives List of Row
        uses Try
        do
            parallel Try
                each n in ns
                with n as n
                max_concurrency 10
                max_items 5000
                into rows
            give rows
    skill Twice
        takes n as Int
        gives Int
        uses Work
        do
            Work
                with n as n
                into first
            if first < 0
                stop
            Work
                with n as n + 100
                into second
            give second
    strategy Few
        takes ns as List of Int
        gives List of Int
        uses Twice
        do
            parallel Twice
                each n in ns
                with n as 6 // n
                max_concurrency 3
                max_items 4
                into values
            give values
    """)


def runtime_for(work=lambda n: n, script=None, **options):
    model = script and kit.Scripted(script)
    return rt.Runtime(handlers=[m.Work.handler(work)], provider=model, **options)


@pytest.mark.parametrize(
    ("move", "problem"),
    [
        (kit.GiveUp("no"), "1 business: agent m.Worker gave up: no"),
        (kit.Call("Other"), "1 authority: 3 replies in a row"),
        (kit.Call("Work", {"n": 1}), "1 authority: agent m.Worker gave no answer"),
        (kit.Fail("down"), "1 provider: the provider of agent m.Worker failed: down"),
    ],
)
async def test_a_fallback_receives_the_failure_of_its_family(move, problem):
    row = await m.try_(runtime_for(script=lambda request: move), n=1)
    assert row.problem.startswith(problem)


async def test_on_failure_can_stop_the_run():
    def unavailable():
        raise rt.Unavailable("busy")

    with pytest.raises(rt.Stopped) as caught:
        await m.try_(runtime_for(lambda n: unavailable(), clock=kit.FakeClock()), n=1)
    assert isinstance(caught.value.__cause__, rt.HandlerError)


async def test_a_batch_of_5000_tolerates_a_few_bad_items_and_says_why():
    def model(request):
        n = request.inputs["n"]
        return kit.GiveUp(f"item {n} is odd") if n % 1000 == 7 else kit.Give(n)

    runtime = runtime_for(script=model, limits=rt.Limits(max_provider_calls=5000))
    rows = await m.batch(runtime, ns=range(5000))
    bad = {n: row.problem for n, row in enumerate(rows) if row.value != n}
    assert list(bad) == [7, 1007, 2007, 3007, 4007]
    assert all(problem.endswith(f"item {n} is odd") for n, problem in bad.items())


@pytest.mark.parametrize(
    ("limit", "error"), [(30, "RunBudgetSpent"), (5000, "SetupError")]
)
async def test_a_spent_budget_or_a_revoked_key_stops_a_batch_at_once(limit, error):
    async def model(request):
        await asyncio.sleep(0)
        if request.inputs["n"] >= 30:
            raise rt.SetupError("the key was revoked")
        return kit.Give(0)

    runtime = runtime_for(script=model, limits=rt.Limits(max_provider_calls=limit))
    run = runtime.for_run()
    with pytest.raises(getattr(rt, error)):
        await m.batch(run, ns=range(5000))
    assert 30 <= run.usage.provider_calls <= 40


@pytest.mark.parametrize(
    ("ns", "message"), [([1] * 5, "5 items, and takes at most 4"), ([1, 0], "zero")]
)
async def test_all_is_checked_before_a_branch_starts(ns, message):
    started = []
    with pytest.raises(rt.BusinessError, match=message):
        await m.few(runtime_for(lambda n: started.append(n) or n), ns=ns)
    assert started == []


@pytest.mark.parametrize(
    ("endings", "error", "message"),
    [
        ({3: "fail", 2: "fail"}, "BusinessError", "failed 3"),
        ({6: "stop", 2: "fail"}, "Stopped", "stopped"),
        ({6: "fail", 2: "stop"}, "Stopped", "stopped"),
        ({3: "lost", 2: "stop"}, "OutcomeUnknown", "lost 3"),
    ],
)
async def test_calls_in_flight_finish_nothing_begins_and_one_outcome_wins(
    endings, error, message
):
    finished, last_has_ended = [], asyncio.Event()

    async def work(n):
        if n != 2:
            await last_has_ended.wait()
        last_has_ended.set()
        finished.append(n)
        if endings.get(n) == "fail":
            raise rt.BusinessError(f"failed {n}")
        if endings.get(n) == "lost":
            raise rt.OutcomeUnknown(f"lost {n}")
        return -1 if n in endings else n

    with pytest.raises(getattr(rt, error), match=message):
        await m.few(runtime_for(work), ns=[1, 2, 3, 6])
    assert finished == [2, 6, 3]
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_an_empty_group_gives_an_empty_list():
    assert await m.few(runtime_for(), ns=[]) == ()


async def test_a_failure_cuts_short_a_siblings_backoff():
    def model(request):
        if request.inputs["n"]:
            raise rt.SetupError("the key was revoked")
        return kit.Fail(retry_after=3600)

    with pytest.raises(rt.SetupError, match="revoked"):
        await m.batch(runtime_for(script=model), ns=[0, 1])


async def test_cancelling_the_caller_leaves_no_task_and_triggers_no_fallback():
    started, cancelled, events = asyncio.Barrier(11), [], []

    async def work(n):
        try:
            await started.wait()
            await asyncio.Event().wait()
        finally:
            cancelled.append(n)

    run = runtime_for(work, trace=events.append)
    task = asyncio.create_task(m.batch(run, ns=range(50)))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert sorted(cancelled) == list(range(10))
    assert {e.outcome for e in events if e.kind == "return"} == {"cancelled"}
    assert asyncio.all_tasks() == {asyncio.current_task()}
