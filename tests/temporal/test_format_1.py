"""Runs that the first release left in Temporal.

`format_1/` has their histories as that release wrote them, less the workflow tasks. A
history cannot be imported, so a workflow here makes the server write each again.
"""

import asyncio
from pathlib import Path

import pytest

from tests.packages import compile_tb
from tests.temporal.histories import eventually, has_status, workflows

FOLDER = Path(__file__).with_name("format_1")
desk = compile_tb(FOLDER / "parcels.tb", features=["temporal"])


class Parcels:
    """Today's code, handlers and model for those runs."""

    def __init__(self, back_end):
        back_end.desk = desk
        self.back_end, self.calls = back_end, []
        self.api, self.code = desk.runtime, desk.module("parcels")
        self.store = back_end.store()

    async def runtime(self):
        testing = desk.module("runtime.testing")
        return await self.back_end.runtime(
            handlers=[
                self.code.Weigh.handler(lambda id: self.calls.append(id) or len(id)),
                self.code.Ship.handler(
                    lambda parcel: self.calls.append(parcel.id) or 1
                ),
            ],
            provider=testing.Scripted(lambda _: testing.Give("sent")),
            show=self.calls.append,
        )


@pytest.fixture
def parcels(back_end):
    return Parcels(back_end)


@pytest.fixture
def enact(back_end):
    from tests.temporal import reenacting

    return lambda name, **options: reenacting.enact(back_end, FOLDER, name, **options)


async def test_they_are_read_as_they_are_and_then_go_on(parcels, enact):
    statuses = {name: name for name in ("done", "cancelled", "failed", "unknown")}
    statuses |= {"waiting": "paused", "accepted": "accepted"}
    for name in statuses:
        await enact(name)
    store, api, code = parcels.store, parcels.api, parcels.code
    assert {run.id: run.status for run in await store.runs()} == statuses
    done = await store.run("done")
    assert (done.result, done.usage.tokens) == (["shipped c"], 30)
    assert (await desk.module("runtime.testing").replay(done)).changes == []
    [request] = await api.Runtime(store=store).requests(labels={"tenant": "north"})
    assert await desk.module("runtime.durable.deploys").check_deploy(store) == []

    rt = await parcels.runtime()
    await has_status(store, "accepted", "done")
    assert parcels.calls == ["tare", "late"]
    parcels.calls.clear()
    assert await rt.requests() == [request]
    await rt.decide(request.id, api.Approve(by="bob", roles=["dispatch"]))
    run = rt.for_run()
    assert await run.resume(code.fulfil, "waiting") == ("shipped a", "sent")
    assert (run.usage.tool_calls, run.usage.provider_calls) == (4, 6)
    assert await rt.resume(code.fulfil, "done") == ("shipped c",)
    with pytest.raises(api.Stopped, match="cancelled"):
        await rt.resume(code.fulfil, "cancelled")

    with pytest.raises(api.HandlerError, match="the scale is off"):
        await rt.resume(code.weigh_twice, "failed")
    assert await rt.resume(code.weigh_twice, "failed", retry=True) == 2
    with pytest.raises(api.OutcomeUnknown) as unknown:
        await rt.resume(code.weigh_twice, "unknown")
    await rt.supply("unknown", *unknown.value.positions, 14)
    assert await rt.resume(code.weigh_twice, "unknown") == 10
    assert parcels.calls == ["b", "broken"]
    assert {run.status for run in await store.runs()} == {"done", "cancelled"}


async def test_a_converted_run_counts_once_in_the_totals(parcels, enact, monkeypatch):
    totals = desk.module("runtime.temporal.totals")
    monkeypatch.setattr(totals, "_SETTLED_AFTER", 0)
    await enact("accepted")
    await parcels.store.storage.writer.writable("accepted")

    async def terminated():
        found = await workflows(parcels.back_end)
        return any(each.workflow_type == "tb.run" and each.close_time for each in found)

    await eventually(terminated)
    await totals.add_closed_runs(parcels.store.storage.logs)
    assert (await parcels.store.usage())[None].runs == 1


async def test_a_call_that_no_worker_had_begun_is_made(parcels, enact):
    await enact("unknown", last_call="queued")
    assert (
        await (await parcels.runtime()).resume(parcels.code.weigh_twice, "unknown") == 0
    )
    assert parcels.calls == ["lost"]


async def test_a_call_whose_worker_was_lost_is_unknown(parcels, enact):
    await enact("unknown", last_call="begun")
    rt = await parcels.runtime()
    with pytest.raises(parcels.api.OutcomeUnknown, match=r"Weigh at 0\.2"):
        await rt.resume(parcels.code.weigh_twice, "unknown")
    assert await rt.resume(parcels.code.weigh_twice, "unknown", retry=True) == 0
    assert parcels.calls == ["lost"]


async def test_a_conversion_that_was_cut_short_is_finished_once(parcels, enact):
    handle = await enact("accepted")
    await handle.terminate(reason=desk.module("runtime.temporal.format_1").CONVERTED)
    assert (await parcels.store.summary("accepted")).status == "accepted"
    runtimes = await asyncio.gather(parcels.runtime(), parcels.runtime())
    assert await runtimes[0].resume(parcels.code.weigh_twice, "accepted") == 0
    assert parcels.calls == ["tare", "late"]
