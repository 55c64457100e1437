"""Limits are exact for counts, and overshoot by a bounded amount for tokens."""

import asyncio

import pytest

from tests.packages import compile_tb
from tests.runtime.support import (
    LOOK_UP,
    ORDER,
    Call,
    Fail,
    Give,
    Limits,
    Scripted,
    Shop,
    desk,
    program,
    runtime,
    shop,
    testing,
)

IDS = [str(n) for n in range(40)]
Prices = desk.module("runtime.provider").Prices


async def forever(request):
    await asyncio.sleep(0)
    return LOOK_UP


@pytest.mark.parametrize(
    "limit", ["steps", "tool_calls", "agent_invocations", "provider_calls"]
)
async def test_counts_are_exact_under_parallel(limit):
    s = Shop(forever, limits=Limits(**{f"max_{limit}": 7}))
    run = s.rt.for_run()
    with pytest.raises(runtime.BudgetExceeded, match=f"max_{limit} of 7"):
        await shop.serve_all(run, ids=IDS)
    started = [event.declared_as for event in s.of_kind("call")]
    seen = {
        "steps": len(started),
        "tool_calls": len(s.calls),
        "agent_invocations": started.count("agent"),
        "provider_calls": len(s.model.requests),
    }
    assert seen[limit] == getattr(run.usage, limit) == 7
    assert s.of_kind("budget")[0].limit == f"max_{limit}"


async def test_sub_agents_share_the_budget_and_the_refusal_is_traced():
    moves = [Call("Clerk", {"id": "7"}), LOOK_UP, Give(ORDER)] * 2
    s = Shop(moves, limits=Limits(max_tool_calls=1))
    with pytest.raises(runtime.RunBudgetSpent):
        await shop.Manager(s.rt).run(id="7")
    assert len(s.calls) == 1
    assert [event.target for event in s.of_kind("refusal")] == ["LookUp"]


async def test_provider_calls_are_bounded_by_default():
    s = Shop(lambda request: LOOK_UP, limits=Limits(max_agent_steps=5000), trace=None)
    with pytest.raises(runtime.RunBudgetSpent, match="max_provider_calls of 1000"):
        await shop.serve(s.rt, id="7")
    assert len(s.model.requests) == 1000


@pytest.mark.parametrize("limits", [Limits(max_tokens=1000), Limits(max_cost=0.001)])
async def test_tokens_and_cost_overshoot_by_at_most_one_reply_a_branch(limits):
    tokens = {"input": 20, "cache_read": 30, "cache_write": 10, "output": 30}
    model = Scripted(forever, tokens=tokens, prices=Prices(1, 1))
    run = Shop(provider=model, limits=limits).rt.for_run()
    with pytest.raises(runtime.RunBudgetSpent):
        await shop.serve_all(run, ids=IDS)
    assert 1000 <= run.usage.tokens == 90 * len(model.requests) < 1000 + 8 * 90
    assert run.usage.cost == pytest.approx(run.usage.tokens / 1e6)


async def test_each_kind_of_token_has_its_own_price():
    tokens = {"input": 1, "output": 10, "cache_read": 100, "cache_write": 1000}
    model = Scripted([Give(ORDER)], tokens=tokens, prices=Prices(1, 2, 3, 4))
    run = Shop(provider=model).rt.for_run()
    await shop.serve(run, id="7")
    assert run.usage.cost == pytest.approx(4321e-6)


async def test_a_token_limit_holds_for_a_provider_that_reports_none():
    s = Shop(forever, limits=Limits(max_tokens=2000))
    with pytest.raises(runtime.RunBudgetSpent, match="max_tokens"):
        await shop.serve(s.rt, id="7")


async def test_an_estimate_counts_the_whole_conversation_at_each_turn():
    s = Shop([LOOK_UP] * 3 + [Give(ORDER)], limits=Limits(max_tokens=10**6))
    await shop.serve(s.rt, id="7")
    read = [turn.input_tokens for turn in s.of_kind("turn")]
    sent = [repr((r.instructions, r.messages, r.tools)) for r in s.model.requests]
    assert read == pytest.approx([len(text) / 4 for text in sent], abs=2)


async def test_a_cost_limit_needs_a_price():
    run = Shop([]).rt.for_run(limits=Limits(max_cost=1))
    with pytest.raises(runtime.SetupError, match="prices="):
        await shop.serve(run, id="7")


async def hang(*arguments, **keywords):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (hang, "max_run_ms of 200$"),
        ([Fail(retry_after=3600)], "max_run_ms of 200$"),
        ([LOOK_UP], "max_run_ms of 200"),
    ],
)
async def test_run_time_ends_a_run_that_hangs(script, message):
    s = Shop(script, look_up=shop.LookUp.handler(hang), limits=Limits(max_run_ms=200))
    with pytest.raises(runtime.RunBudgetSpent, match=message):
        await shop.serve(s.rt, id="7")
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_run_time_follows_the_clock():
    clock = testing.FakeClock()
    moves = [lambda request: clock.advance(5) or LOOK_UP]
    s = Shop(moves, clock=clock, limits=Limits(max_run_ms=5000))
    run = s.rt.for_run()
    with pytest.raises(runtime.RunBudgetSpent, match="max_run_ms"):
        await shop.serve(run, id="7")
    assert (s.calls, run.usage.run_ms) == ([], 5000)


async def test_a_limit_is_the_lowest_of_the_host_and_every_reachable_module():
    built = compile_tb(
        """
        module low
        limits run
            max_steps as 4
        function Same
            takes n as Int
            gives Int
            do
                give n
        """,
        """
        module m
        import function Same from low
        limits run
            max_steps as 6
        strategy Near
            takes xs as List of Int
            do
                for x in xs
                    bind y as Int = x
        strategy Far
            takes xs as List of Int
            do
                for x in xs
                    Same
                        with n as x
        """,
    )
    m, rt = built.module("m"), built.runtime
    for entry, host, own, lowest in [
        (m.near, None, None, 6),
        (m.far, None, 9, 4),
        (m.near, 5, 9, 5),
        (m.far, 5, 2, 2),
    ]:
        runtime = rt.Runtime(limits=rt.Limits(max_steps=host))
        run = runtime.for_run(limits=rt.Limits(max_steps=own))
        with pytest.raises(rt.RunBudgetSpent):
            await entry(run, xs=range(10))
        assert run.usage.steps == lowest


async def test_loops_and_recursion_are_bounded():
    m, rt, _ = program("""
        module m
        strategy Spin
            takes go as Boolean
            do
                while go
                    bind x as Int = 1
        strategy Down
            takes n as Int
            uses Down
            do
                if n > 1
                    Down
                        with n as n - 1
        """)
    for limit, passes in [(None, 100), (300, 300)]:
        run = rt.Runtime(limits=rt.Limits(max_loop_iterations=limit)).for_run()
        with pytest.raises(rt.BudgetExceeded, match=f"m.tb:5: .* {passes} passes"):
            await m.spin(run, go=True)
        assert run.usage.steps == 1 + passes
    await m.down(rt.Runtime(), n=64)
    with pytest.raises(rt.BudgetExceeded, match="more than 64 calls deep"):
        await m.down(rt.Runtime(), n=65)


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "3"])
def test_a_limit_is_a_positive_number(value):
    with pytest.raises(runtime.SetupError, match="max_steps must be"):
        Limits(max_steps=value)


async def test_pure_work_is_still_bounded_after_an_agent_that_needed_no_model():
    m, api, _ = program("""
        module m
        tool Get
            gives Int
        agent Getter
            gives Int
            responsibility "Get it."
            callable_by strategy Main
            uses Get
        strategy Main
            takes xs as List of Int
            gives Int
            uses Getter
            do
                Getter()
                give size([x for x in xs if size([y for y in xs]) < 0])
        """)
    rt = api.Runtime(handlers=[m.Get.handler(lambda: 1)])
    with pytest.raises(api.BudgetExceeded, match="units of work"):
        await m.main(rt, xs=[0] * 4000)
