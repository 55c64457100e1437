"""The decision loop: what a model is offered, and what becomes of each reply."""

import json

import pytest

from tests.runtime.support import (
    LOOK_UP,
    ORDER,
    Call,
    Fail,
    Give,
    GiveUp,
    Limits,
    Shop,
    line_of,
    order,
    program,
    runtime,
    shop,
    testing,
)


def raw(*calls, **reply):
    keys = ("id", "name", "arguments")
    return {"calls": [dict(zip(keys, call, strict=True)) for call in calls], **reply}


async def test_the_model_sees_its_responsibility_inputs_and_only_its_uses():
    s = Shop([LOOK_UP, Give(ORDER)])
    assert await shop.serve(s.rt, id="7") == order()
    first, second = s.model.requests
    assert first.instructions == "Handle the order."
    assert first.messages == [{"role": "user", "text": '{"id":"7"}'}]
    names = [tool["name"] for tool in first.tools]
    assert names == ["LookUp", "Refund", "Double", "give", "give_up"]
    assert first.tools[0] == {
        "name": "LookUp",
        "description": "Find an order.",
        "parameters": {
            "type": "object",
            "properties": {"id": {"type": "string"}},
            "required": ["id"],
            "additionalProperties": False,
        },
    }
    assert json.loads(second.messages[-1]["text"])["cents"] == 500


@pytest.mark.parametrize("name", ["Wipe", "Auditor", "lookup", "Serve", "", "\0" * 999])
async def test_a_target_outside_uses_is_refused_and_the_model_is_told(name):
    s = Shop([Call(name), Give(ORDER)])
    assert await shop.serve(s.rt, id="7") == order()
    assert s.calls == []
    assert "LookUp, Refund, Double, give, give_up" in s.told(1)
    (refusal,) = s.of_kind("refusal")
    assert (refusal.target, refusal.source) == (name[:64], line_of("agent Clerk"))


@pytest.mark.parametrize(
    ("move", "error"),
    [
        (Call("Wipe"), "CapabilityNotAllowed"),
        (Call("LookUp", {"id": 7}), "ProviderError"),
        (Give({"id": "x", "cents": 1}), "ProviderError"),
        ("I think so.", "ProviderError"),
        ({}, "ProviderError"),
    ],
)
async def test_the_third_wasted_reply_in_a_row_fails_the_agent(move, error):
    s = Shop([move, move, LOOK_UP, move, move, move])
    with pytest.raises(getattr(runtime, error)) as caught:
        await shop.serve(s.rt, id="7")
    assert (len(s.model.requests), s.calls) == (6, [("LookUp", "7")])
    assert str(caught.value).startswith(line_of("agent Clerk"))


@pytest.mark.parametrize(
    "move",
    [
        json.dumps(ORDER),
        f"```json\n{json.dumps(ORDER)}\n```",
        f"```\n{json.dumps(ORDER)}",
        Give(json.dumps(ORDER)),
        Give({**ORDER, "cents": 500.0, "tags": "[]"}),
        Call("give", json.dumps(json.dumps({"result": ORDER}))),
    ],
)
async def test_wrapping_is_repaired(move):
    assert await shop.serve(Shop([move]).rt, id="7") == order()


@pytest.mark.parametrize("text", ['{"a": 1}', "12", "```json\n1\n```", '"quoted"'])
async def test_text_is_never_decoded(text):
    assert await shop.Chat(Shop([text]).rt).run(message="hi") == text
    assert await shop.Chat(Shop([Give(text)]).rt).run(message="hi") == text


async def test_backticks_inside_a_fenced_answer_survive():
    answer = json.dumps({**ORDER, "tags": ["```"]})
    got = await shop.serve(Shop([f"```json\n{answer}\n```"]).rt, id="7")
    assert got.tags == ("```",)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"tags": ["a", 1]}, "result.tags[1]: expected Text, got the number 1"),
        ({"cents": "5"}, "result.cents: expected Int, got the text '5'"),
        ({"cents": True}, "result.cents: expected Int, got true"),
        ({"cents": 0}, "result.cents: expected at least 1"),
        ({"tier": "GOLD"}, "result.tier: expected Tier (basic, gold)"),
        ({"admin": True}, "result: unknown field 'admin'"),
    ],
)
async def test_content_is_never_repaired_and_the_path_is_named(change, told):
    s = Shop([Give(ORDER | change), Give(ORDER)])
    await shop.serve(s.rt, id="7")
    assert told in s.told(1)


async def test_calls_run_in_order_and_every_id_is_answered():
    refund = Call("Refund", {"order": ORDER})
    s = Shop(
        [
            [LOOK_UP, Call("Wipe"), Call("Double", {"n": 4}), Give(ORDER), refund],
            Give(ORDER),
        ]
    )
    run = s.rt.for_run()
    await shop.serve(run, id="7")
    assert s.calls == [("LookUp", "7")]
    _, said, *answers, _, _ = run.messages(shop.Clerk)
    assert [a["id"] for a in answers] == [call["id"] for call in said["calls"]]
    assert [a["error"] for a in answers] == [False, True, False, True, True]
    assert answers[2]["text"] == "8"


async def test_a_stuttered_call_runs_once_and_ids_become_unique():
    pay = ("a", "Refund", json.dumps({"order": ORDER}))
    find = ("a", "LookUp", '{"id":"1"}')
    s = Shop([raw(pay, pay, find), raw(find, ("", *find[1:])), Give(ORDER)])
    await shop.serve(s.rt, id="7")
    assert [name for name, _ in s.calls] == ["Refund", "LookUp", "LookUp", "LookUp"]
    ids = [m["id"] for m in s.model.requests[-1].messages if m["role"] == "tool"]
    assert len(set(ids)) == 5


@pytest.mark.parametrize("finish", ["cut_off", "refused"])
async def test_an_unfinished_reply_is_not_acted_on(finish):
    s = Shop([raw(("a", "LookUp", '{"id":"7"}'), finish=finish, text="max_tokens")])
    with pytest.raises(runtime.ProviderError, match="max_tokens"):
        await shop.serve(s.rt, id="7")
    assert s.calls == []


async def test_opaque_vendor_state_comes_back_unchanged():
    state = {"signature": ["x", 1]}
    s = Shop([raw(("a", "LookUp", '{"id":"7"}'), opaque=state), Give(ORDER)])
    await shop.serve(s.rt, id="7")
    assert s.model.requests[1].messages[1]["opaque"] == state


async def test_a_business_failure_is_reported_and_any_other_ends_the_agent():
    def look_up(id):
        raise runtime.BusinessError("no such order") if id == "1" else OSError("down")

    moves = [Call("LookUp", {"id": "1"})] * 4 + [LOOK_UP]
    s = Shop(moves, look_up=shop.LookUp.handler(look_up))
    with pytest.raises(runtime.HandlerError, match="OSError: down"):
        await shop.serve(s.rt, id="7")
    assert s.told(4) == "Failed: no such order"


async def test_a_specialist_that_gives_up_is_reported_to_its_caller():
    s = Shop([Call("Clerk", {"id": "7"}), GiveUp("too hard"), GiveUp("so it is")])
    with pytest.raises(runtime.BusinessError, match="Manager gave up: so it is"):
        await shop.Manager(s.rt).run(id="7")
    assert "Clerk gave up: too hard" in s.told(2)


async def test_the_last_step_allows_only_an_ending():
    s = Shop(lambda request: LOOK_UP, limits=Limits(max_agent_steps=3))
    with pytest.raises(runtime.BudgetExceeded, match="max_agent_steps of 3"):
        await shop.serve(s.rt, id="7")
    assert s.model.requests[2].tools == s.model.requests[0].tools
    assert (len(s.model.requests), len(s.calls)) == (3, 2)


async def test_retries_wait_on_the_clock_and_count():
    clock = testing.FakeClock()
    s = Shop([Fail(retry_after=2), Fail(retry_after=30), Give(ORDER)], clock=clock)
    run = s.rt.for_run()
    await shop.serve(run, id="7")
    assert [request.attempt for request in s.model.requests] == [0, 1, 2]
    assert (clock.sleeps, run.usage.provider_calls) == ([2, 30], 3)


@pytest.mark.parametrize("reply", [None, {"calls": [{}]}, {"tokens": {"input": -1}}])
async def test_a_custom_providers_nonsense_is_a_provider_failure(reply):
    class Custom:
        async def complete(self, request):
            return reply

    with pytest.raises(runtime.ProviderError):
        await shop.serve(Shop(provider=Custom()).rt, id="7")


async def test_long_names_recursive_types_and_another_packages_provider():
    long = "Find" + "Very" * 20
    m, rt, _ = program(f"""
        module m
        type Tree
            children is List of Tree
        tool {long}A
            takes tree as Tree
        tool {long}B
        agent A
            responsibility "Go."
            uses {long}A
            uses {long}B
        """)
    called = []
    handlers = [
        getattr(m, f"{long}A").handler(lambda tree: called.append("A")),
        getattr(m, f"{long}B").handler(lambda: called.append("B")),
    ]
    model = testing.Scripted([lambda request: Call(request.tools[1]["name"]), Give()])
    assert await m.A(rt.Runtime(handlers=handlers, provider=model)).run() is None
    first, second, give, _ = model.requests[0].tools
    assert called == ["B"]
    assert len(first["name"]) == len(second["name"]) == 64
    assert first["parameters"]["$defs"]["Tree1"]["properties"]["children"] == {
        "type": "array",
        "items": {"$ref": "#/$defs/Tree1"},
    }
    assert give["parameters"]["properties"] == {}
    with pytest.raises(rt.SetupError, match="script ran out"):
        await m.A(rt.Runtime(handlers=handlers, provider=model)).run()


@pytest.mark.parametrize("field", ["plain", "class"])
async def test_a_result_reaches_the_model_in_its_json_form(field):
    m, rt, _ = program(f"""
        module m
        enum Size
            large
        type Inner
            {field} is Optional of Optional of Date
        type All
            size is Size
            inner is List of Inner
            numbers is List of Float
            count is Int
        tool Get
            takes zeros as Int
            gives All
        agent A
            responsibility "Go."
            uses Get
        """)
    data = {
        "size": "large",
        "inner": [{field: {"value": "2024-02-29"}}, {field: {"value": None}}],
        "numbers": [1.0, 1e300],
    }
    get = m.Get.handler(lambda zeros: rt.from_json(m.All, data | {"count": 10**zeros}))
    calls = [Call("Get", {"zeros": 30}), Call("Get", {"zeros": 5000})]
    model = testing.Scripted([calls, Give()])
    await m.A(rt.Runtime(handlers=[get], provider=model)).run()
    *_, fits, too_large = model.requests[1].messages
    assert json.loads(fits["text"]) == data | {"count": 10**30}
    assert too_large["text"].startswith("Done. The result cannot be shown: this Int")
    assert not too_large["error"]
