"""What both providers send, and what they make of a reply."""

import json

import pytest

from runtime_support.errors import SetupError
from runtime_support.providers import OpenAI
from tests.providers.seam import Ask, assistant, result, tool, user
from tests.providers.server import Http, Says
from tests.providers.vendors import TOKENS

LOOK_UP = ("c1", "LookUp", '{"code": "17"}')


async def test_a_reply_has_text_calls_tokens_and_model(server, on_text):
    server.play(Says("Let me look, 世界.", [LOOK_UP, ("c2", "give_up", "")]))
    assert await server.provider().complete(Ask(on_text=on_text)) == {
        "finish": "done",
        "text": "Let me look, 世界.",
        "calls": [
            {"id": "c1", "name": "LookUp", "arguments": '{"code": "17"}'},
            {"id": "c2", "name": "give_up", "arguments": "{}"},
        ],
        "tokens": TOKENS,
        "model": "some-model-1",
    }


async def test_signed_reasoning_comes_back_after_storage_and_new_ids(server, on_text):
    server.play(Says("Looking.", [LOOK_UP, LOOK_UP], "First the order."), Says("Here."))
    ask = Ask(on_text=on_text)
    reply = await server.provider().complete(ask)
    reply["calls"][0]["id"] = "renamed"
    ask.answer(reply)
    stored = Ask(json.loads(json.dumps(ask.messages)))
    assert (await server.provider().complete(stored))["text"] == "Here."
    assert "First the order." in json.dumps(server.received[1].body)


async def test_a_history_moves_between_vendors(chat, claude):
    messages = [user("Go.")]
    for turn, server in enumerate([chat, claude, chat, claude]):
        call = (f"functions.LookUp:{turn}", "LookUp", f'{{"code": "{turn}"}}')
        server.play(Says(calls=[call], thinking=f"thought {turn}"))
        ask = Ask(messages)
        ask.answer(await server.provider().complete(ask))
    for server, own, other in [(chat, 0, 1), (claude, 1, 0)]:
        sent = json.dumps(server.received[-1].body)
        assert f"thought {own}" in sent and f"thought {other}" not in sent


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [user("")],
        [assistant("Hello."), user("Hi.")],
        [user("Go."), assistant(""), user("Again."), assistant(" \n"), user("Again.")],
        [user("Go."), assistant("", ("a", "LookUp", '{"code": "1')), result("a")],
        [user("Go."), assistant("", ("a", "LookUp", "[1]")), result("a", "")],
        [user("Go."), assistant("", ("a", "LookUp", "[" * 10**5)), result("a")],
        [
            user("Go."),
            assistant("", ("a", "not offered!", "")),
            result("a", "no", True),
        ],
        [user("Go."), assistant("", ("", "", "{}")), result("")],
        [user("Go."), assistant("", ("é" * 99, "N" * 99, "{}")), result("é" * 99)],
        [user("Go."), assistant("Hi.") | {"opaque": [1]}, user("Go.")],
        [user("Go."), assistant("", LOOK_UP), result("c1"), user("Now.")],
        [user("x" * 2**21)],
    ],
    ids=lambda messages: "",
)
async def test_any_history_makes_a_valid_request(server, messages):
    server.play(Says("Fine."))
    reply = await server.provider().complete(Ask(messages, instructions=""))
    assert reply["text"] == "Fine."


async def test_each_message_and_tool_is_encoded_once(server):
    server.play(Says(calls=[LOOK_UP]), Says("Done."), Says("Done."))
    provider, tools = server.provider(), [tool("LookUp", "As it was.")]
    ask = Ask([user("As it was.")], tools)
    ask.answer(await provider.complete(ask))
    ask.messages[0]["text"] = tools[0]["description"] = "Changed."
    await provider.complete(ask)
    await provider.complete(Ask(tools=tools))
    assert "Changed." not in json.dumps([sent.body for sent in server.received])


async def test_a_schema_loses_only_its_closing_marks(server):
    server.play(Says("Hi."))
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    await server.provider().complete(Ask(tools=[tool("Count", counts=counts)]))
    sent = json.dumps(server.received[0].body)
    assert json.dumps(counts) in sent and sent.count("additionalProperties") == 1


async def test_two_providers_can_share_one_invocation(chat, claude):
    ask = Ask()
    for server, id in [(chat, "a"), (claude, "b")]:
        server.play(Says(calls=[(id, "LookUp", "{}")]))
        ask.answer(await server.provider().complete(ask))
    assert len(claude.received[0].body["messages"]) == 3


async def test_a_request_for_a_summary_has_no_tools_and_may_be_cut_off(server):
    server.play(Says("Most of a summ", finish=server.vendor.cut_off))
    provider = server.provider(settings={"tool_choice": "auto"})
    reply = await provider.complete(Ask(tools=()))
    assert (reply["finish"], reply["text"]) == ("done", "Most of a summ")
    assert not {"tools", "tool_choice"} & server.received[0].body.keys()


async def test_a_cut_off_reply_has_no_calls_and_names_the_limit(server, on_text):
    half = ("c", "LookUp", '{"code": "1')
    server.play(Says("Text", [LOOK_UP, half], finish=server.vendor.cut_off))
    reply = await server.provider().complete(Ask(on_text=on_text))
    assert (reply["finish"], reply["tokens"]) == ("cut_off", TOKENS)
    assert "max_tokens" in reply["text"] and "calls" not in reply


async def test_a_refused_reply_has_no_calls(server, on_text):
    server.play(Says(calls=[LOOK_UP], finish=server.vendor.refused))
    reply = await server.provider().complete(Ask(on_text=on_text))
    assert reply["finish"] == "refused" and "calls" not in reply


async def test_an_unheard_of_finish_reason_is_an_ordinary_reply(server, on_text):
    server.play(Says(calls=[LOOK_UP], finish="brand_new"), Says())
    provider = server.provider()
    assert len((await provider.complete(Ask(on_text=on_text)))["calls"]) == 1
    empty = await provider.complete(Ask(on_text=on_text))
    assert (empty["finish"], empty["text"], empty["calls"]) == ("done", "", [])


async def test_settings_and_headers_pass_through(server):
    server.play(Says("Hi."))
    provider = server.provider(
        base_url=f"{server.url}/?api-version=1",
        headers={"X-Team": "desk"},
        max_tokens=7,
        settings={"temperature": 0, "metadata": {"user_id": "u"}, "tool_choice": None},
    )
    await provider.complete(Ask())
    [sent] = server.received
    assert sent.path == f"{server.vendor.path}?api-version=1"
    assert sent.headers["x-team"] == "desk"
    assert (sent.body[server.vendor.token_cap], sent.body["temperature"]) == (7, 0)
    assert sent.body["metadata"] == {"user_id": "u"} and "tool_choice" not in sent.body


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"settings": {"tools": []}}, "may not hold 'tools'"),
        ({"settings": {"seed": object()}}, "JSON-shaped"),
        ({"base_url": "localhost:11434"}, "must look like"),
        ({"base_url": ""}, "must look like"),
        ({"base_url": "http://127.0.0.1:port"}, "must look like"),
        ({"base_url": "http://me:hunter2@127.0.0.1"}, "may not hold a user name"),
        ({"api_key": "hunter2\nhost: x"}, "line break"),
        ({"timeout": 0}, "positive timeout"),
        ({"context_tokens": "8k"}, "context_tokens must be"),
        ({"api": "completions"}, "api must be"),
        ({"api": "responses", "decisions": "json"}, 'needs api="chat"'),
        ({"decisions": "yaml"}, "decisions must be"),
    ],
)
def test_bad_options_are_refused_at_once(options, says):
    with pytest.raises(SetupError, match=says) as caught:
        OpenAI("some-model", **options)
    assert "hunter2" not in str(caught.value)


async def test_anthropic_marks_the_instructions_and_the_newest_block(claude):
    claude.play(Says(calls=[LOOK_UP]), Says("Done."), Says("Done."))
    provider, ask = claude.provider(), Ask()
    ask.answer(await provider.complete(ask))
    await provider.complete(ask)
    await claude.provider(cache=False).complete(ask)
    marked, plain = (sent.body for sent in claude.received[1:])
    for block in (marked["system"][0], marked["messages"][-1]["content"][-1]):
        assert block.pop("cache_control") == {"type": "ephemeral"}
    assert marked == plain


async def test_anthropic_keeps_interleaved_thinking_in_place(claude):
    content = [
        {"type": "thinking", "thinking": "a", "signature": "1", "new_field": True},
        {"type": "text", "text": "One."},
        {"type": "tool_use", "id": "a", "name": "LookUp", "input": {"n": 10**30}},
        {"type": "thinking", "thinking": "", "signature": "2"},
        {"type": "text", "text": "Two."},
        {"type": "tool_use", "id": "b", "name": "LookUp", "input": {}},
    ]
    claude.vendor.check_calls = lambda blocks: [b["id"] for b in blocks if "id" in b]
    claude.play(Http(body={"content": content}), Says("Done."))
    provider, ask = claude.provider(), Ask()
    ask.answer(await provider.complete(ask))
    await provider.complete(ask)
    assert claude.received[1].body["messages"][1]["content"] == content


@pytest.mark.parametrize(
    ("ending", "finish", "says"),
    [
        (
            {"stop_reason": "model_context_window_exceeded"},
            "too_long",
            "context window",
        ),
        ({"stop_reason": "pause_turn"}, "cut_off", ""),
        ({"stop_reason": "schema_enforcement_failed"}, "broken", ""),
        (
            {"stop_reason": "refusal", "stop_details": {"category": "bio"}},
            "refused",
            "bio",
        ),
    ],
)
async def test_anthropic_endings_that_run_nothing(claude, ending, finish, says):
    claude.play(Http(body=claude.vendor.whole(Says(calls=[LOOK_UP])) | ending))
    reply = await claude.provider().complete(Ask())
    assert reply["finish"] == finish and says in reply.get("text", "")
    assert not reply.get("calls")
