"""Deciding requests, reading and following runs, and the OpenAPI description."""

import asyncio

import jsonschema
import openapi_spec_validator
import pytest

from tests.packages import compile_tb
from tests.server.support import (
    SECRET,
    TRIGGERS,
    Webhook,
    desk,
    messages,
    orders,
    runtime,
)


async def test_who_decides_comes_from_authentication_alone(shop, client):
    run_id = await client.fire("/refunds", {"order": "7"}, "ana")
    approve = f"{await client.request_of(run_id)}/approve"
    for who, body, status, words in [
        ("cy", {}, 403, "does not have the role 'finance'"),
        ("cy", {"roles": ["finance"]}, 422, "roles: unknown field"),
        ("ana", {}, 403, "someone else must decide"),
        ("ana", {"by": "ben"}, 422, "by: unknown field"),
        ("ben", {"comment": 5}, 422, "comment: expected"),
    ]:
        reply = await client.post(approve, body, who)
        assert reply.status == status
        assert words in reply.data["error"]
    assert (await client.send("POST", approve, "ben")).status == 415
    assert shop.calls == []

    assert (await client.post(approve, {"comment": "fine"}, "ben")).status == 200
    assert (await client.run(run_id))["result"] == "charged 7"
    (stored,) = (await shop.rt.store.run(run_id)).requests
    settled = stored.settlement
    assert (settled.by, settled.roles, settled.text) == ("ben", ("finance",), "fine")


async def test_one_of_many_decisions_counts(shop, client):
    run_id = await client.fire("/refunds", {"order": "7"}, "cy")
    request = await client.request_of(run_id)
    verdicts = ["reject", "approve"] * 5
    sent = (client.post(f"{request}/{verdict}", {}, "ben") for verdict in verdicts)
    statuses = [reply.status for reply in await asyncio.gather(*sent)]
    assert sorted(statuses) == [200] + [409] * 9
    approved = verdicts[statuses.index(200)] == "approve"
    result = (await client.run(run_id))["result"]
    assert result == ("charged 7" if approved else "declined")
    assert len(shop.calls) == approved


async def test_a_question_takes_an_answer(client):
    run_id = (await client.get("/enquire")).data["run_id"]
    request = await client.request_of(run_id)
    assert (await client.post(f"{request}/approve", {})).status == 409
    assert (await client.post(f"{request}/answer", {})).data["field"] == "text"
    await client.post(f"{request}/answer", {"text": "teal"})
    assert (await client.run(run_id))["result"] == "teal"


async def test_a_deadline_fires_by_itself_also_after_a_restart(shop):
    async with shop.serving() as client:
        run_id = await client.fire("/refunds", {"order": "7"}, "ana")
        request = await client.request_of(run_id)
    async with shop.serving() as client:
        shop.clock.advance(3600)
        assert (await client.run(run_id))["result"] == "lapsed"
        late = await client.post(f"{request}/approve", {}, "ben")
        assert (late.status, "expired" in late.data["error"]) == (409, True)


async def test_it_serves_the_hosts_own_runs_and_decisions_made_elsewhere(shop, client):
    async with shop.runtime() as rt:
        with pytest.raises(runtime.Paused) as paused:
            await orders.enquire(rt.for_run(id="a/b c"))
        assert await client.request_of("a/b c") == "/requests/a/b c:0.1"
        await rt.decide(paused.value.requests[0].id, runtime.Answer("red"))
    assert (await client.run("a/b c"))["result"] == "red"


async def test_lists_come_in_pages(client):
    ids = []
    for order in "abc":
        ids.append(await client.fire("/refunds", {"order": order}))
        await client.run(ids[-1], "paused")
    runs = (await client.get(f"/runs?limit=1&before={ids[2]}&status=paused")).data
    assert [run["id"] for run in runs] == [ids[1]]
    requests = (await client.get("/requests?offset=1&limit=5")).data
    assert [request["context"] for request in requests] == ["b", "c"]
    after = (await client.get(f"/requests?after={requests[0]['id']}")).data
    assert [request["context"] for request in after] == ["c"]
    assert (await client.get("/requests?mine=true")).data == []  # it has no role
    for query in ("limit=0", "limit=1001", "limit=²", "status=fine"):
        reply = await client.get(f"/runs?{query}")
        assert (reply.status, reply.data["field"]) == (422, query.partition("=")[0])


async def test_a_stream_follows_a_run_through_its_pause_and_resumes_anywhere(client):
    run_id = await client.fire("/refunds", {"order": "private"}, "ana")
    path, seen = f"/runs/{run_id}/events", []
    async with client.open("GET", path) as response:
        assert response.content_type == "text/event-stream"
        async for message in messages(response):
            seen.append(message)
            if message["data"] == {"status": "paused"}:
                await client.post(
                    f"{await client.request_of(run_id)}/approve", {}, "ben"
                )
    assert seen[-1] == {"event": "status", "data": {"status": "done"}}
    events = [message for message in seen if "id" in message]
    kinds = ["call", "wait", "return", "settled", "call", "return", "return"]
    assert [(m["id"], m["event"]) for m in events] == list(enumerate(kinds, 1))
    assert "private" not in repr(seen)

    async with client.open(
        "GET", f"{path}?after=1", headers={"Last-Event-ID": "4"}
    ) as r:
        assert [message async for message in messages(r)] == [*events[4:], seen[-1]]
    assert (await client.get(path, headers={"Last-Event-ID": "7"})).status == 204
    assert (await client.get(path, headers={"Last-Event-ID": "-1"})).status == 422


async def test_a_long_trace_is_read_a_page_at_a_time(shop, client, monkeypatch):
    monkeypatch.setattr(desk.module("runtime.server.streams"), "_EVENTS_A_READ", 4)
    run_id = await client.fire("/batches", {"orders": list("abcde")})
    await client.run(run_id)
    async with client.open("GET", f"/runs/{run_id}/events") as response:
        *events, status = [message async for message in messages(response)]
    assert [event["id"] for event in events] == list(range(1, 13))
    assert status["data"] == {"status": "done"}


async def test_the_description_is_valid_and_true(shop):
    hook = Webhook(TRIGGERS["orders.Paid"], SECRET)
    async with shop.serving(webhooks=[hook]) as client:
        described = (await client.get("/openapi.json")).data
        openapi_spec_validator.validate(described)

        def fits(content, value):
            schema = content["content"]["application/json"]["schema"]
            whole = {**schema, "components": described["components"]}
            return jsonschema.Draft202012Validator(whole).is_valid(value)

        paths, line = described["paths"], {"sku": "a", "count": 1}
        for body in [
            {"lines": [{**line, "parts": [line]}]},
            {"lines": [], "note": None},
            {"lines": [{**line, "parts": [{**line, "count": 0}]}]},
            {"lines": [], "channel": "web"},
            {},
        ]:
            reply = await client.send("PUT", "/quotes/%7Bid%7D", json=body)
            quotes = paths["/quotes/%7Bid%7D"]["put"]
            assert fits(quotes["requestBody"], body) == (reply.status == 202)
            status = "202" if reply.status == 202 else "4XX"
            assert fits(quotes["responses"][status], reply.data)

        paid = paths["/hooks/paid"]["post"]
        assert paid["security"] == [{"orders.Paid": []}]
        assert fits(paid["requestBody"], {"data": {"order": "7"}, "more": 1})
        assert not fits(paid["requestBody"], {"data": {}})
        run = await client.run(await client.fire("/refunds", {"order": "7"}), "paused")
        assert fits(paths["/runs/{id}"]["get"]["responses"]["200"], run)


def test_a_trigger_cannot_hide_one_of_the_servers_routes(tmp_path):
    desk = compile_tb(
        """
        module m
        strategy S
            do
                stop
        trigger T
            on request GET "/runs/latest"
            runs strategy S
            limits
                max_runs_per_day as 1
                timeout_ms as 1
        """,
        features=["server"],
    )
    store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
    rt, Server = desk.runtime.Runtime(store=store), desk.module("runtime.server").Server
    with pytest.raises(desk.runtime.SetupError, match=r"m\.T is on GET /runs/latest"):
        Server(rt, authenticate=print)
    paths = Server(rt, authenticate=print, prefix="/api").openapi()["paths"]
    assert {"/runs/latest", "/api/runs/{id}"} <= paths.keys()
