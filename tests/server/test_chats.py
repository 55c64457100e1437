"""Sessions over HTTP: each is its caller's own."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.packages import compile_tb
from tests.server.claiming import STORES, Office, claims, clerk, server, testing
from tests.server.support import ACME, messages, token


def say(client, message, who="cy", session="s1"):
    headers = {"Session-Id": session} if session else None
    return client.send("POST", "/agents/Clerk", who, headers, json={"message": message})


async def answer_to(client, *message):
    return (await client.run((await say(client, *message)).data["run_id"]))["result"]


@pytest.mark.parametrize("office", STORES, indirect=True)
async def test_a_chat_lasts_and_a_confirmation_pauses_it(office, tmp_path):
    name = tmp_path.parent.name + tmp_path.name
    async with office.serving() as client:
        assert await answer_to(client, "hello", "cy", name) == "Message 1."
        run_id = (await say(client, "pay", "cy", name)).data["run_id"]
        approve = f"{await client.request_of(run_id)}/approve"
    async with office.serving() as client:
        busy = await say(client, "well?", "cy", name)
        assert (busy.status, busy.data["run_id"]) == (409, run_id)
        assert (await client.post(approve, {}, "dee")).status == 404
        assert (await client.post(approve, {}, "ana")).status == 403
        assert (await client.post(approve, {}, "cy")).status == 200
        await client.run(run_id)
        assert await answer_to(client, "thanks", "cy", name) == "Message 3."
        assert await answer_to(client, "hello", "dee", name) == "Message 1."
    assert office.paid == ["5.00"]


async def test_only_its_owner_and_an_operator_read_a_session(office):
    async with office.serving() as client:
        first = (await say(client, "private", session=None)).data
        session, run = first["session"], f"/runs/{first['run_id']}"
        await client.run(first["run_id"])
        await answer_to(client, "more", "cy", session)
        turns = (await client.get(f"/sessions/{session}", "cy")).data
        assert [(turn["arguments"]["message"], turn["result"]) for turn in turns] == [
            ("more", "Message 2."),
            ("private", "Message 1."),
        ]
        for who in ("cy", "operator"):
            assert (await client.get(run, who)).status == 200
        stored = turns[0]["session"]
        for who in ("dee", "ana", "shop"):
            for path in (
                run,
                f"{run}/events",
                f"/sessions/{session}",
                f"/sessions/{stored}",
            ):
                assert (await client.get(path, who)).status == 404
        assert await answer_to(client, "hello", "dee", stored) == "Message 1."
        assert (await say(client, "hello", session="x" * 129)).status == 422


async def test_one_who_may_only_chat_reaches_nothing_else(office):
    async with office.serving() as client:
        run_id = await client.fire("/settle", {"amount": 1}, "ana")
        request = await client.request_of(run_id)
        assert (await client.get(f"/runs/{run_id}", "cy")).status == 404
        assert (await client.post(f"{request}/reject", {}, "cy")).status == 404
        for path in ("/runs", "/requests", "/metrics"):
            assert (await client.get(path, "cy")).status == 403
        assert (await client.post("/settle", {"amount": 1}, "cy")).status == 403


async def test_a_cap_holds_over_the_events_of_a_session(office):
    async with office.serving() as client:
        for status in ("done", "failed"):
            headers = {"Session-Id": "order-7"}
            sent = await client.send(
                "POST", "/payonce", "ana", headers, json={"amount": 1}
            )
            await client.run(sent.data["run_id"], status)
    assert office.paid == ["1"]


async def test_its_owner_may_cancel_a_turn_that_waits_and_owes_nothing(office):
    async with office.serving() as client:
        run_id = (await say(client, "pay")).data["run_id"]
        request, cancel = await client.request_of(run_id), f"/runs/{run_id}/cancel"
        assert (await client.get(request, "cy")).data["state"] == "open"
        assert (await client.get(request, "dee")).status == 404
        assert (await client.post(cancel, {}, "dee")).status == 404
        assert (await client.post(cancel, {}, "ana")).status == 403
        assert (await client.post(cancel, {}, "cy")).data["status"] == "cancelled"
        assert await answer_to(client, "hello") == "Message 2."

        owing = office.rt.for_run(session="s2", initiator="cy", labels=ACME)
        await client.run(run_id := await owing.start(claims.haggle), "paused")
        for who, status in [("cy", 409), ("operator", 200)]:
            assert (
                await client.post(f"/runs/{run_id}/cancel", {}, who)
            ).status == status
    assert office.paid == []


async def test_its_owner_cannot_cancel_a_turn_that_has_just_gone_on(
    office, monkeypatch
):
    async with office.serving() as client:
        run_id = (await say(client, "pay")).data["run_id"]
        approve = f"{await client.request_of(run_id)}/approve"
        cancel = office.rt.store.cancel

        async def overtaken(*arguments, **keywords):
            await client.post(approve, {}, "cy")
            await cancel(*arguments, **keywords)

        monkeypatch.setattr(office.rt.store, "cancel", overtaken)
        assert (await client.post(f"/runs/{run_id}/cancel", {}, "cy")).status == 409
        assert (await client.run(run_id))["result"] == "Done."


async def test_an_end_users_oldest_stream_of_a_run_gives_way(office):
    async with office.serving() as client, AsyncExitStack() as stack:
        run_id = (await say(client, "pay")).data["run_id"]
        request, streams = await client.request_of(run_id), []
        for who in ["operator"] + ["cy"] * 9:
            opening = client.open("GET", f"/runs/{run_id}/events", who)
            streams.append(messages(await stack.enter_async_context(opening)))
            await anext(streams[-1])

        async def last_status(stream):
            return [m["data"] async for m in stream][-1]["status"]

        assert await last_status(streams.pop(1)) == "paused"
        await client.post(f"{request}/approve", {}, "cy")
        assert [await last_status(each) for each in streams] == ["done"] * 9


async def test_a_host_limits_who_chats_how_often_and_in_which_session(office):
    async with office.serving(max_chats_per_day=2) as client:
        assert (await say(client, "hello", "shop")).status == 403
        assert (await say(client, "hello", "eve", "another")).status == 403
        for number in (1, 2):
            assert await answer_to(client, "hello", "eve", None) == f"Message {number}."
        assert (await say(client, "hello", "eve", None)).status == 429
        assert (await say(client, "hello", "cy")).status == 202
        unknown = await client.post("/agents/clerk", {}, "cy")
        assert (unknown.status, "Clerk" in unknown.data["error"]) == (404, True)


async def test_a_namesake_with_fewer_labels_owns_no_chat(office):
    namesakes = {
        token("cy"): server.Principal("cy", [], ACME, ["chat"]),
        token("staff"): server.Principal("cy", may=["read", "chat"]),
    }
    async with office.serving(authenticate=server.Tokens(namesakes)) as client:
        run_id = (await say(client, "pay")).data["run_id"]
        assert (await client.get(f"/runs/{run_id}", "cy")).status == 200
        assert (await client.get(f"/runs/{run_id}", "staff")).status == 404
        assert (await client.post(f"/runs/{run_id}/cancel", {}, "staff")).status == 404


async def test_a_customer_is_not_told_who_approved_before_them(office):
    async with office.serving() as client:
        run = office.rt.for_run(session="s2", initiator="cy", labels=ACME)
        run_id = await run.start(claims.countersign)
        request = first = await client.request_of(run_id)
        await client.post(f"{first}/approve", {}, "ana")
        while request == first:
            waiting = (await client.get(f"/runs/{run_id}", "cy")).data["requests"]
            request = f"/requests/{waiting[0]['id']}" if waiting else first
        page = f"/console/api/request?id={request.rpartition('/')[2]}"
        for path in (f"/runs/{run_id}", request, page):
            assert "'ana'" not in str((await client.get(path, "cy")).data)
        for path in (f"/runs/{run_id}", request, page):
            assert "'ana'" in str((await client.get(path, "operator")).data)


async def test_a_customer_is_not_told_who_decided(office):
    async with office.serving() as client:
        run_id = (await say(client, "pay")).data["run_id"]
        await client.post(f"{await client.request_of(run_id)}/approve", {}, "cy")
        for who, by in [("cy", None), ("operator", "cy")]:
            async with client.open("GET", f"/runs/{run_id}/events", who) as response:
                seen = [
                    m["data"]
                    async for m in messages(response)
                    if m["event"] == "settled"
                ]
            assert [each.get("by") for each in seen] == [by]


@pytest.mark.parametrize("office", STORES, indirect=True)
async def test_reasoning_and_text_are_streamed_once_on_every_replica(office):
    connected = asyncio.Barrier(3)

    async def model(request):
        request.on_reasoning("Early. ")
        await connected.wait()
        return clerk(request)

    async def follow(client, run_id):
        seen = {}
        async with client.open("GET", f"/runs/{run_id}/events", "cy") as response:
            async for message in messages(response):
                if (kind := message["event"]) in ("reasoning", "text"):
                    assert "id" not in message
                    assert message["data"]["first"] == (kind not in seen)
                    if not seen:
                        await connected.wait()
                    seen[kind] = seen.get(kind, "") + message["data"]["text"]
        return seen

    replica = Office(office.address)
    office.model = replica.model = testing.Scripted(model)
    async with (
        office.serving(stream=True) as one,
        replica.serving(stream=True) as other,
    ):
        run_id = (await say(one, "hello", session=None)).data["run_id"]
        seen = await asyncio.gather(follow(one, run_id), follow(other, run_id))
    assert seen == [{"reasoning": "Early. Counting.", "text": "Message 1."}] * 2


async def test_words_that_come_after_an_erase_are_not_stored(office):
    erased = asyncio.Event()

    async def model(request):
        await office.rt.store.erase(labels=ACME)
        request.on_reasoning("A secret.")
        erased.set()
        return "Done."

    office.model = testing.Scripted(model)
    async with office.serving(stream=True) as client:
        run_id = (await say(client, "hello")).data["run_id"]
        await erased.wait()
    async with office.serving():
        assert await office.rt.store.bulletins(run_id, 0) == []


def test_a_private_agent_is_not_served(tmp_path):
    desk = compile_tb(
        """
        module m
        function Same
            description "The text itself."
            takes message as Text
            gives Text
            do
                give message
        agent Inner
            takes message as Text
            gives Text
            responsibility "Repeat."
            uses Same
            callable_by strategy Outer
        strategy Outer
            gives Text
            uses Inner
            do
                give Inner("a")
        """,
        features=["server"],
    )
    store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
    with pytest.raises(desk.runtime.SetupError, match="host_may_call"):
        desk.module("runtime.server").Server(
            desk.runtime.Runtime(store=store),
            authenticate=print,
            agents=[desk.module("m").Inner],
        )
