"""Firing `on request` triggers: arguments, event ids, limits and bad input."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.server.support import ACME, SqliteStore, desk, runtime, until

JSON = {"Content-Type": "application/json"}
LINE = {"sku": "a", "count": 1}


async def test_an_event_runs_its_strategy_as_its_sender(shop, client):
    seen = []
    shop.on_call = lambda *_: seen.append(runtime.current_call())
    run = await client.run(await client.fire("/orders", {"order": "7"}, "ana"))
    assert run["result"] == "charged 7, shipped 7"
    assert (run["initiator"], run["labels"]) == ("ana", ACME)
    assert (run["trigger"], run["arguments"]) == ("orders.Orders", {"order": "7"})
    assert [(call.initiator, call.labels) for call in seen] == [("ana", ACME)] * 2


async def test_an_event_is_stored_before_the_reply(shop):
    async with shop.serving(max_concurrency=1) as client:
        shop.open.clear()
        await client.fire("/orders", {"order": "first"})
        waiting = await client.fire("/orders", {"order": "second"})
        async with SqliteStore(shop.path) as other:
            stored = await other.run(waiting)
        assert (stored.status, stored.pin.arguments) == (
            "accepted",
            {"order": "second"},
        )
        shop.open.set()
        await client.run(waiting)


async def test_a_repeated_event_id_starts_no_second_run(shop, client):
    sent = (client.post("/orders", {"order": "7"}, key="k") for _ in range(20))
    replies = await asyncio.gather(*sent)
    assert sorted(reply.status for reply in replies) == [200] * 19 + [202]
    (run_id,) = {reply.data["run_id"] for reply in replies}
    await client.run(run_id)
    late = await client.post("/orders", {"order": "7"}, key="k")
    assert late.data == {"run_id": run_id, "repeated": True}
    assert (await client.post("/orders", {"order": "8"}, key="k")).status == 409
    assert shop.calls == [("Charge", "7"), ("Ship", "7")]


async def test_event_ids_belong_to_one_sender_and_one_trigger(client):
    senders = [("/orders", "ana"), ("/orders", "gus"), ("/rationed", "ana")]
    for path, who in senders:
        assert (await client.post(path, {"order": who}, who, key="k")).status == 202


async def test_max_runs_per_day_holds_over_a_restart_until_midnight(shop):
    async def statuses(*keys):
        async with shop.serving() as client:
            return [await client.post("/rationed", {"order": k}, key=k) for k in keys]

    assert [r.status for r in await statuses(*"abc")] == [202] * 3
    replies = await statuses(*"defa")
    assert [r.status for r in replies] == [202, 202, 429, 200]
    assert "max_runs_per_day of 5" in replies[2].data["error"]
    shop.clock.advance(int(replies[2].headers["Retry-After"]) - 1)
    assert [r.status for r in await statuses("f")] == [429]
    shop.clock.advance(1)
    assert [r.status for r in await statuses("f")] == [202]


@pytest.mark.parametrize(("seconds", "status"), [(59, "done"), (60, "failed")])
async def test_timeout_ms_counts_over_a_restart_but_not_a_wait(shop, seconds, status):
    takes = iter([30, seconds - 30, 0])
    shop.on_call = lambda *_: shop.clock.advance(next(takes))
    async with shop.serving() as client:
        run_id = await client.fire("/rush", {"order": "7"})
        request = await client.request_of(run_id)
    shop.clock.advance(3600)
    async with shop.serving() as client:
        await client.post(f"{request}/answer", {"text": "yes"})
        run = await client.run(run_id, status)
    assert (("Ship", "7") in shop.calls) == (status == "done")
    assert status == "done" or "max_run_ms of 60000" in run["error"]["message"]


async def test_arguments_come_from_the_source_and_from_paths_in_the_body(client):
    body = {"data": {"order": "7", "more": 1}, "order": "ignored"}
    run = await client.run(await client.fire("/hooks/paid", body))
    assert run["arguments"] == {"order": "7"}
    reply = await client.send("PUT", "/quotes/{id}", json={"lines": []})
    run = await client.run(reply.data["run_id"])
    assert run["arguments"] == {"lines": [], "channel": "web", "note": None}


async def test_a_path_is_plain_text_and_only_its_method_fires(client):
    assert (await client.send("PUT", "/quotes/7", json={"lines": []})).status == 404
    assert (await client.post("/orders/", {"order": "7"})).status == 404
    assert (await client.get("/orders")).status == 405
    assert (await client.send("HEAD", "/enquire")).status == 405
    assert (await client.get("/runs")).data == []
    assert (await client.get("/enquire")).status == 202


async def test_bad_input_names_its_field_and_starts_nothing(client):
    deep = {**LINE, "parts": [{**LINE, "sku": 5}]}
    for method, path, body, field in [
        ("POST", "/orders", {}, "order"),
        ("POST", "/orders", {"order": 7}, "order"),
        ("POST", "/orders", {"order": "7", "labels": {}}, "labels"),
        ("POST", "/hooks/paid", {"data": {}}, "data.order"),
        ("POST", "/hooks/paid", {"data": [1]}, "data"),
        ("POST", "/hooks/paid", {"data": None}, "data.order"),
        ("PUT", "/quotes/{id}", {"lines": [], "channel": "mine"}, "channel"),
        ("PUT", "/quotes/{id}", {"lines": [{**LINE, "count": 0}]}, "lines[0].count"),
        ("PUT", "/quotes/{id}", {"lines": [LINE, deep]}, "lines[1].parts[0].sku"),
    ]:
        reply = await client.send(method, path, json=body)
        assert (reply.status, reply.data["field"]) == (422, field)
        assert reply.data["error"].startswith(f"{field}: ")
    for data, status in [
        (b"{", 400),
        (b'{"order": "\xff"}', 400),
        (b'{"order": "\\ud800"}', 400),
        (b"[" * 100_000, 400),
        (b'{"order": 1' + b"0" * 5000 + b"}", 400),
        (b'{"order": "7", "\\u006frder": "8"}', 400),
        (b"[]", 422),
    ]:
        reply = await client.send("POST", "/orders", headers=JSON, data=data)
        assert reply.status == status, reply.data
    form = await client.send("POST", "/orders", data='{"order": "7"}')
    assert (form.status, form.data["field"]) == (415, "Content-Type")
    assert (await client.get("/runs")).data == []


@pytest.mark.parametrize("chunked", [False, True])
async def test_the_body_limit_is_exact(shop, chunked):
    async def chunks(body):
        for start in range(0, len(body), 16):
            yield body[start : start + 16]

    async with shop.serving(max_body_bytes=100) as client:
        for size, status in [(100, 202), (101, 413)]:
            body = b'{"order": "7"}'.ljust(size)
            data = chunks(body) if chunked else body
            reply = await client.send("POST", "/orders", headers=JSON, data=data)
            assert reply.status == status


async def test_no_more_runs_go_on_at_once_than_max_concurrency(shop):
    async with shop.serving(max_concurrency=3) as client:
        shop.open.clear()
        ids = [await client.fire("/orders", {"order": str(n)}) for n in range(10)]
        await until(lambda: len(shop.calls) >= 3)
        assert len((await client.get("/runs?status=accepted")).data) == 7
        assert sorted(shop.calls) == [("Charge", order) for order in "012"]
        shop.open.set()
        for run_id in ids:
            await client.run(run_id)


async def test_a_body_that_never_ends_is_refused(client, monkeypatch):
    monkeypatch.setattr(
        desk.module("runtime.server.bodies"), "_SECONDS_FOR_A_BODY", 0.05
    )

    async def stalling():
        yield b"{"
        await asyncio.Event().wait()

    reply = await client.send("POST", "/orders", headers=JSON, data=stalling())
    assert reply.status == 408


async def test_an_event_that_cannot_be_stored_is_not_accepted(shop, client):
    with closing(sqlite3.connect(shop.path, isolation_level=None)) as db:
        db.execute("ALTER TABLE admitted RENAME TO elsewhere")
        assert (await client.post("/orders", {"order": "7"}, key="k")).status == 503
        db.execute("ALTER TABLE elsewhere RENAME TO admitted")
    assert (await client.post("/orders", {"order": "7"}, key="k")).status == 202
