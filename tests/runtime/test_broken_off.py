"""Caps, undos and unknown outcomes, where a halt, retry or cancel comes in between."""

import asyncio
from importlib import import_module

import pytest

from tests.runtime.support import program
from tests.runtime.till import SqliteStore, Till, m, runtime, testing

Call, Limits = testing.Call, runtime.Limits


@pytest.fixture
async def stored(tmp_path):
    async with SqliteStore(tmp_path / "runs.db") as store:
        yield Till(store)


@pytest.fixture(params=["memory", "sqlite"])
def till(request, stored):
    return stored if request.param == "sqlite" else Till()


async def left_under_the_cap(till, cents):
    """Assert that the session can pay exactly this much more."""
    with pytest.raises(runtime.BusinessError, match="Over the cap"):
        await m.pay_one(till.run(session="s"), cents=cents + 1)
    await m.pay_one(till.run(session="s"), cents=cents)


def when_set(event):
    async def hook():
        await event.wait()
        await asyncio.sleep(0.02)  # for the other branch's failure to halt this one

    return hook


def failing(event, error):
    async def hook():
        event.set()
        raise error

    return hook


async def test_calls_that_a_halt_kept_from_starting_leave_the_cap(stored):
    with pytest.raises(runtime.BusinessError, match="Over the cap"):
        await m.pay_all(stored.run(id="r", session="s"), amounts=[30, 31, 32, 33])
    paid = sum(int(call.split()[1]) for call in stored.done)
    assert paid < 93
    assert (await testing.replay(await stored.store.run("r"))).status == "failed"
    await left_under_the_cap(stored, 100 - paid)


@pytest.mark.parametrize("first", [40, 60])
async def test_one_that_goes_on_after_all_is_checked_and_counted_again(stored, first):
    """The first fails before the store has begun the second, and is retried."""
    write, written = stored.store.storage.write, []

    async def slower_each_time(change, **how):
        writing = asyncio.ensure_future(write(change, **how))
        written.append(change)
        await asyncio.sleep(0.05 if len(written) == 2 else 0)
        return await writing

    stored.store.storage.write = slower_each_time
    stored.before[f"Pay {first}"] = runtime.Unavailable()
    with pytest.raises(runtime.Unavailable):
        await m.pay_all(stored.run(id="r", session="s"), amounts=[first, 39])
    assert stored.done == []
    stored.before.clear()
    await stored.run().resume(m.pay_all, "r", retry=True)
    assert sorted(stored.done) == ["Pay 39", f"Pay {first}"]
    assert (await testing.replay(await stored.store.run("r"))).status == "done"
    await left_under_the_cap(stored, 61 - first)


async def test_a_call_that_a_cancel_kept_from_starting_leaves_the_cap(stored):
    run = stored.run(id="r", session="s")
    stored.before["Step first"] = lambda: run.cancel("r")
    with pytest.raises(runtime.RunCancelled):
        await m.pay_later(run, cents=70)
    await left_under_the_cap(stored, 100)


async def test_a_retry_that_a_budget_refuses_leaves_the_call_unknown(stored):
    stored.before["Pay 70"] = OSError()
    run = stored.run(id="r", session="s", limits=Limits(max_tool_calls=1))
    with pytest.raises(runtime.OutcomeUnknown):
        await m.pay_one(run, cents=70)
    for _ in range(2):
        with pytest.raises(runtime.OutcomeUnknown, match="max_tool_calls") as raised:
            await run.resume(m.pay_one, "r", retry=True)
        assert isinstance(raised.value, runtime.RunBudgetSpent)
        assert (await stored.store.summary("r")).status == "unknown"
    await run.supply("r", *raised.value.positions, "paid after all")
    assert await run.resume(m.pay_one, "r") == "paid after all"
    assert run.usage.tool_calls == 1
    await left_under_the_cap(stored, 30)


@pytest.mark.parametrize(
    ("again", "left"), [(runtime.BusinessError(), 100), (runtime.Unavailable(), 30)]
)
async def test_only_its_handler_takes_an_unknown_call_out_of_the_cap(
    stored, again, left
):
    run = stored.run(id="r", session="s")
    for fault, retry in ((OSError(), False), (again, True)):
        stored.before["Pay 70"] = fault
        with pytest.raises(runtime.TbError):
            await (
                run.resume(m.pay_one, "r", retry=True)
                if retry
                else m.pay_one(run, cents=70)
            )
    if (await stored.store.summary("r")).status == "unknown":
        await run.cancel("r")
    await left_under_the_cap(stored, left)


async def test_an_undos_own_check_sees_the_call_that_it_undoes(till):
    till.before["Look after a"] = runtime.BusinessError("no")
    with pytest.raises(runtime.BusinessError, match="no"):
        await m.book(till.run(), name="a")
    assert till.done == ["Step a", "Reverse a"]


async def test_a_halted_branch_still_works_out_its_undos_arguments(till):
    reached, failed = asyncio.Event(), asyncio.Event()

    async def slow():
        reached.set()
        await when_set(failed)()

    async def fail():
        await reached.wait()
        await failing(failed, runtime.BusinessError("no"))()

    till.before |= {"Step a": slow, "Step b": fail}
    with pytest.raises(runtime.BusinessError, match="no"):
        await m.book_all(till.run(id="r"), names=["a", "b"])
    assert till.done == ["Step a", "Reverse a"]
    if till.store:
        assert (await testing.replay(await till.store.run("r"))).status == "failed"


async def test_time_that_runs_out_while_a_result_is_stored_still_undoes_it(stored):
    write = stored.store.storage.write

    async def slow_once_it_has_acted(change, **how):
        writing = asyncio.ensure_future(write(change, **how))
        await asyncio.sleep(1.1 if stored.done == ["Step a"] else 0)
        stored.done[:] = [call.replace("Step", "Stored") for call in stored.done]
        return await writing

    stored.store.storage.write = slow_once_it_has_acted
    stored.store.storage.append = lambda *_: False
    run = stored.run(limits=Limits(max_run_ms=1000), trace=lambda event: None)
    with pytest.raises(runtime.RunBudgetSpent):
        await m.book(run, name="a")
    assert stored.done == ["Stored a", "Reverse a"]


async def test_a_set_up_fault_in_one_of_several_reads_runs_no_undo(till):
    async def needs_a_context():
        runtime.current_call().context(int)

    till.before |= {"Look x": OSError(), "Look y": needs_a_context}
    reads = [Call("Look", {"name": name}) for name in "xy"]
    with pytest.raises(runtime.SetupError, match="context"):
        await m.book_and_ask(till.run([reads]))
    assert till.done == ["Step a"]


async def test_an_unnamed_run_that_was_resumed_to_its_end_is_not_repeated(stored):
    run = stored.run([Call("Label", {"tag": "x"}), "One.", "Two."], human=None)
    with pytest.raises(runtime.Paused) as paused:
        await m.Clerk(run).run(message="Go.")
    await run.decide(paused.value.requests[0].id, runtime.Approve(by="ann"))
    assert await run.resume(m.Clerk, run.id) == "One."
    assert await m.Clerk(run).run(message="Go.") == "Two."


async def test_each_of_two_unnamed_calls_at_once_goes_on_with_its_own_run(stored):
    run = stored.run()
    stored.before |= {"Pay 1": OSError(), "Pay 2": OSError()}
    for _ in range(2):
        calls = (m.pay_later(run, cents=cents) for cents in (1, 2))
        ends = await asyncio.gather(*calls, return_exceptions=True)
        assert all(isinstance(end, runtime.OutcomeUnknown) for end in ends)
    assert stored.done == ["Step first"] * 2


async def test_a_result_that_cannot_be_stored_does_not_say_that_nothing_was_paid(
    tmp_path,
):
    m, runtime, _ = program("""
        module m
        tool Pay
            gives Int
            check size(calls(Pay)) == 0 else "Only once."
        strategy Once
            uses Pay
            do
                Pay()
        """)
    store = import_module(f"{runtime.__name__}.sqlite").SqliteStore(tmp_path / "r.db")
    pay = m.Pay.handler(lambda: 10**5000)
    async with runtime.Runtime(handlers=[pay], store=store) as rt:
        with pytest.raises(runtime.OutcomeUnknown, match="no JSON form"):
            await m.once(rt)


@pytest.mark.parametrize("entry", ["paying", "Payer"])
async def test_a_retry_that_a_check_refuses_leaves_the_call_unknown(tmp_path, entry):
    m, runtime, testing = program("""
        module m
        tool Pay
            gives Text
            check size(calls(Pay)) == 0 else "Once."
            check now() < timestamp("1970-01-02T00:00:00Z") else "Too late."
        function Otherwise
            gives Text
            do
                give "paid another way"
        skill Paying
            gives Text
            uses Pay, Otherwise
            do
                Pay()
                give text(size(completed(Pay)))
            on failure business
                fallback Otherwise
        agent Payer
            gives Text
            responsibility "Pay."
            uses Pay
        """)
    tries, clock, entry = [], testing.FakeClock(0), getattr(m, entry)

    async def pay():
        tries.append("pay")
        raise OSError

    model = testing.Scripted([testing.Call("Pay"), testing.Give("1")])
    store = import_module(f"{runtime.__name__}.sqlite").SqliteStore(tmp_path / "db")
    async with runtime.Runtime(
        handlers=[m.Pay.handler(pay)], provider=model, store=store, clock=clock
    ) as rt:
        run = rt.for_run(id="r")
        with pytest.raises(runtime.OutcomeUnknown):
            await (entry(run) if entry is m.paying else entry(run).run())
        clock.advance(100_000)
        for _ in range(2):
            with pytest.raises(runtime.OutcomeUnknown, match="Too late") as raised:
                await rt.resume(entry, "r", retry=True)
            assert (await store.summary("r")).status == "unknown"
        await rt.supply("r", *raised.value.positions, "paid after all")
        assert (await rt.resume(entry, "r"), tries) == ("1", ["pay"])
        assert (await testing.replay(await store.run("r"))).result == "1"
