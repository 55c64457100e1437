"""The ways in which servers that speak chat completions differ from OpenAI's."""

import json

import pytest

from tests.providers.seam import Ask, assistant, result, tool, user
from tests.providers.server import Http, Says, stream


def whole(message, finish=None, **fields):
    return Http(
        body={"choices": [{"message": message, "finish_reason": finish}], **fields}
    )


def deltas(*each):
    return stream(*({"choices": [{"delta": delta}]} for delta in each), "[DONE]")


def piece(name=None, arguments=None, **fields):
    return {
        "tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]
    }


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("A", '{"n":', id="a"), piece(None, "1}"), piece("B", "{}", id="b")],
        [piece("A", '{"n":1}', index=0, id="a"), piece("B", "{}", index=0, id="b")],
        [piece("A", {"n": 1}, id=""), piece("B", None, id="")],
        [piece("A", '{"n"', id="a"), piece("A", ":1}", id="a"), piece("B", id="b")],
        [piece("A", '{"n"', id="a"), piece("A", ":1}"), piece("B", id="b")],
        [piece("A", index=0), piece("B", index=1), piece(None, '{"n":1}', index=0)],
    ],
    ids=["no index", "one index", "no id", "id again", "name again", "interleaved"],
)
async def test_streamed_calls_are_told_apart(chat, pieces):
    chat.play(deltas(*pieces))
    calls = (await chat.provider().complete(Ask(on_text=print)))["calls"]
    assert [(c["name"], c["arguments"]) for c in calls] == [
        ("A", '{"n":1}'),
        ("B", "{}"),
    ]


async def test_calls_count_even_when_the_finish_reason_is_stop(chat):
    chat.play(Says(calls=[("c", "LookUp", "{}")], finish="stop"))
    assert len((await chat.provider().complete(Ask()))["calls"]) == 1


async def test_content_may_be_a_list_of_parts_and_usage_may_be_missing(chat):
    chat.play(whole({"content": [{"type": "thinking"}, {"text": "a"}, {"text": "b"}]}))
    reply = await chat.provider().complete(Ask())
    assert reply == {"finish": "done", "text": "ab", "calls": []}


async def test_a_refusal_keeps_its_words(chat):
    chat.play(whole({"refusal": "I cannot."}, "stop"), whole(None, "SAFETY"))
    for text in ("I cannot.", "safety"):
        assert await chat.provider().complete(Ask()) == {
            "finish": "refused",
            "text": text,
        }


async def test_thinking_that_only_the_total_shows_is_output(chat):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    chat.play(whole({"content": "Hi."}, usage=usage))
    assert (await chat.provider().complete(Ask()))["tokens"]["output"] == 105


async def test_streamed_reasoning_details_are_joined_and_echoed(chat):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "xyz"}
    parts = [text | {"text": "a", "signature": ""}, text | {"text": "b"}]
    parts += [text | {"signature": "s"}, sealed]
    thoughts = [{"reasoning_details": [part]} for part in parts]
    chat.vendor.check_calls = lambda m: {c["id"] for c in m.get("tool_calls", ())}
    chat.play(deltas(*thoughts, piece("A", id="a")), Says("Done."))
    provider, ask = chat.provider(), Ask(on_text=lambda piece: None)
    ask.answer(await provider.complete(ask))
    await provider.complete(ask)
    echoed = chat.received[1].body["messages"][2]["reasoning_details"]
    assert echoed == [text | {"text": "ab", "signature": "s"}, sealed]


async def test_a_signature_is_not_sent_to_another_model_of_a_gateway(chat):
    chat.play(Says(calls=[("c", "LookUp", "{}")], thinking="Mine."), Says("Done."))
    ask = Ask()
    ask.answer(await chat.provider().complete(ask))
    chat.vendor.signed.clear()
    await chat.vendor.provider("other", base_url=chat.url).complete(Ask(ask.messages))
    assert "Mine." not in json.dumps(chat.received[1].body)


async def test_json_decisions_use_no_tool_syntax(chat):
    chat.play(Says('{"name": "LookUp", "arguments": {"code": "2"}}'))
    history = [
        user("Go."),
        assistant("", ("a", "LookUp", "{}")),
        result("a", "No.", True),
    ]
    reply = await chat.provider(decisions="json").complete(Ask(history))
    [call] = reply["calls"]
    assert (call["name"], call["arguments"]) == ("LookUp", '{"code": "2"}')
    assert reply["text"] == ""
    body = chat.received[0].body
    assert "tools" not in body and "Finds an order." in body["messages"][0]["content"]
    assert body["messages"][2:] == [
        {"role": "assistant", "content": '{"name":"LookUp","arguments":{}}'},
        {"role": "user", "content": "Error: No."},
    ]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('```json\n{"name": "give", "arguments": {"result": "```"}}\n```', ["give"]),
        ("Just words.", []),
        ('{"name": "Ada"}', []),
    ],
)
async def test_json_decisions_from_a_server_that_ignores_the_schema(chat, text, names):
    chat.play(Says(text))
    reply = await chat.provider(decisions="json").complete(Ask())
    assert [call["name"] for call in reply["calls"]] == names
    assert reply["text"] == ("" if names else text)


async def test_json_decisions_keep_each_tools_definitions_apart(chat):
    tools = [tool(name, tree={"$ref": "#/$defs/Tree"}) for name in "AB"]
    for spec in tools:
        tree = {"title": spec["name"], "items": {"$ref": "#/$defs/Tree"}}
        spec["parameters"]["$defs"] = {"Tree": tree}
    chat.play(Says("Hi."))
    await chat.provider(decisions="json").complete(Ask(tools=tools))
    schema = chat.received[0].body["response_format"]["json_schema"]["schema"]
    for name, choice in zip("AB", schema["anyOf"], strict=True):
        reference = choice["properties"]["arguments"]["properties"]["tree"]
        tree = schema["$defs"][reference["$ref"].removeprefix("#/$defs/")]
        assert tree == {"title": name, "items": reference}
