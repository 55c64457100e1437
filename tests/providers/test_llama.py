"""Both providers on a real server. The model is tiny, so its choices are not judged."""

import json
from contextlib import suppress

import pytest

from tests.local_model.server import llama_server
from tests.providers.seam import Ask, tool

KEY = "local-test-key"
# Left to itself this model repeats its calls until it is cut off.
FORMS = {
    "openai": ("OpenAI", {}, {"parallel_tool_calls": False}),
    "anthropic": (
        "Anthropic",
        {},
        {"tool_choice": {"type": "any"}, "stop_sequences": ["\n<tool_call>"]},
    ),
    "json": ("OpenAI", {"decisions": "json"}, {}),
}


@pytest.fixture(scope="module")
def llama(orders, tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama"), KEY) as url:

        def provider(form, **options):
            vendor, own, settings = FORMS[form]
            options = {"api_key": KEY, "max_tokens": 80, **own, **options}
            return getattr(orders.providers, vendor)(
                "smol", base_url=url, settings={"temperature": 0, **settings}, **options
            )

        yield provider


@pytest.mark.parametrize("form", FORMS)
async def test_an_agent_calls_a_tool_and_the_server_accepts_its_result(
    orders, llama, form
):
    limits = orders.runtime.Limits(max_agent_steps=2)
    run = orders.host(llama(form), limits=limits).for_run()
    # On its last step the model may choose either way to finish, or neither.
    with suppress(orders.runtime.BusinessError, orders.runtime.BudgetExceeded):
        status = await orders.module.Clerk(run).run(question="Find order 17.")
        assert isinstance(status, orders.module.Status)
    assert orders.called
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


async def test_an_agent_streams_its_answer(orders, llama):
    run = orders.host(llama("json")).for_run(stream=True)
    answer = await orders.module.Greeter(run).run(name="Ada")
    assert "".join(orders.shown()) == answer != ""


@pytest.mark.parametrize("form", ["openai", "anthropic"])
async def test_a_cut_off_reply_and_a_wrong_key(orders, llama, form):
    greet = orders.module.Greeter
    with pytest.raises(orders.runtime.ProviderError, match=r"cut off.*max_tokens"):
        await greet(orders.host(llama(form, max_tokens=3))).run(name="Ada")
    with pytest.raises(orders.runtime.SetupError, match="answered 401"):
        await greet(orders.host(llama(form, api_key="wrong"))).run(name="Ada")
