"""The `serve` command in real processes: signals, kills, and two on one store."""

import asyncio
import os
import signal
from collections import Counter

import aiohttp
import pytest

from tests.server.processes import ACCESS, WEBHOOK, Site, allow_open_files
from tests.server.support import SqliteStore, sign, until


@pytest.mark.parametrize(
    ("access", "options", "problem"),
    [
        (None, [], "does not start without authentication"),
        ("", [], "lets nobody in"),
        (
            ACCESS.replace("roles", "role"),
            [],
            "number 2 has no key `role`",
        ),
        (ACCESS.replace("_TOKEN", "_UNSET"), [], "BEN_UNSET to the token of 'ben'"),
        (ACCESS.replace("BEN", "OPERATOR"), [], "have the same token"),
        (ACCESS, ["--port", "99999"], "cannot listen on 127.0.0.1:99999"),
    ],
    ids=["none", "empty", "typo", "unset", "shared", "port"],
)
async def test_it_refuses_to_start(tmp_path, access, options, problem):
    named = [] if access is None else ["--access", "access.toml"]
    process = await Site(tmp_path, access=access or "").start(*named, *options)
    _, said = await process.communicate()
    assert process.returncode == 2
    assert problem in said.decode()
    assert b"Traceback" not in said


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
async def test_sigterm_finishes_the_call_and_a_restart_finishes_the_run(tmp_path):
    site, hold = Site(tmp_path, access=ACCESS + WEBHOOK), tmp_path / "hold"
    hold.touch()
    async with site.serving("Paid") as client:
        body = b'{"data": {"order": "7"}}'
        headers = {"X-Hub-Signature-256": sign(body)}
        reply = await client.send("POST", "/hooks/paid", None, headers, data=body)
        run_id = reply.data["run_id"]
        await until(site.ledger)
        async with client.open("GET", f"/runs/{run_id}/events") as stream:
            client.process.terminate()
            assert "event: call" in await stream.text()  # it ends, and in good order
        hold.unlink()
        assert await client.process.wait() == 0
        assert (await client.log).decode().splitlines() == [
            "  trigger orders.Paid: POST /hooks/paid",
            f"  the console: {client.url}/console/",
        ]
    assert [call[0] for call in site.ledger()] == ["Charge"]
    async with site.serving("Paid") as client:
        await client.run(run_id)
    assert [call[0] for call in site.ledger()] == ["Charge", "Ship"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
async def test_a_worker_drives_what_start_has_stored(tmp_path):
    site = Site(tmp_path)
    worker = await site.command("worker", "--context=app:context")
    try:
        start = await site.command("start", "--entry=Fulfil", '--input={"order": "7"}')
        assert await start.communicate() == (None, b"")
        await until(lambda: len(site.ledger()) == 2)
    finally:
        worker.terminate()
        await worker.communicate()
    assert worker.returncode == 0
    assert {call[-1] for call in site.ledger()} == {str(worker.pid)}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
async def test_an_open_stream_does_not_hold_up_a_hosts_own_uvicorn(shop):
    # uvicorn raises the signal again once it has stopped.
    before = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        async with shop.serving() as client:
            run_id = await client.fire("/refunds", {"order": "7"})
            await client.run(run_id, "paused")
            async with client.open("GET", f"/runs/{run_id}/events") as stream:
                signal.raise_signal(signal.SIGTERM)
                assert '"paused"' in await stream.text()
    finally:
        signal.signal(signal.SIGTERM, before)


async def test_two_processes_share_limits_event_ids_ticks_and_requests(tmp_path):
    site, triggers = Site(tmp_path), ("Rationed", "Refunds", "Pulse")
    async with site.serving(*triggers) as one, site.serving(*triggers) as other:
        sent = [
            client.post("/rationed", {"order": key}, key=key)
            for key in "abcdefghij"
            for client in (one, other)
        ]
        replies = await asyncio.gather(*sent)
        assert Counter(r.status for r in replies) == {202: 5, 200: 5, 429: 10}
        for reply in replies:
            if reply.status == 202:
                await one.run(reply.data["run_id"])

        refund = await one.fire("/refunds", {"order": "refund"})
        await other.post(f"{await one.request_of(refund)}/approve", {}, "ben")
        await one.run(refund)

        def ticks():
            return [c[2] for c in site.ledger() if c[:2] == ["Ship", "pulse"]]

        so_far = len(ticks())
        await until(lambda: len(ticks()) >= so_far + 3)
    calls = Counter((tool, run_id) for tool, _, run_id, *_ in site.ledger())
    assert set(calls.values()) == {1}
    assert sum(order != "pulse" for _, order, *_ in site.ledger()) == 5 * 2 + 1
    assert all(tick.startswith("orders.Pulse@") for tick in ticks())


@pytest.mark.parametrize(("idempotent", "events"), [(False, 1000), (True, 300)])
async def test_a_kill_amid_many_events_loses_and_repeats_none(
    tmp_path, idempotent, events
):
    allow_open_files(4 * events)
    site = Site(tmp_path, idempotent=idempotent, tool_seconds=0.01)
    accepted = {}

    async def send(client, order):
        try:
            reply = await client.post("/orders", {"order": order}, key=order)
        except aiohttp.ClientError:
            return None
        assert accepted.setdefault(order, reply.data["run_id"]) == reply.data["run_id"]
        return reply.status

    orders = [str(number) for number in range(events)]
    async with site.serving("Orders") as client:
        sending = asyncio.gather(*(send(client, order) for order in orders))
        await until(lambda: len(accepted) >= events // 4 and len(site.ledger()) >= 20)
        client.process.kill()
        await sending
    before, calls_before = dict(accepted), len(site.ledger())
    assert calls_before < 2 * len(before), "the kill came too late to show anything"

    async with SqliteStore(tmp_path / "runs.db") as store:
        assert set(before.values()) <= {run.id for run in await store.runs()}

        async def settled():
            await asyncio.sleep(0.2)  # Listing so many runs is work too.
            runs = await store.runs()
            return all(run.status in ("done", "unknown") for run in runs) and runs

        async with site.serving("Orders") as client:
            await until(settled)  # with no help from the senders
            # Then every sender tries again, whether or not it had its reply.
            statuses = await asyncio.gather(*(send(client, order) for order in orders))
            runs = await until(settled)
    assert all(s == 200 for o, s in zip(orders, statuses, strict=True) if o in before)
    assert sorted(run.id for run in runs) == sorted(accepted.values())
    assert len(runs) == events

    ledger = site.ledger()
    done = {run.id for run in runs if run.status == "done"}
    assert done <= {run_id for tool, _, run_id, *_ in ledger if tool == "Ship"}
    calls = Counter((tool, order) for tool, order, *_ in ledger)
    if idempotent:
        # A call that the kill cut short is made again, under the same key.
        assert len(done) == events
        assert len({key for *_, key, _ in ledger}) == len(calls) == 2 * events
        assert len(ledger) - len(calls) <= 64
    else:
        # It may have acted, so its run waits for an operator.
        assert set(calls.values()) == {1}
        assert len(done) >= events - 64
