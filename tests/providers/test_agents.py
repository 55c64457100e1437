"""Compiled agents on both providers, against the strict mocks."""

import json

import pytest

from tests.providers.server import Http, Says, stream

FIND = ("c", "FindOrder", '{"order": {"code": "17"}}')
SHIPPED = Says(calls=[("g", "give", '{"result": "shipped"}')])
BUSY = Http(429, headers={"retry-after": "0"})


async def test_a_misbehaving_model_never_makes_the_conversation_invalid(orders, server):
    server.play(
        Says(
            calls=[FIND, ("c", "made up!", "{}"), ("", "CountParcels", "")],
            thinking="Hm.",
        ),
        Says(),
        Says("It has shipped, I think."),
        Says(calls=[("c", "CountParcels", '{"depot": "Oslo"}')]),
        SHIPPED,
    )
    async with orders.host(orders.provider(server)) as rt:
        assert await orders.module.Clerk(rt).run(question="17?") == "shipped"
    assert orders.called == [orders.module.Order(code="17"), "Oslo"]


async def test_attempts_tokens_and_cost_are_counted(orders, server):
    server.play(BUSY, BUSY, Says(calls=[FIND]), BUSY, SHIPPED)
    prices = orders.providers.Prices(input=1, output=10, cache_read=0.5, cache_write=2)
    run = orders.host(orders.provider(server, prices=prices)).for_run()
    await orders.module.Clerk(run).run(question="17?")
    assert (run.usage.provider_calls, run.usage.tokens) == (5, 2 * 65)
    assert run.usage.cost == pytest.approx(2 * (10 + 50 + 10 + 60) / 1e6)


@pytest.mark.parametrize(
    ("turns", "error", "says"),
    [
        ([BUSY] * 3, "ProviderError", "attempt 3, the last"),
        ([Http(401)], "SetupError", "Check api_key"),
        (None, "ProviderError", "raise the provider's max_tokens"),
    ],
)
async def test_a_failed_turn_runs_nothing(orders, server, turns, error, says):
    turns = turns or [Says(calls=[FIND], finish=server.vendor.cut_off)]
    server.play(*turns)
    with pytest.raises(
        getattr(orders.runtime, error), match=rf"orders\.tb:\d+.*{says}"
    ):
        await orders.module.Clerk(orders.host(orders.provider(server))).run(question="")
    assert orders.called == [] and len(server.received) == len(turns)


async def test_a_missing_key_stops_the_run_before_it_starts(orders, chat, monkeypatch):
    monkeypatch.setattr(orders.providers.OpenAI, "default_url", chat.url)
    with pytest.raises(orders.runtime.SetupError, match="set OPENAI_API_KEY"):
        await orders.module.Clerk(orders.host(orders.provider(chat))).run(question="")
    assert orders.traced("turn") == []


async def test_a_chat_moves_to_another_vendor_as_json(orders, chat, claude):
    history, clerk = [], orders.module.Clerk
    for code, server in enumerate([chat, claude, chat]):
        find = ("c", "FindOrder", json.dumps({"order": {"code": str(code)}}))
        server.play(Says(calls=[find], thinking=f"Thought {code}."), SHIPPED)
        run = orders.host(orders.provider(server)).for_run(history={clerk: history})
        await clerk(run).run(question="And this one?")
        history = json.loads(json.dumps(run.messages(clerk)))
    assert "Thought 0." in json.dumps(chat.received[-1].body)


@pytest.mark.parametrize("first", ["streamed", "broken", "preamble", "not streamed"])
async def test_the_last_pieces_add_up_to_the_answer(orders, server, first):
    give = [("g", "give", '{"result": "Hello, Ada."}')]
    turns = {
        "streamed": [Says(calls=give)],
        "broken": [
            stream(*server.vendor.events(Says("Hi"), {})[:-3]),
            Says(calls=give),
        ],
        "preamble": [Says("Let me greet her.", give)],
        "not streamed": [Http(body=server.vendor.whole(Says(calls=give)))],
    }
    server.play(*turns[first])
    rt = orders.host(orders.provider(server)).for_run(stream=True)
    answer = await orders.module.Greeter(rt).run(name="Ada")
    assert "".join(orders.shown()) == answer == "Hello, Ada."
