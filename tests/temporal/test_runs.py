"""What is particular to a run on Temporal. The rest is in the behaviour suite."""

import asyncio
import contextlib
import dataclasses
import sys
import zlib

import pytest

from tests.components import free_port
from tests.durable.back_ends import Gate
from tests.packages import compile_tb
from tests.temporal import server
from tests.temporal.histories import all_bytes, eventually, handle_of, has_status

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


async def test_of_decisions_from_many_places_at_once_one_counts_for_each(host):
    entry, lines = host.bank.confirm_all, list("abcd")
    requests = (await host.paused(host.start(entry, lines=lines))).requests
    outcomes = await asyncio.gather(
        *(
            host.api.Runtime(store=host.back_end.store()).decide(r.id, host.approve(r))
            for r in requests * 2
        ),
        return_exceptions=True,
    )
    assert sum(isinstance(each, host.api.DecisionRefused) for each in outcomes) == 4
    assert await host.resume(entry) == tuple(f"{line} approved" for line in lines)


async def test_an_id_means_one_run_on_a_second_task_queue_too(host):
    first = await host.start(host.bank.fetch, id="7")
    second = host.back_end.store(task_queue=server.new_queue())
    rt = (await host.runtime(store=second)).for_run(id="r")
    assert await host.bank.fetch(rt, id="7") == first
    with pytest.raises(host.api.RunConflict, match="arguments"):
        await host.bank.fetch(rt, id="8")
    assert host.calls == ["LookUp 7"]

    one, other = (each.for_run(id="both") for each in (rt, host.run))
    racing = (each.start(host.bank.fetch, id="9") for each in (one, other))
    assert await asyncio.gather(*racing) == ["both", "both"]
    await rt.resume(host.bank.fetch, "both")
    assert host.calls == ["LookUp 7", "LookUp 9"]


async def test_a_context_is_the_workers_and_a_callers_is_refused(host):
    note = host.bank.Note.handler(lambda line: host.api.current_call().context(str))
    rt = host.api.Runtime(handlers=[note], store=host.back_end.store())
    await host.back_end.add_worker(rt, context=lambda run: run.labels["tenant"])
    for option in ({"context": "b"}, {"provider": host.testing.Scripted([])}):
        with pytest.raises(host.api.SetupError, match="cannot reach the Temporal work"):
            await host.bank.note_all(rt.for_run(id="r", **option), lines=["x"])
    run = rt.for_run(id="r", labels={"tenant": "a"})
    assert await host.bank.note_all(run, lines=["x"]) == ("a",)

    await host.back_end.stop_workers()
    await host.back_end.add_worker(shared := rt.for_run(context="everyone's"))
    assert await host.bank.note_all(shared, lines=["x"]) == ("everyone's",)


async def test_each_event_reaches_the_worker_and_the_caller_once(host):
    at_worker, at_caller = [], []
    await host.runtime(trace=at_worker.append)
    caller = host.api.Runtime(store=host.back_end.store(), trace_payloads=True)
    run = caller.for_run(id="r", trace=at_caller.append, stream=True)
    [request] = (await host.paused(host.bank.serve(run, id="7"))).requests
    await run.decide(request.id, host.approve(request))
    await run.resume(host.bank.serve, "r")
    assert [(e.kind, e.position) for e in at_worker] == [
        (e.kind, e.position) for e in at_caller if e.kind != "text"
    ]
    assert len({event.sequence for event in at_worker}) == len(at_worker) > 15
    assert (at_worker[0].arguments, at_caller[0].arguments) == (None, {"id": "7"})
    assert [e.text for e in at_caller if e.kind == "text"] == ["paid 7"] * 2


async def test_a_worker_that_lacks_a_handler_says_so_before_any_effect(host):
    rt = await host.runtime(handlers=[host.bank.Note.handler(host.note)])
    with pytest.raises(host.api.SetupError, match=r"bank\.Pay has no handler"):
        await host.bank.pay_day(rt.for_run(id="r"), ids=["1"])
    assert host.calls == []
    await host.back_end.stop_workers()
    await host.paused(host.start(host.bank.pay_day, ids=["1"]))


async def test_a_worker_makes_no_more_calls_at_once_than_it_may(host):
    under_way, most = set(), []

    async def note(line):
        under_way.add(line)
        most.append(len(under_way))
        await asyncio.sleep(0.05)
        under_way.remove(line)
        return line

    host.back_end.worker_options = {"max_concurrent_activities": 2}
    rt = await host.runtime(handlers=[host.bank.Note.handler(note)])
    runs = (host.bank.note_all(rt, lines=list(lines)) for lines in ("abc", "def"))
    assert await asyncio.gather(*runs) == [tuple("abc"), tuple("def")]
    assert max(most) == 2


async def test_a_callers_person_who_is_refused_too_often_fails_the_step(host):
    rt = await host.runtime(human=lambda _: host.api.Approve(by="eve"))
    with pytest.raises(host.api.AuthorityError, match="finance"):
        await host.bank.serve(rt.for_run(id="r"), id="7")
    assert (await rt.store.summary("r")).status == "failed"
    assert await rt.requests(run_id="r") == []


async def test_an_outage_is_tried_again_only_if_no_caller_was_told(host):
    rt, store = await host.runtime(), host.back_end.store()
    host.before["Reader"] = outage = host.api.ProviderError("down")
    outage.unavailable = True
    with pytest.raises(host.api.ProviderError):
        await host.bank.Reader(rt.for_run(id="told")).run(id="7")
    await rt.for_run(id="r").start(host.bank.Reader, id="7")
    await has_status(store, "r", "interrupted")
    host.before.clear()
    await has_status(store, "r", "done")
    assert (await store.summary("told")).status == "failed"


async def test_a_failed_run_closes_when_its_time_for_a_retry_is_over(host):
    from temporalio.client import WorkflowFailureError

    host.back_end.store_options = {"retry_for": 0.1}
    host.before["7"] = host.api.BusinessError("down")
    with pytest.raises(host.api.BusinessError):
        await host.start(host.bank.fetch, id="7")
    with pytest.raises(WorkflowFailureError):
        await (await handle_of(host.back_end)).result()
    with pytest.raises(host.api.BusinessError, match="down"):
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
    await host.finish(host.bank.pay_day, {"ids": ["1"]}, id="r", labels={"a": "b"})
    await host.paused(host.start(host.bank.confirm, "r2", line="a"))
    await host.back_end.stop_workers()
    await host.run.cancel("r2")
    store = host.back_end.store()

    async def listed():
        found = [(run.id, run.status) for run in await store.runs()]
        return found == [("r2", "cancelled"), ("r", "done")]

    await eventually(listed)
    assert [run.id for run in await store.runs(labels={"a": "b"})] == ["r"]
    assert [run.id for run in await store.runs(limit=1, before="r2")] == ["r"]
    await store.export("r", tmp_path / "run.json")
    assert (await host.testing.replay(tmp_path / "run.json")).result == ("paid 1",)


async def test_with_no_worker_a_caller_is_told_and_nothing_is_lost(host):
    caller = host.api.Runtime(store=host.back_end.store(patience=0.4))
    with pytest.raises(host.api.StoreError, match="no worker"):
        await host.bank.confirm(caller.for_run(id="r"), line="a")
    [request] = (await host.paused(host.resume(host.bank.confirm))).requests
    await host.back_end.stop_workers()
    assert list(await caller.requests(run_id="r")) == [request]
    await caller.decide(request.id, host.approve(request))
    assert await host.resume(host.bank.confirm) == "a approved"


async def test_a_workflow_task_that_is_being_tried_again_hides_no_write(host):
    from temporalio.api.workflowservice import v1 as requests

    caller, reader = (
        host.api.Runtime(store=host.back_end.store()),
        host.back_end.store(),
    )
    await caller.for_run(id="r").start(host.bank.fetch, id="7")
    service, place = (await reader.client()).workflow_service, {"namespace": "default"}
    queue = {"name": host.back_end.queue}
    poll = requests.PollWorkflowTaskQueueRequest(task_queue=queue, **place)
    while (task := await service.poll_workflow_task_queue(poll)).attempt and (
        task.workflow_type.name != "tb.run.v2"
    ):
        pass  # that of the register of builds
    await service.respond_workflow_task_failed(
        requests.RespondWorkflowTaskFailedRequest(task_token=task.task_token, **place)
    )
    assert (await reader.summary("r")).status == "accepted"
    await caller.store.storage.cancel("r", 0, None)
    assert (await reader.summary("r")).status == "cancelled"


async def test_a_wrong_address_or_namespace_is_named(host):
    kind, nowhere = type(host.back_end.store()), f"127.0.0.1:{free_port()}"
    for store, cause in (
        (kind(nowhere), f"cannot connect to temporal://{nowhere}"),
        (host.back_end.store(namespace="other"), "other is not found"),
    ):
        with pytest.raises(host.api.StoreError, match=cause):
            await store.run("r")


async def test_no_secret_reaches_a_history(back_end):
    back_end.desk = desk = compile_tb(VAULT, features=["temporal"])
    api, vault, key = desk.runtime, desk.module("vault"), "hunter2-hunter2"

    def open_box(box):
        secret = api.current_call().secret("VAULT_KEY")
        if box == "gives":
            return secret
        if box == "exits":
            sys.exit(f"key {secret}")
        raise {"raises": OSError, "drops": api.OutcomeUnknown}[box](f"key {secret}")

    rt = await back_end.runtime(
        handlers=[vault.Open.handler(open_box)],
        grants=["secret_read"],
        secrets={"VAULT_KEY": key},
        agent_secrets={vault.Keeper: ["VAULT_KEY"]},
    )
    caller = api.Runtime(store=back_end.store())
    for box in ("gives", "raises", "exits", "drops"):
        with pytest.raises(api.TbError, match="secret VAULT_KEY") as failed:
            await vault.Keeper(caller.for_run(id=box)).run(box=box)
    for sender in (rt, caller):
        with pytest.raises(api.InvalidValue, match="holds the secret"):
            await sender.supply("drops", *failed.value.positions, key)
    held = await all_bytes(back_end)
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
    large = private * 1000
    host.before[f"{large} 500"] = host.api.HandlerError(private)
    with pytest.raises(host.api.HandlerError, match=private):
        await host.finish(
            host.bank.serve, {"id": large}, id="r", labels={"a": private}, session="s"
        )
    held = await all_bytes(host.back_end)
    assert b"tb.part" in held and private.encode() not in held
    digest = host.desk.module("runtime.temporal.keywords").digest(("a", private))
    assert b"label-any" in held and digest.encode() not in held
    await eventually(lambda: host.back_end.store().runs(labels={"a": private}))
    plain = host.back_end.store(data_converter=DataConverter.default)
    for read in (lambda: plain.run("r"), plain.runs):
        with pytest.raises(host.api.StoreError, match="payload codec"):
            await read()


async def test_a_callers_person_may_edit_and_give_typed_answers(back_end):
    back_end.desk = desk = compile_tb(
        """
        module till
        skill Refund
            takes cents as Int max 100
            gives Int
            human.approve
                with approvers as 2
                editable cents
            do
                ask
                    with prompt as "How much for postage?"
                    gives Int
                    into postage
                give cents + postage
        """,
        features=["temporal"],
    )
    api, refusals = desk.runtime, []
    responses = iter(
        [
            api.Approve(by="ann", edits={"cents": 101}),
            api.Approve(by="ann", edits={"cents": 40}),
            api.Approve(by="bob"),
            api.Answer("two"),
            api.Answer(2),
        ]
    )
    await back_end.runtime()
    caller = api.Runtime(
        store=back_end.store(),
        human=lambda request: refusals.append(request.refusal) or next(responses),
    )
    assert await desk.module("till").refund(caller, cents=90) == 42
    assert [bool(refusal) for refusal in refusals] == [False, True, False, False, True]
