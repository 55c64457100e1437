"""A call that may have acted waits for an operator, and no other does."""

import asyncio

import anyio
import pytest

from tests.durable.back_ends import Gate, account

FOR_EVER = float("inf")


async def test_an_exception_is_unknown_and_says_why_again(durable):
    host, entry = durable, durable.bank.fetch
    host.before["7"] = OSError("the line dropped")
    for going in (host.start(entry, id="7"), host.resume(entry)):
        with pytest.raises(host.api.OutcomeUnknown, match="the line dropped") as raised:
            await going
        assert isinstance(raised.value, host.api.HandlerError)
    run = await host.run.store.run("r")
    assert (run.status, list(run.unknown_calls)) == ("unknown", ["0.1"])
    host.before["7"] = host.api.Unavailable("later")
    with pytest.raises(host.api.OutcomeUnknown, match="an earlier attempt"):
        await host.resume(entry, retry=True)
    host.before.clear()
    assert (await host.resume(entry, retry=True)).id == "7"
    first, second = (await host.run.store.run("r")).retried["0.1"]
    assert "the line dropped" in first.message and "later" in second.message


@pytest.mark.parametrize("remedy", ["supply", "retry"])
async def test_a_call_that_max_run_ms_cut_short_is_unknown(sql, remedy):
    host, entry = sql, sql.bank.fetch
    host.options["clock"] = host.testing.FakeClock()  # so only the alarm spends time
    host.options["limits"] = host.api.Limits(max_run_ms=60_000)
    host.handler_options = {"idempotent": True}

    async def until_the_alarm():
        host.options["clock"].advance(60)
        host.run._latest.budget.start_clock()
        host.run._latest.budget.alarm.reschedule(0)
        await asyncio.Event().wait()

    host.before["7"] = until_the_alarm
    for going in (host.start(entry, id="7"), host.resume(entry)):
        with pytest.raises(host.api.OutcomeUnknown, match="max_run_ms"):
            await going
    store = host.run.store
    assert [run.id for run in await store.runs(status="unknown")] == ["r"]
    assert await store.prune(before=FOR_EVER) == 0
    host.before.clear()
    if remedy == "supply":
        await host.run.supply("r", "0.1", account(host.desk, "7"))
    assert (await host.resume(entry, retry=remedy == "retry")).id == "7"
    assert len(host.calls) == 1 + (remedy == "retry")


async def test_a_cancelled_run_can_be_supplied_and_never_resumed(sql):
    host, entry = sql, sql.bank.inspect
    host.before["7"] = OSError("the line dropped")
    with pytest.raises(host.api.OutcomeUnknown):
        await host.start(entry, id="7")
    rt, store = host.run, host.run.store
    await rt.cancel("r")
    assert await store.prune(before=FOR_EVER) == 0
    await rt.supply("r", "0.1", account(host.desk, "7"))
    with pytest.raises(host.api.Stopped, match="cancelled"):
        await host.resume(entry, retry=True)
    run = await store.run("r")
    assert (run.status, run.unknown_calls, run.requests) == ("cancelled", {}, [])
    assert (await store.due(FOR_EVER), len(host.calls)) == ([], 1)
    assert await store.prune(before=FOR_EVER) == 1


async def test_a_cancelled_run_makes_no_further_attempt(sql):
    host = sql
    host.handler_options = {}

    async def cancel_and_fail():
        await (await host.runtime()).cancel("r")
        raise host.api.Unavailable("later", retry_after=0)

    host.before["7"] = cancel_and_fail
    with pytest.raises(host.api.Stopped, match="cancelled"):
        await host.start(host.bank.fetch, id="7")
    assert (await host.run.store.run("r")).unknown_calls == {}
    assert host.calls == ["LookUp 7"]


@pytest.mark.parametrize("cut_short_in", ["Reader", "7"])
async def test_no_worker_goes_on_with_a_run_that_its_caller_gave_up(sql, cut_short_in):
    host, gate = sql, Gate()
    host.before[cut_short_in] = gate
    task = await gate.holding(host.start(host.bank.Reader, id="7"))
    task.cancel()
    await asyncio.wait([task])
    store = host.run.store
    for position in (await store.run("r")).unknown_calls:
        assert (await store.summary("r")).status == "unknown"
        await host.run.supply("r", position, account(host.desk, "7"))
    assert (await store.summary("r")).status == "interrupted"
    assert await store.due(FOR_EVER) == []
    host.before.clear()
    assert "gold" in await host.resume(host.bank.Reader)


async def test_an_anyio_cancellation_leaves_unknown_just_what_it_cut_short(sql):
    """Unlike asyncio's, it comes again at every `await`."""
    host, ended = sql, []

    async def note(line):
        host.calls.append(line)
        await asyncio.sleep(0)
        ended.append(line)
        return line

    async def within(scope, run):
        with scope:
            await host.bank.note_all(run, lines=list("abcdefghijkl"))

    rt = await host.runtime(handlers=[host.bank.Note.handler(note)])
    for number in range(48):
        host.calls.clear(), ended.clear()
        scope, run_id = anyio.CancelScope(), str(number)
        task = asyncio.create_task(within(scope, rt.for_run(id=run_id)))
        while not task.done() and len(host.calls) + len(ended) <= number // 2:
            await asyncio.sleep(0)
        for _ in range(number % 3):
            await asyncio.sleep(0)
        scope.cancel()
        await task
        run = await rt.store.run(run_id)
        unknown = {call.asked["line"] for call in run.unknown_calls.values()}
        assert unknown == set(host.calls) - set(ended)
        assert run.status != "running"
