"""Nested groups under shuffled timing, with failures, pauses and interruptions."""

import asyncio
import random
from collections import Counter

import pytest

from tests.packages import compile_tb

desk = compile_tb("""
    module m
    tool Act
        takes what as Text
        gives Text
    function Twice
        takes what as Text
        gives Text
        do
            give what ++ what
    skill Leaf
        takes what as Text
        gives Text
        uses Act
        do
            parallel Twice
                each x in [what, what]
                with what as x
                max_concurrency 1
                max_items 2
                into doubled
            Act
                with what as f"{what} before"
            human.approve
                with context as what
                into approval
            Act
                with what as f"{what} after"
                into acted
            give acted
    skill Excuse
        takes what as Text, failure as Failure
        gives Text
        uses Act
        do
            Act
                with what as f"{what} excuse {failure.message}"
                into acted
            give acted
    skill Limb
        takes what as Text
        gives Text
        uses Leaf
        uses Excuse
        do
            parallel Leaf
                each x in ["1", "2", "3"]
                with what as what ++ x
                max_concurrency 2
                max_items 3
                into leaves
            give join(leaves, ",")
        on failure business
            fallback Excuse
    strategy Tree
        gives List of Text
        uses Limb
        do
            parallel Limb
                each x in ["a", "b", "c"]
                with what as x
                max_concurrency 2
                max_items 3
                into limbs
            human.review
                with context as limbs
                into review
            give limbs
    """)
m, api = desk.module("m"), desk.runtime
replay = desk.module("runtime.testing").replay


@pytest.mark.parametrize("seed", range(30))
async def test_every_state_replays_and_no_call_is_repeated_unasked(tmp_path, seed):
    dice, ended, driving = random.Random(seed), Counter(), None

    async def act(what):
        if dice.random() < 0.1:
            driving.cancel()
        await asyncio.sleep(dice.choice([0, 0, 0.001, 0.003]))
        if dice.random() < 0.1:
            raise api.Unavailable("for a retry")
        ended[what] += 1
        if "excuse" not in what and dice.random() < 0.12:
            raise api.BusinessError(what)
        return what

    store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
    handler = m.Act.handler(act, idempotent=seed % 2 == 0, attempts=1)
    limits = api.Limits(max_tool_calls=14 if seed % 5 == 0 else 1000)
    async with api.Runtime(handlers=[handler], store=store, limits=limits) as rt:
        going, again = m.tree(rt.for_run(id="r")), api.Unavailable | api.OutcomeUnknown
        for _ in range(200):
            await asyncio.wait([driving := asyncio.ensure_future(going)])
            error = None if driving.cancelled() else driving.exception()
            run = await store.run("r")
            await replay(run)
            assert run.usage.tool_calls <= limits.max_tool_calls
            is_final = run.status == "failed" and not run.error.positions
            if run.status == "done" or is_final:
                assert not is_final or run.usage.tool_calls == limits.max_tool_calls
                break
            assert isinstance(error, api.Paused | again | None), error
            if isinstance(error, api.BudgetExceeded):  # so no retry is left
                for position, call in run.unknown_calls.items():
                    await rt.supply("r", position, call.asked["what"])
            requests = list(await rt.requests())
            if run.status == "paused":
                assert {r.id for r in requests} == {r.id for r in error.requests}
            for request in dice.sample(requests, min(2, len(requests))):
                await rt.decide(request.id, api.Approve(by="ann"))
            going = rt.resume(m.tree, "r", retry=True)
        else:
            pytest.fail("the run never ended")
        assert set(ended.values()) == {1}
        assert not await rt.requests()
