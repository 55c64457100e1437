"""pydantic-ai's own models, through the bridge, against the strict mocks."""

import asyncio
import gc
import json

import pytest

from tests.providers import services
from tests.providers.orders import Orders
from tests.providers.seam import Ask, user
from tests.providers.server import PATIENCE, Http, Says, Server
from tests.providers.test_files import PNG, REFUSAL, file, holding
from tests.providers.vendors import Chat, Vendor

KEY = "sk-marker-4f9a1c"
FIND = ("c", "FindOrder", '{"order": {"code": "17"}}')
SHIPPED = ("c", "give", '{"result": "shipped"}')


class Gemini(Vendor):
    """A format that we do not speak. A call's signature must come back with it."""

    path = "/v1beta/models/gemini-3-pro:generateContent"

    def check(self, body, headers):
        assert body["systemInstruction"] and body["tools"][0]["functionDeclarations"]
        parts = [part for content in body["contents"] for part in content["parts"]]
        calls = [part for part in parts if "functionCall" in part]
        assert all(call["thoughtSignature"] == "c2lnbmVk" for call in calls)
        answers = [
            p["functionResponse"]["name"] for p in parts if "functionResponse" in p
        ]
        assert answers == [call["functionCall"]["name"] for call in calls]

    def whole(self, says):
        parts = [
            {
                "functionCall": {"name": name, "args": json.loads(arguments)},
                "thoughtSignature": "c2lnbmVk",
            }
            for _, name, arguments in says.calls
        ]
        content = {"role": "model", "parts": parts}
        usage = {"promptTokenCount": 60, "candidatesTokenCount": 5}
        candidate = {"content": content, "finishReason": says.finish or "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}


class Claude(services.BindingClaude):
    def check(self, body, headers):
        if isinstance(body["system"], str):
            body["system"] = [{"type": "text", "text": body["system"]}]
        super().check(body, headers)


def model_for(server):
    """The SDKs are slow to import, so only the worker that runs these tests does."""
    root = server.url.removesuffix("/v1")
    if isinstance(server.vendor, Gemini):
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        provider = GoogleProvider(base_url=root, api_key=KEY)
        return GoogleModel("gemini-3-pro", provider=provider)
    if isinstance(server.vendor, Claude):
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        provider = AnthropicProvider(base_url=root, api_key=KEY)
        return AnthropicModel("some-model", provider=provider)
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=server.url, api_key=KEY)
    return OpenAIChatModel("some-model", provider=provider)


@pytest.fixture(scope="module")
def orders():
    return Orders(features=["pydantic_ai"])


@pytest.fixture
def bridge(orders):
    made = orders.package.module("runtime.pydantic_ai").PydanticModel
    return lambda server, **options: made(model_for(server), **options)


@pytest.mark.parametrize("vendor", [Chat, Claude, Gemini])
def test_a_chat_of_two_turns_on_two_event_loops(orders, bridge, vendor):
    clerk, history = orders.module.Clerk, []
    thinking = "Hm." if vendor is Claude else ""
    with Server(vendor()) as server:
        provider = bridge(server, prices=orders.providers.Prices(1, 1))
        for _ in range(2):
            server.play(*(Says(calls=[c], thinking=thinking) for c in (FIND, SHIPPED)))
            run = orders.host(provider).for_run(history={clerk: history})
            assert asyncio.run(clerk(run).run(question="17?")) == "shipped"
            history = json.loads(json.dumps(run.messages(clerk)))
    assert orders.called == [orders.module.Order(code="17")] and not server.refusals
    assert json.dumps(server.received[-1].body).count("Hm.") == (3 if thinking else 0)
    assert (run.usage.tokens, run.usage.cost) == (130, pytest.approx(130 / 1e6))


@pytest.mark.parametrize("vendor", [Chat, Claude])
async def test_the_answer_and_the_reasoning_stream(orders, bridge, vendor):
    give = ("g", "give", '{"result": "Hello, Ada."}')
    with Server(vendor()) as server:
        server.play(Says(calls=[give], thinking="Be brief."))
        run = orders.host(bridge(server)).for_run(stream=True)
        await orders.module.Greeter(run).run(name="Ada")
    assert "".join(orders.shown()) == "Hello, Ada." and len(orders.shown()) > 2
    assert "".join(event.text for event in orders.traced("reasoning")) == "Be brief."


@pytest.mark.parametrize("where", ["inputs", "results"])
async def test_files(orders, bridge, chat, where):
    chat.play(Says("Read."))
    await bridge(chat).complete(Ask(holding(where, PNG)))
    assert f"data:image/png;base64,{PNG['data']}" in json.dumps(chat.received[0].body)
    with pytest.raises(orders.runtime.ProviderError, match="application/zip"):
        await bridge(chat).complete(
            Ask(holding(where, file("a", "application/zip", b"")))
        )
    chat.play(REFUSAL, Says("Fine."))
    await bridge(chat).complete(Ask([*holding(where, PNG), user("Never mind.")]))
    assert PNG["data"] not in json.dumps(chat.received[-1].body)


async def test_a_model_made_for_one_run_leaves_no_connection(bridge, chat):
    chat.play(Says("Hi."))
    await bridge(chat).complete(Ask())
    gc.collect()
    assert await asyncio.to_thread(chat.hung_up.wait, PATIENCE)
    await asyncio.gather(
        *asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True
    )


@pytest.mark.parametrize(
    ("status", "code", "kind", "retried"),
    [
        (401, "invalid_api_key", "SetupError", False),
        (429, "insufficient_quota", "SetupError", False),
        (400, "context_length_exceeded", "ContextTooLong", False),
        (400, "unknown", "ProviderError", False),
        (503, "unknown", "ProviderError", True),
    ],
)
async def test_its_failures_become_ours(
    orders, bridge, chat, status, code, kind, retried
):
    chat.play(Http(status, {"error": {"message": f"No, {KEY}.", "code": code}}))
    with pytest.raises(orders.runtime.TbError) as caught:
        await bridge(chat).complete(Ask())
    error = caught.value
    assert type(error).__name__ == kind
    assert bool(getattr(error, "retry_after", None)) == retried
    assert KEY not in str(error) and error.__context__ is None
    assert len(chat.received) == 1


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        ("MAX_TOKENS", "cut_off"),
        ("SAFETY", "refused"),
        ("MALFORMED_FUNCTION_CALL", "broken"),
    ],
)
async def test_a_reply_that_did_not_finish_has_no_calls(bridge, reason, finish):
    with Server(Gemini()) as server:
        server.play(Says(calls=[FIND], finish=reason))
        reply = await bridge(server).complete(Ask())
    assert reply["finish"] == finish and "calls" not in reply


def test_a_name_that_the_library_does_not_know(orders):
    with pytest.raises(orders.runtime.SetupError, match="cannot make that model"):
        orders.package.module("runtime.pydantic_ai").PydanticModel("nobody:model")
