"""What Temporal holds after an `erase`, and what outlives its retention period."""

import asyncio
import json
import time
from base64 import b64encode

import pytest

from tests.temporal.histories import all_bytes, eventually, handle_of, workflows


def of(rt, tenant, **options):
    return rt.for_run(labels={"tenant": tenant}, **options)


async def spent(store):
    return {t: (u.runs, u.tokens) for t, u in (await store.usage(by="tenant")).items()}


async def test_erase_leaves_nothing_of_a_tenant_but_its_totals(host):
    rt, private = await host.runtime(), "customer-4711"
    await host.bank.Reader(of(rt, "a", id="it's", session="s")).run(id=private * 1000)
    await host.paused(host.bank.confirm(of(rt, "a", id="open"), line=private))
    await host.bank.Reader(of(rt, "b", id="other")).run(id="7")
    store, totals = host.back_end.store(), {"a": (2, 20), "b": (1, 20)}

    async def listed():
        return await spent(store) == totals

    await eventually(listed)
    assert private.encode() in await all_bytes(host.back_end)
    server = store.storage.logs.server

    async def only_parts(execution):
        if not execution.workflow_id.startswith("tb.part"):
            raise host.api.StoreError("cut short")
        await type(server).delete(server, execution)
        await eventually(lambda: is_deleted(server, execution))

    server.delete = only_parts
    with pytest.raises(host.api.StoreError, match="cut short"):
        await store.erase(labels={"tenant": "a"})
    erased = await (store := host.back_end.store()).erase(labels={"tenant": "a"})
    assert (erased.runs, erased.sessions) == (2, 1)
    assert private.encode() not in await all_bytes(host.back_end)
    assert [run.id for run in await rt.store.runs()] == ["other"]
    assert await spent(store) == await spent(rt.store) == totals
    with pytest.raises(host.api.UnknownRun):
        await rt.store.session("s")
    assert (await host.bank.fetch(rt.for_run(id="open"), id="8")).id == "8"


async def test_an_erased_run_is_listed_no_more_though_the_index_lags(host, monkeypatch):
    rt, index = await host.runtime(), host.desk.module("runtime.temporal.index")
    await host.bank.Reader(of(rt, "a", id="r")).run(id="7")
    store, search = host.back_end.store(), index.search
    await eventually(store.runs)
    had_it, caught_up = set(), asyncio.Event()
    listed = {each.id: each for each in await workflows(host.back_end)}
    run = listed[(await handle_of(host.back_end)).id]

    async def lagging(server, *tests):
        found = {each.id: each async for each in search(server, *tests)}
        if run.id in found:
            had_it.add(str(tests))
        for each in found.values():
            yield each
        if run.id not in found and str(tests) in had_it and not caught_up.is_set():
            asyncio.get_running_loop().call_later(0.5, caught_up.set)
            yield run

    monkeypatch.setattr(index, "search", lagging)
    assert len(await store.runs()) == 1
    assert (await store.erase(labels={"tenant": "a"})).runs == 1
    assert await store.runs() == []


async def test_totals_outlive_the_runs_that_temporal_deletes(host, monkeypatch):
    totals = host.desk.module("runtime.temporal.totals")
    connection = host.desk.module("runtime.temporal.connection")
    rt = await host.runtime()
    for id in ("r", "r2"):
        await host.bank.Reader(of(rt, "a", id=id)).run(id="7")
    logs = host.back_end.store().storage.logs
    monkeypatch.setattr(totals, "_SETTLED_AFTER", 0.5)

    async def kept():
        await totals.add_closed_runs(logs)
        sums = (await totals.kept(logs)).totals
        return sum(each.runs for _, each in sums) == 2

    await eventually(kept)
    assert await spent(rt.store) == {"a": (2, 40)}
    execution = connection.Execution((await handle_of(host.back_end)).id)
    await logs.server.delete(execution)
    await eventually(lambda: is_deleted(logs.server, execution))
    assert await rt.store.prune(before=time.time()) == 1
    assert await rt.store.runs() == []
    assert await spent(rt.store) == {"a": (2, 40)}


async def is_deleted(server, execution):
    return not await server.describe(*execution)


async def test_a_hosts_history_is_stored_once_and_goes_with_its_runs(host):
    shelves = host.desk.module("runtime.temporal.shelves")
    model = host.testing.Scripted(lambda _: host.testing.Give("noted"))
    rt, reader, said = await host.runtime(provider=model), host.bank.Reader, []
    for turn in range(5):
        run = of(rt, "a", id=f"r{turn}", history={reader: said})
        await reader(run).run(id=f"line {turn}")
        said = run.messages(reader)
    store = host.back_end.store()
    assert (await store.run("r4")).pin.history["bank.Reader"] == said[:-3]
    logs = store.storage.logs
    [shelf] = {(await logs.run(f"r{turn}")).shelf for turn in range(1, 5)}
    first = b64encode(json.dumps(said[0], separators=(",", ":")).encode())
    assert (await all_bytes(host.back_end)).count(first) == 1

    await host.paused(
        host.bank.confirm(of(rt, "a", id="open", history={reader: said}), line="a")
    )
    next_week = time.time() + 7 * 86_400
    await shelves.close_unused(logs, next_week)
    assert not (await logs.server.describe(shelf)).close_time
    await rt.cancel("open")

    async def closed():
        await shelves.close_unused(logs, next_week)
        return (await logs.server.describe(shelf)).close_time

    await eventually(closed)
    await store.erase(labels={"tenant": "a"})
    assert first not in await all_bytes(host.back_end)


async def test_a_run_that_is_terminated_in_temporal_leaves_nothing_open(host):
    run = (await host.runtime()).for_run(id="r", session="s")
    await host.paused(host.bank.confirm(run, line="x" * 10_000))
    await (await handle_of(host.back_end)).terminate()
    [worker] = host.back_end.workers

    async def tidy():
        await worker.rounds.tidy_up()
        found = await workflows(host.back_end)
        kinds = {each.workflow_type for each in found if not each.close_time}
        return "tb.id" not in kinds

    await eventually(tidy)
    assert (await run.store.storage.session("s")).open_run is None
