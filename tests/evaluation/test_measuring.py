"""Rates, comparisons, outages, limits, and going on after an interruption."""

import asyncio
import itertools
import random

import pytest

from tests.packages import compile_tb
from tests.view.browser import browser, serious_faults  # noqa: F401


def echoes(count):
    said = (f"m{n}" for n in range(count))
    return [{"input": {"message": m}, "expect": {"result": m}} for m in said]


def flaky(shop, seed, rate):
    chance = random.Random(seed).random
    return shop.echo(lambda said: said if chance() < rate else "no")


async def test_the_figures(shop):
    model = shop.model(["m0", "m1", "m0", "no", "m0", "m1"])
    report = await shop.evaluate("Echo", echoes(2), model, repeat=3)
    (found,) = report.models
    assert found.pass_k == pytest.approx({1: 5 / 6, 2: 2 / 3, 3: 1 / 2})
    assert (found.input_tokens, found.output_tokens, found.cost) == (60, 12, 6)
    report.check(min_pass_rate=0.8)
    with pytest.raises(AssertionError, match='expected "m1", got "no"'):
        report.check()
    assert (await shop.testing.replay(found.cases[1].trials[1].run)).result == "no"


def test_the_p_value_is_that_of_every_way_to_deal_each_cases_trials(package):
    comparing = package.module("runtime.evaluation.comparing")

    def p_value(*counts):
        return comparing.p_value([comparing.Change("", *each) for each in counts])

    def changes(before, now, tried):
        dealt = itertools.combinations(range(2 * tried), tried)
        return [
            2 * sum(n < before + now for n in side) - before - now for side in dealt
        ]

    draw = random.Random(1).randint
    for _ in range(30):
        cases = [(draw(0, k), draw(0, k), k) for k in (1, 1, 2, 2, 3)]
        sums = list(map(sum, itertools.product(*(changes(*case) for case in cases))))
        observed = abs(sum(now - before for before, now, _ in cases))
        as_far = sum(abs(total) >= observed for total in sums)
        assert p_value(*cases) == pytest.approx(as_far / len(sums))
    many = [(0, 1, 1)] * 1044 + [(1, 0, 1)] * 956
    assert p_value(*many) == pytest.approx(0.0517, abs=0.001)


async def test_a_real_change_is_told_from_noise(shop):
    async def verdict(seed, rate, **options):
        model = flaky(shop, seed, rate)
        report = await shop.evaluate("Echo", cases, model, against=before, **options)
        return report.models[0].against.verdict, report.worse

    cases = echoes(40)
    before = (await shop.evaluate("Echo", cases, flaky(shop, 0, 0.7), repeat=2)).folder
    assert await verdict(1, 0.7, repeat=2) == ("noise", False)
    assert await verdict(2, 0.2) == ("worse", True)
    assert await verdict(3, 1, repeat=2) == ("better", False)
    cases = cases[:3]
    assert await verdict(4, 0) == ("too_few", False)
    before = (await shop.evaluate("Echo", cases, shop.echo(), repeat=4)).folder
    assert await verdict(4, 0, repeat=4) == ("worse", True)
    cases = [{"input": {"message": "new"}}]
    with pytest.raises(shop.runtime.SetupError, match="none of these cases"):
        await verdict(5, 1)


async def test_an_outage_is_no_wrong_answer_even_behind_a_fallback(shop):
    fail = shop.testing.Fail
    model = shop.model([fail(retry_after=1), "m0", fail()])
    report = await shop.evaluate("Careful", echoes(2), model, concurrency=1)
    assert (report.pass_rate, report.complete) == (1, False)
    report = await shop.evaluate("Careful", echoes(2), shop.model(["m1"]), resume=True)
    assert (report.models[0].passed, report.complete) == (2, True)
    again = await shop.evaluate("Careful", echoes(2), shop.echo(), resume=True)
    assert again.folder != report.folder


async def test_a_model_that_is_down_is_left_alone(shop):
    model = shop.model(lambda _: shop.testing.Fail())
    report = await shop.evaluate("Echo", echoes(100), model)
    assert report.pass_rate is None and len(model.requests) < 30


async def test_it_goes_on_in_the_middle_of_a_trial(shop):
    async def hang(_):
        task.cancel()
        await asyncio.Event().wait()

    cases, pay = [{"input": {"message": "Hi."}}], {"id": "7", "amount": "5"}
    first = shop.model([shop.testing.Call("Pay", pay), hang])
    task = asyncio.ensure_future(shop.evaluate("Clerk", cases, first, allow=["Pay"]))
    with pytest.raises(asyncio.CancelledError):
        await task
    second = shop.model([shop.settle()])
    report = await shop.evaluate("Clerk", cases, second, allow=["Pay"], resume=True)
    assert (report.pass_rate, report.models[0].cost, shop.ran) == (1, 2, ["Pay"])


async def test_concurrency_and_cost_are_bounded(shop):
    active = []

    async def slow(request):
        active.append(active[-1] + 1 if active else 1)
        await asyncio.sleep(0.001)
        active.append(active[-1] - 1)
        return request.inputs["message"]

    model = shop.model(slow)
    report = await shop.evaluate("Echo", echoes(20), model, concurrency=3, max_cost=10)
    assert (max(active), len(model.requests), report.complete) == (3, 10, False)
    report = await shop.evaluate("Echo", echoes(20), model, max_cost=99, resume=True)
    assert (len(model.requests), report.pass_rate) == (20, 1)
    with pytest.raises(shop.runtime.SetupError, match="has no prices"):
        await shop.evaluate("Echo", echoes(1), shop.testing.Scripted([]), max_cost=1)


async def test_a_failed_run_with_branches_replays(shop):
    case = {"input": {"messages": ["a", "b"]}, "expect": {"result": ["a", "c"]}}
    trial = await shop.trial("Several", case, shop.echo(), max_cost=9)
    assert trial.differences == ['result[1]: expected "c", got "b"']
    assert list((await shop.testing.replay(trial.run)).result) == ["a", "b"]


@pytest.mark.asyncio(loop_scope="module")
async def test_a_models_text_stays_text(shop, browser):  # noqa: F811
    said = "</pre><img src=x><script>document.title = 1</script>\x1b[2J\u202e"
    before = await shop.evaluate("Echo", echoes(6), shop.echo())
    models = {"good": shop.echo(), "<i>": shop.echo(lambda _: said)}
    report = await shop.evaluate("Echo", echoes(6), models=models, against=before)
    assert "\x1b" not in str(report) and "\u202e" not in str(report)
    report.save_html(file := shop.folder / "report.html")
    page = await browser.new_page()
    await page.goto(file.as_uri())
    assert await page.locator("img, script, i").count() == 0
    text = await page.inner_text("main")
    assert "<img src=x>" in text and "Worse, by more than noise" in text
    assert await serious_faults(page) == []


async def test_a_cap_counts_a_call_that_a_resume_makes_again(tmp_path):
    desk = compile_tb("""
        module m
        tool Pay
            takes cents as Int
            check size(calls(Pay)) < 1 else "Only once."
        strategy Go
            uses Pay
            do
                Pay(1)
                Pay(2)
        """)
    m, api, paid = desk.module("m"), desk.runtime, []

    def down(cents):
        raise api.Unavailable("It is down.")

    for pay in (down, lambda cents: paid.append(cents)):
        report = await desk.module("runtime.evaluation").evaluate(
            api.Runtime(handlers=[m.Pay.handler(pay, attempts=1)]),
            m.go,
            [{"input": {}, "expect": {"failure": "business"}}],
            allow=[m.Pay],
            folder=tmp_path,
            resume=True,
        )
    assert (report.pass_rate, paid) == (1, [1])
