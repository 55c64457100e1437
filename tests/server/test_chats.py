"""Sessions over HTTP: each is its caller's own."""

import asyncio

import pytest

from tests.packages import compile_tb
from tests.server.claiming import STORES, clerk, testing
from tests.server.support import messages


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
        assert (await say(client, "well?", "cy", name)).status == 409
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


async def test_reasoning_and_text_are_streamed_apart(office):
    connected = asyncio.Event()

    async def model(request):
        request.on_reasoning("Early. ")
        await connected.wait()
        return clerk(request)

    office.model = testing.Scripted(model)
    async with office.serving(stream=True) as client:
        run_id = (await say(client, "hello")).data["run_id"]
        seen = {"reasoning": "", "text": ""}
        async with client.open("GET", f"/runs/{run_id}/events", "cy") as response:
            async for message in messages(response):
                if message["event"] in seen:
                    assert "id" not in message
                    seen[message["event"]] += message["data"]["text"]
                    connected.set()
    assert seen == {"reasoning": "Early. Counting.", "text": "Message 1."}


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
