"""Workers, the inbox, deploys and housekeeping."""

import asyncio
import logging
import sys
import threading
from contextlib import asynccontextmanager

import pytest

from tests.durable.back_ends import Gate

FOR_EVER = float("inf")
NEW_CONTEXT = ("context as line", 'context as "other"')
ECHO = "skill Echo\n    takes line as Text\n    gives Text\n    do\n        give line\n"


@asynccontextmanager
async def working(host, **options):
    rt = await host.runtime()
    worker = rt.worker(**options)
    task = asyncio.create_task(worker.run())
    try:
        yield worker
    finally:
        await worker.stop(10)
        await task


async def reaches(store, run_id, status):
    async with asyncio.timeout(20):
        while (await store.summary(run_id)).status != status:
            await asyncio.sleep(0.01)
    return await store.run(run_id)


async def test_a_worker_drives_what_a_caller_with_no_handlers_started(sql):
    host = sql
    thin = await host.back_end.runtime()
    for _ in range(2):
        assert await thin.for_run(id="r").start(host.bank.serve, id="7") == "r"
    with pytest.raises(host.api.RunConflict, match="arguments"):
        await thin.for_run(id="r").start(host.bank.serve, id="8")
    assert (await thin.store.summary("r")).status == "accepted"
    async with working(host) as worker:
        await host.decide(*(await reaches(thin.store, "r", "paused")).open_requests)
        assert (await reaches(thin.store, "r", "done")).result == "paid 7"
    assert worker.attempts["done"] == 1 and host.calls == ["LookUp 7", "Pay 7 500"]


async def test_a_context_that_exits_puts_off_only_its_run(host, caplog):
    async def context(run):
        if run.id == "before":
            sys.exit(2)
        yield run.id
        sys.exit(3)

    rt = await host.runtime()
    for run_id in ("before", "after"):
        await rt.for_run(id=run_id).start(host.bank.fetch, id=run_id)
    opener = host.desk.module("runtime.durable.contexts").context_opener(context)
    async with working(host, context=opener):
        await reaches(rt.store, "after", "done")
    assert (await rt.store.summary("before")).status == "accepted"
    assert "tried again in 1 s: the context raised SystemExit: 2" in caplog.text
    assert "the context of run after failed to close" in caplog.text


async def test_a_stopping_worker_finishes_its_call_and_leaves_the_rest(sql):
    host, gate = sql, Gate()
    host.before["7"] = gate
    rt = await host.runtime()
    await rt.for_run(id="r").start(host.bank.Reader, id="7")
    async with working(host) as worker:
        await gate.reached.wait()
        stopping = asyncio.ensure_future(worker.stop(60))
        await asyncio.sleep(0)
        gate.opened.set()
        await stopping
    assert ((await rt.store.summary("r")).status, len(host.turns)) == ("interrupted", 1)
    async with working(host):
        await reaches(rt.store, "r", "done")
    assert host.calls == ["LookUp 7"]


@pytest.mark.parametrize("ends", [True, False])
async def test_a_worker_retries_an_outage_for_a_time(sql, ends):
    host = sql
    host.options["clock"] = clock = host.testing.FakeClock()
    host.before["7"] = host.api.Unavailable("down")
    rt = await host.runtime()
    await rt.for_run(id="r").start(host.bank.fetch, id="7")
    async with working(host, retry_outages_for=100) as worker:
        for tries in (1, 2):
            async with asyncio.timeout(20):
                while worker.attempts["interrupted"] < tries:
                    await asyncio.sleep(0.01)
            assert await rt.store.due(clock.now()) == []
            if tries == 2 and ends:
                host.before.clear()
            clock.advance(60)
        run = await reaches(rt.store, "r", "done" if ends else "failed")
        assert len(run.retried["0.1"]) == 2 and len(host.calls) == 3
        if not ends:
            host.before.clear()
            await rt.requeue("r", retry=True)
            await reaches(rt.store, "r", "done")


async def test_a_held_run_is_logged_once_and_goes_on_where_it_fits(sql, caplog):
    old, new = sql, sql.deploy(NEW_CONTEXT)
    await old.decide(
        *(await old.paused(old.start(old.bank.confirm, line="a"))).requests
    )
    await old.paused(old.start(old.bank.serve, "fits", id="7"))
    store, deploys = new.back_end.store(), new.desk.module("runtime.durable.deploys")
    [obstacle] = await deploys.check_deploy(store)
    assert obstacle.run_id == "r" and 'context was "a"' in obstacle.reason
    assert len(await store.builds()) == 1
    async with working(new), working(new):
        held = await reaches(store, "r", "held")
        build = new.desk.module("runtime.durable.code").build_id()
        assert (await store.storage.due(FOR_EVER, build, 10)).runs == []
        assert held.reason == obstacle.reason
        async with working(old):
            assert (await reaches(store, "r", "done")).result == "a approved"
    [logged] = [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING]
    assert logged.startswith("run r is held") and new.calls == []


async def test_code_that_lacks_a_tool_leaves_its_call_to_code_that_has_it(host):
    host.handler_options, gate = {"idempotent": True}, Gate()
    host.before["a"] = gate
    rt = await host.runtime()
    await rt.for_run(id="r").start(host.bank.note_all, lines=["a"])
    async with working(host) as worker:
        await gate.reached.wait()
        await worker.stop(0)
    body = "    uses {0}\n    do\n        parallel {0}\n            each line in lines"
    new = host.deploy(
        (body.format("Note"), body.format("Echo")),
        ("strategy Hurry", f"{ECHO}\nstrategy Hurry"),
    )
    new.options["handlers"] = []
    async with working(new):
        await reaches(rt.store, "r", "held")
    host.before.clear()
    async with working(host):
        assert (await reaches(rt.store, "r", "done")).result == ["a"]


async def test_a_backlog_of_one_kind_does_not_keep_a_new_run_waiting(sql):
    host = sql
    rt = await host.runtime()
    for number in range(8):
        paused = await host.paused(host.bank.confirm(rt, line=str(number)))
        await rt.decide(paused.requests[0].id, host.api.Approve(by="ann"))
    await rt.for_run(id="new").start(host.bank.fetch, id="7")
    host.calls.clear()
    async with working(host, max_concurrency=1):
        await reaches(rt.store, "new", "done")
    assert host.calls.index("LookUp 7") <= 1


@pytest.mark.parametrize("kept", [0, 1000], ids=["digested", "kept"])
async def test_reordered_and_added_fields_change_nothing(host, monkeypatch, kept):
    monkeypatch.setattr(
        host.desk.module("runtime.durable.asked"), "_LONGEST_KEPT", kept
    )
    paused = await host.paused(host.start(host.bank.serve, id="7"))
    await host.paused(host.start(host.bank.inspect, "r2", id="7"))
    fields = "    tier is Tier\n    opened is Date\n"
    more = "    opened is Date\n    tier is Tier\n    memo is Optional of Text\n"
    new = host.deploy((fields, more))
    await new.decide(*await (await new.runtime()).requests())
    telling = host.deploy(
        ("    rate is Float\n", "    rate is Float\n    cap is Int default 5\n")
    )
    with pytest.raises(telling.api.Diverged, match=r"in a turn of bank\.Clerk"):
        await telling.testing.replay(await host.run.store.run(paused.run_id))
    assert await new.resume(new.bank.serve, paused.run_id) == "paid 7"
    assert (await new.resume(new.bank.inspect, "r2")).memo is None


async def test_the_inbox_pages_through_what_a_person_may_decide(durable):
    host = durable
    rt, Decider = (
        await host.runtime(),
        host.api.Decider,
    )
    for id, entry, arguments in [
        ("a", host.bank.serve, {"id": "7"}),
        ("b", host.bank.confirm, {"line": "b"}),
        ("c", host.bank.four_eyes, {}),
        ("d", host.desk.module("shop").stamp, {}),
    ]:
        run = rt.for_run(id=id, initiator="ivy", labels={"tenant": "xy"[id == "b"]})
        await host.paused(entry(run, **arguments))

    async def ids(wanted, **filters):
        async with asyncio.timeout(20):  # Temporal's index can be a moment behind
            while "".join(r.run_id for r in await rt.requests(**filters)) != wanted:
                await asyncio.sleep(0.05)

    await ids("abcd")
    await ids("bc", decider=Decider("ann"))
    await ids("abc", decider=Decider("ann", ["finance"]))
    await ids("bd", decider=Decider("Ivy"))
    await ids("d", decider=Decider("ivy"), labels={"tenant": "x"}, limit=1)
    await ids("cd", after=(await rt.requests(limit=2))[-1].id, limit=5)


async def test_a_notice_comes_again_until_it_is_noticed(sql):
    host, store = sql, sql.back_end.store()
    a, b, c = (
        await host.paused(host.start(host.bank.confirm_all, lines=list("abc")))
    ).requests
    await host.decide(c)
    taken = await asyncio.gather(
        *(host.back_end.store().take_notices(0, hide_for=10, limit=5) for _ in range(3))
    )
    assert sorted(r.id for some in taken for r in some) == [a.id, b.id]
    await store.noticed(a.id)
    assert await store.take_notices(9, hide_for=10, limit=5) == []
    assert await store.take_notices(10, hide_for=10, limit=5) == [b]
    counts = await store.counts(0)
    assert (counts.runs["paused"], sum(counts.runs.values())) == (1, 1)
    assert counts.open_requests == 2


async def test_events_come_in_pages(sql):
    await sql.finish(sql.bank.pay_day, {"ids": ["1", "2"]}, id="r")
    store, read = sql.run.store, []
    while page := await store.events("r", read[-1].sequence if read else 0, limit=7):
        assert len(page) <= 7
        read += page
    assert read == (await store.run("r")).events


async def test_erasing_takes_a_tenants_data_and_leaves_its_totals(sql_shop):
    host = sql_shop
    for tenant in "ab":
        labels = {"tenant": tenant, "desk": "x"}
        await host.chat("find 7", session=tenant, labels=labels)
        await host.paused(host.chat("refund 60", session=tenant, labels=labels))
    await host.chat("hello")
    store = host.run.store
    usage = await store.usage(by="tenant")
    assert {k: (t.runs, t.tokens, t.cost) for k, t in usage.items()} == {
        "a": (2, 30, None),
        "b": (2, 30, None),
        None: (1, 10, None),
    }
    with pytest.raises(host.api.SetupError, match="at least one label"):
        await store.erase(labels={})
    erased = await store.erase(labels={"tenant": "a"})
    assert (erased.runs, erased.sessions) == (2, 1)
    assert [r.labels["tenant"] for r in await host.run.requests()] == ["b"]
    assert (await host.back_end.store().session("b")).messages[2]["files"]
    assert (await store.erase(session="chat")).runs == 1
    assert [run.session for run in await store.runs()] == ["b", "b"]
    assert await store.usage(by="tenant") == usage
    await host.chat("hello", session="a")
    assert len(host.requests[-1]) == 1


async def test_a_run_that_is_erased_while_it_goes_on_writes_no_more(sql):
    host, gate = sql, Gate()
    host.before["7"] = gate
    run = (await host.runtime()).for_run(labels={"tenant": "a"})
    running = await gate.holding(host.bank.serve(run, id="7"))
    await host.back_end.store().erase(labels={"tenant": "a"})
    gate.opened.set()
    with pytest.raises(host.api.RunConflict, match="erased"):
        await running
    assert (await run.store.runs(), host.turns) == ([], ["Manager", "Clerk"])


async def test_slow_handlers_do_not_hold_up_the_stores_reads(sql):
    host, loop = sql, asyncio.get_running_loop()
    rt, release = await host.runtime(), threading.Event()
    busy = [loop.run_in_executor(None, release.wait) for _ in range(40)]
    try:
        async with asyncio.timeout(20):
            await host.paused(host.bank.confirm(rt.for_run(id="r"), line="a"))
            assert len(await rt.requests()) == 1
    finally:
        release.set()
        await asyncio.gather(*busy)
