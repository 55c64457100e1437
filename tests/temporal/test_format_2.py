"""Runs of format 2 in Temporal. Their fixture is never to be made again.

`format_2.jsonl` has a line for each history of one namespace, as the server wrote it
less stack traces, oldest first. The program is that of the other stores' fixtures.
"""

import base64
import json
import os
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest

from tests.durable.back_ends import BANK
from tests.durable.shop import Shop
from tests.packages import compile_tb
from tests.temporal.histories import eventually, has_status

PROGRAM = Path(__file__).parents[1] / "durable" / "format_2" / "shop.tb"
QUEUE = "frozen"
desk = compile_tb(BANK, PROGRAM, features=["temporal"])


@pytest.fixture
def histories(back_end):
    from temporalio.client import WorkflowHistory

    lines = Path(__file__).with_name("format_2.jsonl").read_text("utf-8").splitlines()
    recorded = map(json.loads, lines)
    return [WorkflowHistory.from_json(each.pop("id"), each) for each in recorded]


async def test_todays_workflow_issues_the_commands_of_each_history(histories):
    from temporalio.worker import Replayer

    workers = desk.module("runtime.temporal.workers")
    replayer = Replayer(
        workflows=[workers.LogWorkflow],
        unsandboxed_workflow_runner=workers.LendingRunner(workers.Host(30, None)),
    )

    async def those_that_ran():
        for history in histories:
            events = history.events
            if any(
                e.HasField("workflow_task_completed_event_attributes") for e in events
            ):
                yield history

    ran = those_that_ran()
    replayed = await replayer.replay_workflows(ran, raise_on_replay_failure=False)
    assert replayed.replay_failures == {}


async def test_they_open_and_their_runs_go_on(back_end, histories):
    from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest

    from tests.temporal.reenacting import write_again

    # A part's id depends on its owner's, so the queue's name cannot be another.
    back_end.desk, back_end.queue, namespace = desk, QUEUE, os.urandom(4).hex()
    request = RegisterNamespaceRequest(
        namespace=namespace, workflow_execution_retention_period=timedelta(days=1)
    )
    await (await back_end.store().client()).workflow_service.register_namespace(request)
    back_end.store_options = {"namespace": namespace}
    host, store = Shop(back_end), back_end.store()
    index, server = desk.module("runtime.temporal.index"), store.storage.logs.server
    await index.add_attribute(server)

    async def has_attribute():
        with suppress(host.api.StoreError):
            return await index.count(server, "TbKeywords IS NULL") == 0

    await eventually(has_attribute)
    for latest in {history.workflow_id: history for history in histories}.values():
        await write_again(await store.client(), latest)

    statuses = {name: name for name in ("accepted", "failed", "unknown", "held")}
    statuses |= {"chat": "done", "paused": "paused", "long": "paused"}
    for run_id, status in statuses.items():
        run = await store.run(run_id)
        assert (run.status, (await host.testing.replay(run)).changes) == (status, [])
    assert (await store.session("s")).last_run == "paused"
    assert await store.bulletins("topic", 0) == [("topic", 1, "text", 60)]

    rt, shop, api = await host.runtime(), host.shop, host.api
    [asked] = await eventually(lambda: store.requests(0, labels={"tenant": "acme"}))
    await rt.decide(asked.id, api.Approve(by="bob", roles=["finance"]))
    assert await rt.resume(shop.Assistant, "paused") == '"sent 60"'
    who = {"session": "s", "labels": {"tenant": "acme"}, "initiator": "ivy"}
    turn = shop.Assistant(rt.for_run(**who)).run(message="refund 41")
    assert "Over the cap." in await turn
    [scan] = host.requests[-1][2]["files"]
    assert base64.b64decode(scan["data"]) == bytes(range(256)) * 5
    assert (await store.usage(by="tenant"))["gone"].runs == 1

    await rt.supply("unknown", *(await store.run("unknown")).unknown_calls, "B")
    for run_id in ("unknown", "long", "failed"):
        [asked] = (await host.paused(rt.resume(shop.book, run_id, retry=True))).requests
        await rt.decide(asked.id, api.Reject(by="ann"))
        with pytest.raises(api.Stopped):
            await rt.resume(shop.book, run_id)
    for run_id in ("accepted", "held"):
        await has_status(store, run_id, "done")
    undone = [f"Reverse {entry}" for entry in ("B", *(f"entry {id}" for id in "123f"))]
    assert sorted(host.calls) == ["Post f", *undone, "Send 7 60", "Send c 30"]
