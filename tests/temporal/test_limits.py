"""The tests' server has low limits, and would refuse or terminate whatever met one."""

import asyncio
import random

from tests.packages import compile_tb
from tests.temporal.histories import all_bytes, eventually, workflows
from tests.temporal.server import LIMITS

PAYLOAD = LIMITS["payload_bytes"]
SHOP = """
    module shop

    tool Fetch
        takes n as Int
        gives Text


    strategy Measure
        takes ns as List of Int
        gives List of Int
        uses Fetch
        do
            parallel Fetch
                each n in ns
                with n as n
                max_concurrency 100
                max_items 1000
                into pages
            give [size(page) for page in pages]

    strategy FetchEach
        takes ns as List of Int
        uses Fetch
        do
            for n in ns
                Fetch(n)
            ask
                with prompt as "More?"
                into answer

    agent Filer
        takes scan as File
        gives Text
        responsibility "File the scan."
        uses Fetch
"""
desk = compile_tb(SHOP, features=["temporal"])


async def shop_with(back_end, fetch=lambda n: "", **options):
    back_end.desk, shop = desk, desk.module("shop")
    handlers = [shop.Fetch.handler(fetch)]
    return shop, await back_end.runtime(handlers=handlers, **options)


async def test_large_results_may_arrive_together(back_end):
    sizes = [PAYLOAD + n for n in range(LIMITS["history_bytes"] // PAYLOAD)]
    together = asyncio.Barrier(len(sizes))

    async def fetch(n):
        await together.wait()
        return "x" * n

    shop, rt = await shop_with(back_end, fetch)
    assert await shop.measure(rt.for_run(id="r"), ns=sizes) == tuple(sizes)
    records = (await back_end.store().run("r")).records.values()
    assert sorted(len(record.result) for record in records) == sizes

    async def all_closed():  # or Temporal would keep them for ever
        kinds = {w.workflow_type for w in await workflows(back_end) if not w.close_time}
        return kinds == {"tb.register"}

    await eventually(all_closed)


async def test_a_long_run_continues_as_new_and_repeats_nothing(back_end):
    fetched = []
    shop, rt = await shop_with(back_end, lambda n: fetched.append(n) or "")
    run, ns = rt.for_run(id="r"), range_of(LIMITS["history_events"] // 4)
    try:
        await shop.fetch_each(run, ns=ns)
    except desk.runtime.Paused as paused:
        [request] = paused.requests
    assert fetched == ns and run.usage.tool_calls == len(ns)
    earlier = [
        w for w in await workflows(back_end) if w.status.name == "CONTINUED_AS_NEW"
    ]
    assert sum(each.history_length for each in earlier) > LIMITS["history_events"] / 2

    # As when their retention period is over.
    for each in earlier:
        await rt.store.storage.logs.server.delete(execution_of(each))
    await back_end.stop_workers()
    shop, rt = await shop_with(back_end, lambda n: fetched.append(n) or "")
    assert [each.id for each in await rt.store.runs()] == ["r"]
    await rt.decide(request.id, desk.runtime.Answer("no"))
    await rt.resume(shop.fetch_each, "r")
    assert fetched == ns


async def test_a_wide_run_continues_as_new_with_no_call_in_doubt(back_end):
    fetched, rng = [], random.Random(1)

    async def fetch(n):
        await asyncio.sleep(rng.random() / 10)
        fetched.append(n)
        return "x" * n

    limits = desk.module("runtime.temporal").ServerLimits
    back_end.store_options = {"limits": limits(**LIMITS | {"history_events": 160})}
    shop, rt = await shop_with(back_end, fetch)
    assert await shop.measure(rt, ns=range_of(30)) == tuple(range(30))
    assert sorted(fetched) == range_of(30)

    async def lengths():
        found = await workflows(back_end)
        return [w.history_length for w in found if w.status.name == "CONTINUED_AS_NEW"]

    assert max(await eventually(lengths)) < 160


async def test_a_full_board_hands_on_the_bulletins_that_still_stand(back_end):
    limits = back_end.desk.module("runtime.temporal").ServerLimits(history_events=16)
    make = back_end.desk.module("runtime.durable.records").Bulletin
    store, posted = back_end.store(limits=limits), []
    for now in range(8):
        posted.append(make("topic", now, "text", now + 5))
        await store.post(posted[-1], now)
    assert await back_end.store().bulletins("topic", 7) == posted[3:]

    async def boards():
        return sum(w.workflow_type == "tb.board" for w in await workflows(back_end)) > 1

    await eventually(boards)


async def test_large_labels_requests_and_answers_stay_out_of_the_memo(host):
    large, api = "x" * 50_000, host.api
    labels = {"tenant": "a", "note": "y" * 50_000}
    await host.finish(
        host.bank.interview,
        {"questions": [large]},
        lambda request: api.Answer(request.context),
        id="r",
        labels=labels,
        session="s",
    )
    assert host.calls == [f"Note {large}"]
    [listed] = await host.back_end.store().runs(labels={"tenant": "a"})
    assert listed.labels == labels


async def test_a_sessions_file_is_stored_once_however_large(back_end):
    testing, api = desk.module("runtime.testing"), desk.runtime
    data = random.Random(2).randbytes(PAYLOAD + 1)
    scan = api.File(data=data, media_type="image/png", name="scan.png")
    model = testing.Scripted(lambda _: testing.Give("filed"))
    shop, rt = await shop_with(back_end, provider=model)
    for _ in range(3):
        assert await shop.Filer(rt.for_run(session="s")).run(scan=scan) == "filed"
    held = await all_bytes(back_end)
    assert held.count(data[:100]) == 1 and len(held) < 1.5 * len(data)
    said = (await back_end.store().session("s")).messages
    assert [m["files"] for m in said if m.get("files")] == [[api.to_json(scan)]] * 3


def range_of(count):
    return list(range(count))


def execution_of(listed):
    return desk.module("runtime.temporal.connection").Execution(
        listed.id, listed.run_id
    )
