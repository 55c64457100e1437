"""Listings read no more than they show, and are right with or without keywords."""

import asyncio
import time
from collections import Counter

import pytest

from tests.temporal.histories import eventually


def watch(host, monkeypatch):
    """Counts the memos that listings decode, from now on."""
    index, seen = host.desk.module("runtime.temporal.index"), Counter()
    listing = index.listing

    def counted(found, kind):
        seen[found.id.partition("/")[2]] += 1
        return listing(found, kind)

    monkeypatch.setattr(index, "listing", counted)
    return seen


@pytest.mark.parametrize("namespace_has_attribute", [True, False])
async def test_a_listing_reads_only_the_runs_that_it_may_want(
    host, monkeypatch, namespace_has_attribute
):
    from temporalio.common import SearchAttributeKey

    def patch(module, name, value):
        monkeypatch.setattr(host.desk.module(f"runtime.temporal.{module}"), name, value)

    rt, bank = await host.runtime(), host.bank
    if not namespace_has_attribute:
        for module in ("keywords", "index"):
            patch(module, "ATTRIBUTE", SearchAttributeKey.for_keyword_list("Unknown"))
    a, b = (rt.for_run(id=name, labels={"tenant": name}) for name in "ab")
    await asyncio.gather(
        host.paused(bank.confirm(a, line="1")),
        host.paused(bank.confirm_all(b, lines=["2", "3"])),
        bank.fetch(rt.for_run(id="c", session="s"), id="7"),
    )
    store = host.back_end.store()
    patch("listing", "_MOST_RUNS_TALLIED", 0)

    async def counted():
        counts = await store.counts(0)
        return (+Counter(counts.runs), counts.open_requests) == ({"paused": 2}, 3)

    await eventually(counted)
    await host.back_end.stop_workers()
    seen = watch(host, monkeypatch)
    for finding, wanted in [
        (store.requests(0, labels={"tenant": "a"}), "a"),
        (store.runs(labels={"tenant": "b"}, status="paused"), "b"),
        (store.runs(entry="bank.Confirm"), "a"),
        (store.runs(session="s"), "c"),
        (store.runs(status="held"), ""),
    ]:
        seen.clear()
        assert "".join(found.id[0] for found in await finding) == wanted
        assert ("".join(seen) == wanted) == namespace_has_attribute
    assert len(await store.take_notices(0, hide_for=9, limit=5)) == 3


async def test_a_long_inbox_is_searched_once_and_its_pages_stay_exact(
    host, monkeypatch
):
    rt, store = await host.runtime(), host.back_end.store()
    monkeypatch.setattr(host.desk.module("runtime.temporal.index"), "LAG", 0)
    monkeypatch.setattr(
        host.desk.module("runtime.temporal.inbox"), "_LEAST_RUNS_KEPT", 2
    )

    async def ask(run_id):
        going = host.bank.confirm(rt.for_run(id=run_id), line=run_id)
        return (await host.paused(going)).requests[0]

    async def page(limit, **options):
        found = await store.requests(time.time(), limit=limit, **options)
        return "".join(request.run_id for request in found)

    async def shows(limit, wanted):
        return await page(limit) == wanted

    first, second, _ = [await ask(run_id) for run_id in "abc"]
    await eventually(lambda: shows(9, "abc"))
    seen = watch(host, monkeypatch)
    await rt.decide(first.id, host.approve(first))
    await ask("d")
    assert (await page(2), await page(1, after=second.id), seen) == ("bc", "c", {})
    await eventually(lambda: shows(3, "bcd"))


async def test_a_page_of_runs_stops_early_and_misses_no_closed_one(host, monkeypatch):
    monkeypatch.setattr(host.desk.module("runtime.temporal.listing"), "_CLOCK_SKEW", 0)
    caller = host.api.Runtime(store=host.back_end.store())
    for run_id in "abcde":
        await caller.for_run(id=run_id).start(host.bank.fetch, id="7")
    await caller.cancel("e")
    store = host.back_end.store()

    async def listed():
        return len(await store.runs(status="accepted")) == 4 and await store.runs(
            status="cancelled"
        )

    await eventually(listed)
    seen = watch(host, monkeypatch)
    assert [run.id for run in await store.runs(limit=2)] == ["e", "d"]
    assert "a" not in seen
