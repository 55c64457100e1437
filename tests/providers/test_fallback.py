"""`Fallback` moves on for an outage, and for nothing else."""

import pytest

from tests.providers.server import Http, Says, stream

SHIPPED = Says(calls=[("g", "give", '{"result": "shipped"}')])
DOWN = Http(503, headers={"retry-after": "0"})


@pytest.fixture
def clerk(orders, chat, claude):
    """Runs the clerk on the two mocks, the second at ten times the price."""

    async def run(second_price=10, **options):
        prices = orders.providers.Prices
        second_prices = second_price and prices(second_price, second_price)
        both = orders.providers.Fallback(
            orders.provider(chat, prices=prices(1, 1)),
            orders.provider(claude, prices=second_prices),
        )
        async with orders.host(both, **options) as rt:
            run = rt.for_run()
            await orders.module.Clerk(run).run(question="17?")
        return run.usage

    return run


async def test_it_moves_on_within_the_turn_and_back_for_the_next(
    orders, clerk, chat, claude
):
    chat.play(DOWN, SHIPPED)
    claude.play(
        Says(calls=[("c", "CountParcels", '{"depot": "Oslo"}')], thinking="Hm.")
    )
    usage = await clerk()
    assert usage.provider_calls == 2 and usage.cost == pytest.approx(65 * 11 / 1e6)
    assert [turn.provider for turn in orders.traced("turn")] == ["anthropic", "openai"]


async def test_when_all_are_down_the_turn_is_retried_then_fails(
    orders, clerk, chat, claude
):
    chat.play(*[DOWN] * 3)
    claude.play(*[DOWN] * 3)
    with pytest.raises(
        orders.runtime.ProviderError, match=r"OpenAI.*503.*Anthropic.*503"
    ):
        await clerk()
    assert not chat.script and not claude.script


@pytest.mark.parametrize(
    ("status", "error"), [(400, "ProviderError"), (401, "SetupError")]
)
async def test_a_bad_request_or_key_is_not_hidden(
    orders, clerk, chat, claude, status, error
):
    chat.play(Http(status))
    with pytest.raises(getattr(orders.runtime, error), match=f"answered {status}"):
        await clerk()
    assert claude.received == []


async def test_a_model_with_no_price_makes_the_cost_unknown(
    orders, clerk, chat, claude
):
    with pytest.raises(orders.runtime.SetupError, match="has no prices"):
        await clerk(None, limits=orders.runtime.Limits(max_cost=1))
    chat.play(DOWN)
    claude.play(SHIPPED)
    assert (await clerk(None)).cost is None is orders.traced("turn")[0].cost


async def test_two_half_answers_are_not_streamed_as_one(orders, chat, claude):
    chat.play(stream(*chat.vendor.events(Says("Good morning"), {})[:-3]))
    claude.play(Says("Hello, Ada."))
    both = orders.providers.Fallback(orders.provider(chat), orders.provider(claude))
    await orders.module.Greeter(orders.host(both).for_run(stream=True)).run(name="Ada")
    pieces = orders.traced("text")
    first = "".join(p.text for p in pieces if p.position == pieces[0].position)
    assert (first, orders.shown()) == ("Good morn", ["Hello, Ada."])
