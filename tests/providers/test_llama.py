"""Each wire format on a real server. The model is tiny, so its words are not judged."""

import json
from contextlib import contextmanager

import pytest

from tests.local_model.server import llama_server
from tests.providers.seam import Ask, tool, user
from tests.providers.test_files import PNG, holding

KEY = "local-test-key"
WINDOW, SMALL_WINDOW = 1024, 512
# Left to itself this model repeats its calls until it is cut off.
ONE_CALL = {"tool_choice": "required", "parallel_tool_calls": False}
FORMS = {
    "chat": ("OpenAI", {}, ONE_CALL),
    "responses": ("OpenAI", {"api": "responses"}, ONE_CALL),
    "messages": (
        "Anthropic",
        {},
        {"tool_choice": {"type": "any"}, "stop_sequences": ["\n<tool_call>"]},
    ),
    "json": ("OpenAI", {"decisions": "json"}, {}),
}
WIRE_FORMATS = ["chat", "responses", "messages"]


@contextmanager
def serving(orders, folders, window):
    with llama_server(folders.mktemp("llama"), KEY, window) as url:

        def provider(form, **options):
            vendor, own, settings = FORMS[form]
            options = {"api_key": KEY, "max_tokens": 80, **own, **options}
            return getattr(orders.providers, vendor)(
                "smol", base_url=url, settings={"temperature": 0, **settings}, **options
            )

        yield provider


@pytest.fixture(scope="module")
def llama(orders, tmp_path_factory):
    with serving(orders, tmp_path_factory, WINDOW) as provider:
        yield provider


@pytest.fixture
def cramped_llama(orders, tmp_path_factory):
    """Filling a window takes as long as it is wide."""
    with serving(orders, tmp_path_factory, SMALL_WINDOW) as provider:
        yield provider


@pytest.mark.parametrize("form", FORMS)
async def test_an_agent_calls_a_tool_and_finishes(orders, llama, form):
    limits = orders.runtime.Limits(max_agent_steps=2)
    run = orders.host(llama(form), limits=limits).for_run()
    status = await orders.module.Clerk(run).run(question="Find order 17.")
    assert isinstance(status, orders.module.Status) and orders.called
    turns = orders.traced("turn")
    assert [turn.error for turn in turns] == [None, None]
    assert all(turn.input_tokens > 100 and turn.output_tokens for turn in turns)


@pytest.mark.parametrize("form", FORMS)
async def test_the_result_of_give_streams(llama, form):
    sentence = {"type": "string", "enum": ['Order 17 is "on its way".']}
    pieces = []
    ask = Ask(tools=[tool("give", result=sentence)], on_text=pieces.append)
    reply = await llama(form).complete(ask)
    assert json.loads(reply["calls"][0]["arguments"]) == {"result": "".join(pieces)}
    assert len(pieces) > 1 and reply["tokens"]["output"] > 1


async def test_a_chat_that_the_server_refuses_is_summed_up_and_goes_on(
    orders, cramped_llama
):
    history = []
    for day in range(1, 17):
        said = f"On day {day} the depot in Oslo sent {day * 7} parcels by night train."
        history += [
            {"role": "user", "text": said},
            {"role": "assistant", "text": "Noted.", "calls": []},
        ]
    provider, greeter = cramped_llama("json", max_tokens=40), orders.module.Greeter
    run = orders.host(provider).for_run(history={greeter: history}, stream=True)
    answer = await greeter(run).run(name="Ada")
    assert "".join(orders.shown()) == answer != ""
    refused, *summaries, last = orders.traced("turn")
    assert refused.error == "ContextTooLong" and provider.context_tokens == SMALL_WINDOW
    assert any(turn.summary for turn in summaries) and last.input_tokens < SMALL_WINDOW


@pytest.mark.parametrize("form", WIRE_FORMATS)
async def test_each_kind_of_failure_is_known(orders, llama, form):
    async def greet(name="Ada", **options):
        rt = orders.host(llama(form, **options))
        await orders.module.Greeter(rt).run(name=name)

    with pytest.raises(orders.runtime.ProviderError, match=r"cut off.*max_tokens"):
        await greet(max_tokens=3)
    with pytest.raises(orders.runtime.SetupError, match="answered 401"):
        await greet(api_key="wrong")
    with pytest.raises(orders.runtime.ContextTooLong):
        await greet("Ada " * 2 * WINDOW)


@pytest.mark.parametrize("form", WIRE_FORMATS)
async def test_a_picture_that_the_model_cannot_see_fails_one_turn(orders, llama, form):
    provider, messages = llama(form, max_tokens=1), holding("inputs", PNG)
    with pytest.raises(orders.runtime.ProviderError, match=r"scan\.png") as caught:
        await provider.complete(Ask(messages, tools=()))
    assert caught.value.unavailable is False
    reply = await provider.complete(Ask([*messages, user("Hi.")], tools=()))
    assert reply["tokens"]["output"] == 1
