"""What is particular to a run on Temporal. The rest is in the behaviour suite."""

import asyncio
import contextlib
import dataclasses
import zlib

import pytest

from tests.durable.back_ends import Gate, Temporal
from tests.temporal import server
from tests.temporal.histories import eventually, handle_of, history_bytes

VAULT = """
    module vault

    tool Open
        takes box as Text
        gives Text
        requires secret_read
        secrets VAULT_KEY

    agent Keeper
        takes box as Text
        gives Text
        responsibility "Open the box."
        uses Open
"""


async def test_a_thin_caller_needs_only_the_store(host):
    await host.runtime()
    caller = host.api.Runtime(store=host.back_end.store()).for_run(id="r")
    assert "gold" in await host.bank.Reader(caller).run(id="7")
    roles = [message["role"] for message in caller.messages(host.bank.Reader)]
    assert roles == ["user", "assistant", "tool", "assistant", "tool"]
    assert (caller.usage.provider_calls, caller.usage.tokens) == (2, 20)


async def test_one_store_serves_several_event_loops(host):
    await host.runtime()
    caller = host.api.Runtime(store=host.back_end.store())
    threads = (
        asyncio.to_thread(asyncio.run, host.bank.fetch(caller, id=id)) for id in "123"
    )
    assert [found.id for found in await asyncio.gather(*threads)] == ["1", "2", "3"]


async def test_a_decision_or_a_deadline_moves_the_run_with_nobody_resuming(host):
    paused = await host.paused(host.start(host.bank.confirm, line="a"))
    await host.decide(*paused.requests)
    assert await (await handle_of(host.back_end)).result() == "a approved"
    with contextlib.suppress(host.api.Paused):
        await host.start(host.bank.hurry, "late")
    assert await (await handle_of(host.back_end, "late")).result() == "expired"


async def test_the_workflow_judges_a_decision_itself(host):
    from temporalio.client import WorkflowUpdateFailedError

    [request] = (await host.paused(host.start(host.bank.serve, id="7"))).requests
    settlement = {"decision": "approved", "at": "now", "by": "eve"}
    with pytest.raises(WorkflowUpdateFailedError) as refused:
        await (await handle_of(host.back_end)).execute_update(
            "decide", {"position": request.position, "settlement": settlement}
        )
    assert "does not have the role" in refused.value.cause.details[0]["message"]
    assert list(await host.run.requests(run_id="r")) == [request]


async def test_of_two_decisions_at_once_one_counts(host):
    [request] = (await host.paused(host.start(host.bank.confirm, line="a"))).requests
    both = (host.run.decide(request.id, host.api.Approve(by=by)) for by in "xy")
    outcomes = await asyncio.gather(*both, return_exceptions=True)
    assert {type(each) for each in outcomes} == {type(None), host.api.DecisionRefused}


async def test_more_decisions_at_once_than_temporal_takes_all_count(host):
    entry, lines = host.bank.confirm_all, list("abcdefghijklmnopqrst")
    requests = (await host.paused(host.start(entry, lines=lines))).requests
    await asyncio.gather(*(host.run.decide(r.id, host.approve(r)) for r in requests))
    assert await host.resume(entry) == tuple(f"{line} approved" for line in lines)


async def test_each_event_reaches_the_worker_and_the_caller_once(host):
    host.back_end.worker_options = {"max_cached_workflows": 0}
    at_worker, at_caller = [], []
    await host.runtime(trace=at_worker.append)
    caller = host.api.Runtime(store=host.back_end.store(), trace_payloads=True)
    run = caller.for_run(id="r", trace=at_caller.append)
    [request] = (await host.paused(host.bank.serve(run, id="7"))).requests
    await run.decide(request.id, host.approve(request))
    await run.resume(host.bank.serve, "r")
    await host.back_end.stop_workers()
    assert [(e.kind, e.position) for e in at_worker] == [
        (e.kind, e.position) for e in at_caller
    ]
    assert len({event.sequence for event in at_worker}) == len(at_worker) > 15
    assert (at_worker[0].arguments, at_caller[0].arguments) == (None, {"id": "7"})


async def test_a_worker_that_lacks_a_handler_says_so_before_any_effect(host):
    rt = await host.runtime(handlers=[host.bank.Note.handler(host.note)])
    with pytest.raises(host.api.SetupError, match=r"bank\.Pay has no handler"):
        await host.bank.pay_day(rt.for_run(id="r"), ids=["1"])
    assert host.calls == []
    await host.back_end.stop_workers()
    await host.paused(host.start(host.bank.pay_day, ids=["1"]))


async def test_run_time_is_limited_and_its_timer_stops_while_people_decide(host):
    limits = host.api.Limits(max_run_ms=2000)
    host.before["slow"] = Gate()
    with pytest.raises(host.api.RunBudgetSpent, match="max_run_ms of 2000"):
        await host.finish(host.bank.confirm, {"line": "slow"}, limits=limits)

    run = host.run.for_run(id="r", limits=host.api.Limits(max_run_ms=10**7))
    await host.paused(host.bank.confirm(run, line="a"))
    history = await (await handle_of(host.back_end)).fetch_history()
    assert any(e.HasField("timer_canceled_event_attributes") for e in history.events)


async def test_a_failed_run_closes_when_its_time_for_a_retry_is_over(host):
    from temporalio.client import WorkflowFailureError

    host.back_end.store_options = {"retry_for": 0.1}
    host.before["7"] = OSError("down")
    with pytest.raises(host.api.HandlerError):
        await host.start(host.bank.fetch, id="7")
    with pytest.raises(WorkflowFailureError):
        await (await handle_of(host.back_end)).result()
    with pytest.raises(host.api.HandlerError, match="down"):
        await host.resume(host.bank.fetch)
    with pytest.raises(host.api.RunConflict, match="too long ago"):
        await host.resume(host.bank.fetch, retry=True)


@pytest.mark.parametrize(
    ("how", "error"), [("cancel", "Stopped"), ("terminate", "StoreError")]
)
async def test_a_run_ended_in_temporal_itself_tells_its_caller(host, how, error):
    gate = host.before["7"] = Gate()
    running = await gate.holding(host.start(host.bank.fetch, id="7"))
    await getattr(await handle_of(host.back_end), how)()
    with pytest.raises(getattr(host.api, error), match=how):
        await running


async def test_runs_are_listed_and_an_export_replays(host, tmp_path):
    await host.finish(host.bank.pay_day, {"ids": ["1", "2"]}, id="r", labels={"a": "b"})
    await host.paused(host.start(host.bank.confirm, "r2", line="a"))
    await host.run.cancel("r2")
    await host.back_end.stop_workers()
    store = host.back_end.store()

    async def listed():
        found = [(run.id, run.status) for run in await store.runs()]
        return found == [("r2", "cancelled"), ("r", "done")]

    await eventually(listed)
    assert [run.id for run in await store.runs(labels={"a": "b"})] == ["r"]
    await store.export("r", tmp_path / "run.json")
    replayed = await host.testing.replay(tmp_path / "run.json")
    assert (replayed.result, replayed.effects) == (("paid 1", "paid 2"), 20)


async def test_with_no_worker_a_caller_is_told_and_the_run_waits(host):
    caller = host.api.Runtime(store=host.back_end.store(patience=0.4))
    with pytest.raises(host.api.StoreError, match="no worker"):
        await host.bank.confirm(caller.for_run(id="r"), line="a")
    [request] = (await host.paused(host.resume(host.bank.confirm))).requests
    await host.back_end.stop_workers()
    assert list(await caller.requests(run_id="r")) == [request]
    with pytest.raises(host.api.StoreError, match="no worker"):
        await caller.decide(request.id, host.approve(request))
    await caller.cancel("r")


async def test_a_wrong_address_or_namespace_is_named(host):
    kind, nowhere = type(host.back_end.store()), f"127.0.0.1:{server.free_port()}"
    for store, cause in (
        (kind(nowhere), f"cannot connect to temporal://{nowhere}"),
        (host.back_end.store(namespace="other"), "other is not found"),
    ):
        with pytest.raises(host.api.StoreError, match=cause):
            await store.run("r")


async def test_no_secret_reaches_the_history(request, compile_tb):
    desk = compile_tb(VAULT, features=["temporal"])
    api, vault, key = desk.runtime, desk.module("vault"), "hunter2-hunter2"
    back_end = Temporal(request, desk)

    def open_box(box):
        secret = api.current_call().secret("VAULT_KEY")
        if box == "gives":
            return secret
        raise {"raises": OSError, "drops": api.OutcomeUnknown}[box](f"key {secret}")

    async with back_end.stack:
        rt = await back_end.runtime(
            handlers=[vault.Open.handler(open_box)],
            grants=["secret_read"],
            secrets={"VAULT_KEY": key},
            agent_secrets={vault.Keeper: ["VAULT_KEY"]},
        )
        caller = api.Runtime(store=back_end.store())
        for box in ("gives", "raises", "drops"):
            with pytest.raises(api.TbError, match="secret VAULT_KEY") as failed:
                await vault.Keeper(caller.for_run(id=box)).run(box=box)
        for sender in (rt, caller):
            with pytest.raises(api.InvalidValue, match="holds the secret"):
                await sender.supply("drops", *failed.value.positions, key)
        for box in ("gives", "raises", "drops"):
            held = await history_bytes(back_end, box)
            assert b"VAULT_KEY" in held and key.encode() not in held


async def test_a_payload_codec_covers_all_of_a_runs_data(host):
    from temporalio.api.common.v1 import Payload
    from temporalio.converter import DataConverter, PayloadCodec

    class Scrambling(PayloadCodec):
        async def encode(self, payloads):
            texts = (zlib.compress(p.SerializeToString())[::-1] for p in payloads)
            return [Payload(metadata={"encoding": b"mine"}, data=t) for t in texts]

        async def decode(self, payloads):
            return [Payload.FromString(zlib.decompress(p.data[::-1])) for p in payloads]

    converter = dataclasses.replace(DataConverter.default, payload_codec=Scrambling())
    host.back_end.store_options = {"data_converter": converter}
    private = "customer-4711"
    host.before[f"{private} 500"] = OSError(private)
    with pytest.raises(host.api.HandlerError, match=private):
        await host.finish(host.bank.serve, {"id": private}, id="r")
    assert private.encode() not in await history_bytes(host.back_end)
    with pytest.raises(host.api.StoreError, match="payload codec"):
        await host.back_end.store(data_converter=DataConverter.default).run("r")
