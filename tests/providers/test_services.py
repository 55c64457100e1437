"""With no settings, a chat works on each service, whatever that service refuses."""

import json

import pytest

from runtime_support.errors import ProviderError
from runtime_support.providers import OpenAI
from tests.providers import services
from tests.providers.seam import Ask, assistant, result, user
from tests.providers.server import Http, Says, Server

FIND = ("c", "FindOrder", '{"order": {"code": "17"}}')
SHIPPED = ("g", "give", '{"result": "shipped"}')


async def chat_turn(orders, server, provider, history=(), thinking="", **options):
    """One run of two replies. Gives the history, as a host would store it."""
    server.play(*(Says(calls=[call], thinking=thinking) for call in (FIND, SHIPPED)))
    clerk, stream = orders.module.Clerk, options.pop("stream", False)
    run = orders.host(provider, **options).for_run(
        history={clerk: history}, stream=stream
    )
    assert await clerk(run).run(question="And 17?") == "shipped"
    assert run.usage.provider_calls == 2
    return json.loads(json.dumps(run.messages(clerk)))


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    ("service", "model", "refusals"),
    [
        (services.Kimi, "kimi-k3", 0),
        (services.DeepSeek, "deepseek-v4-pro", 0),
        (services.Mistral, "mistral-large", 0),
        (services.Gateway, "gpt-6-astra", 2),
        (lambda: services.Gateway(has_responses=False), "gpt-5.6", 3),
    ],
    ids=["Kimi", "DeepSeek", "Mistral", "gateway", "gateway without Responses"],
)
async def test_the_first_call_and_the_second_turn(
    orders, service, model, refusals, stream
):
    with Server(service()) as server:
        provider = orders.providers.OpenAI(model, base_url=server.url, max_tokens=99)
        history = await chat_turn(orders, server, provider, stream=stream)
        await chat_turn(orders, server, provider, history, stream=stream)
    assert server.refusals == refusals


async def test_deepseek_takes_a_history_that_another_model_wrote():
    history = [user("Go."), assistant("", FIND), result("c")]
    with Server(services.DeepSeek()) as server:
        server.play(Says("Here."))
        assert (await server.provider().complete(Ask(history)))["text"] == "Here."


async def test_no_reply_is_used_for_which_ollama_dropped_the_start(orders):
    clerk, history = orders.module.Clerk, [user("y" * 800), assistant("Noted.")] * 10
    with Server(services.Ollama()) as server:
        server.play(Says('"lost"'), *[Says('"shipped"')] * 20)  # summaries too
        provider = orders.providers.named("ollama:m", base_url=server.url)
        run = orders.host(provider).for_run(history={clerk: history})
        assert await clerk(run).run(question="And 17?") == "shipped"
    sizes = [len(json.dumps(sent.body["messages"])) for sent in server.received]
    assert provider.context_tokens == 2000 and sizes[0] > 8000 > max(sizes[1:])


def test_gemini_is_told_to_skip_the_signature_of_another_models_call():
    """`skip_thought_signature_validator`, in `models/google.py` of pydantic-ai 2.85."""
    url = "https://generativelanguage.googleapis.com/v1beta/openai"
    provider = OpenAI("gemini-3-pro", base_url=url)
    ask, wire = Ask([user("Go."), assistant("", FIND), result("c")]), provider._wire
    body = wire.body(ask, wire.transcript(ask, afresh=False), streaming=False)
    assert (
        b"skip_thought_signature_validator" in body and provider.service == "gcp.gemini"
    )


async def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(responses):
    refusal = {"message": "Encrypted content is not supported with this model."}
    responses.play(Http(400, {"error": refusal}), Says("Hi."), Says("Hi."))
    provider = responses.provider()
    for _ in "ab":
        await provider.complete(Ask())
    assert ["include" in sent.body for sent in responses.received] == [
        True,
        False,
        False,
    ]


async def test_a_stream_does_without_usage_where_it_must():
    with Server(services.OldServer()) as server:
        server.play(Says("Hi."))
        assert (await server.provider().complete(Ask(on_text=len)))["text"] == "Hi."


async def test_an_api_that_the_host_chose_is_kept():
    with (
        Server(services.Gateway()) as server,
        pytest.raises(ProviderError, match="use /v1/resp"),
    ):
        await server.provider(api="chat").complete(Ask())


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({}, "/responses"),
        ({"base_url": "https://eu.api.openai.com/v1"}, "/responses"),
        ({"base_url": "https://x.openai.azure.com/openai/v1"}, "/responses"),
        (
            {"base_url": "https://x.openai.azure.com/openai/deployments/d"},
            "/chat/completions",
        ),
        ({"base_url": "http://localhost:8080/v1"}, "/chat/completions"),
        ({"base_url": "http://localhost:8080/v1/responses"}, "/responses"),
        ({"api": "chat"}, "/chat/completions"),
        ({"decisions": "json"}, "/chat/completions"),
        ({"settings": {"seed": 7}}, "/chat/completions"),
    ],
)
def test_responses_is_the_default_on_openai_and_azure(options, path, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert OpenAI("m", **options)._wire.path == path


async def test_settings_for_chat_completions_are_moved_for_responses(responses):
    responses.play(Says("Hi."))
    settings = {"reasoning_effort": "low", "reasoning": {"summary": "auto"}}
    provider = responses.provider(settings=settings | {"max_completion_tokens": 50})
    await provider.complete(Ask())
    body = responses.received[0].body
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert body["max_output_tokens"] == 50
    assert body["include"] == ["reasoning.encrypted_content"]


async def test_a_completed_reply_that_stopped_at_the_cap_was_cut_off(responses):
    responses.play(Says("Half an ans"))
    reply = await responses.provider(max_tokens=5).complete(Ask())
    assert reply["finish"] == "cut_off"


async def test_commentary_goes_back_with_its_phase_and_is_no_answer(responses):
    def message(phase, text):
        [item] = responses.vendor.whole(Says(text))["output"]
        return item | {"id": phase, "phase": phase}

    output = [message("commentary", "Let me see."), message("final_answer", "Here.")]
    responses.play(*(Http(body={"output": o}) for o in (output, output[:1])))
    provider, ask = responses.provider(), Ask()
    ask.answer(await provider.complete(ask))
    assert ask.messages[-1]["text"] == "Here."
    ask.messages.append(user("And?"))
    assert (await provider.complete(ask))["finish"] == "broken"
    assert responses.received[1].body["input"][1:3] == output


async def test_sealed_reasoning_that_is_refused_is_left_out(responses):
    refusal = Http(400, {"error": {"code": "invalid_encrypted_content"}})
    responses.play(Says(calls=[FIND], thinking="Sealed."), Says("Here."))
    provider, ask = responses.provider(), Ask()
    ask.answer(await provider.complete(ask))
    responses.script.insert(0, lambda: responses.vendor.signed.clear() or refusal)
    assert (await provider.complete(ask))["text"] == "Here."
    assert ["Sealed." in str(r.body) for r in responses.received[1:]] == [True, False]


@pytest.mark.parametrize(
    ("options", "header", "value"),
    [
        ({}, "anthropic-version", "2026-10-21"),
        ({"settings": {"temperature": 0}}, "anthropic-version", "2023-06-01"),
        ({"api_key": "sk-ant-api03-a"}, "x-api-key", "sk-ant-api03-a"),
        (
            {"api_key": lambda: "sk-ant-oat01-a"},
            "authorization",
            "Bearer sk-ant-oat01-a",
        ),
        (
            {"api_key": lambda: "eyJ0.eyJ1.c2ln"},
            "authorization",
            "Bearer eyJ0.eyJ1.c2ln",
        ),
    ],
)
async def test_claudes_headers_suit_the_settings_and_key(
    claude, options, header, value
):
    """https://platform.claude.com/docs/en/api/versioning, and `anthropic` 2.25."""
    claude.play(Says("Hi."))
    await claude.provider(**options).complete(Ask())
    assert claude.received[0].headers[header] == value


@pytest.fixture
def binding():
    with Server(services.BindingClaude()) as server:
        yield server


def thinking_sent(server):
    return json.dumps(server.received[-1].body).count('"type": "thinking"')


async def test_claude_keeps_its_thinking_through_last_steps_and_turns(orders, binding):
    provider, history = orders.provider(binding), []
    limits = orders.runtime.Limits(max_agent_steps=2)
    for _ in range(2):
        history = await chat_turn(
            orders, binding, provider, history, "Hm.", limits=limits
        )
    assert (binding.refusals, thinking_sent(binding)) == (0, 3)
    assert "your last step" in json.dumps(binding.received[-1].body["messages"][-1])


@pytest.mark.parametrize("change", ["shortened", "edited"])
async def test_claude_recovers_once_from_a_changed_prefix(orders, binding, change):
    provider = orders.provider(binding)
    first = await chat_turn(orders, binding, provider, [], "Hm.")
    history = await chat_turn(orders, binding, provider, first, "Hm.")
    if change == "shortened":
        history = history[len(first) :]
    else:
        history[0]["text"] = "Something else."
    for _ in range(2):
        history = await chat_turn(
            orders, binding, orders.provider(binding), history, "Hm."
        )
    assert (binding.refusals, thinking_sent(binding)) == (1, 3)


async def test_claude_goes_on_after_our_own_summary(orders, binding):
    history = [user("y" * 500), assistant("Noted.")] * 11
    history = await chat_turn(orders, binding, orders.provider(binding), history, "Hm.")
    clerk, provider = orders.module.Clerk, orders.provider(binding, context_tokens=2400)
    binding.play(
        Says("We spoke."), *(Says(calls=[c], thinking="Hm.") for c in (FIND, SHIPPED))
    )
    run = orders.host(provider).for_run(history={clerk: history})
    assert await clerk(run).run(question="And 17?") == "shipped"
    assert [turn.summary for turn in orders.traced("turn")] == [True, False, False]
    assert (binding.refusals, thinking_sent(binding)) == (1, 1)
