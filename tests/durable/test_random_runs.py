"""Random call trees: a run that pauses, breaks off and resumes does as one in memory.

One program walks any tree of steps, so each seed costs a run and no compilation.
"""

import asyncio
import os
import random
from collections import Counter
from contextlib import suppress

import pytest

from tests.packages import compile_tb

desk = compile_tb("""
    module trees

    enum Kind
        act
        pay
        approve
        ask
        show
        divide
        halt
        each
        fan
        guard
        delegate

    type Step
        id is Text
        kind is Kind
        steps is List of Step

    tool Act
        description "Do something."
        takes id as Text
        gives Text

    tool Pay
        description "Do something that needs approval."
        takes id as Text
        gives Text
        human.approve

    function Excuse
        takes failure as Failure
        gives Text
        do
            give failure.family

    skill Guard
        takes step as Step
        gives Text
        uses Walk
        uses Excuse
        do
            Walk
                with step as copy step { kind as Kind.fan }
                into said
            give said
        on failure business
            fallback Excuse
        on failure handler
            fallback Excuse

    agent Delegate
        takes step as Step
        gives Text
        responsibility "Take each step."
        uses Walk
        uses Act
        uses Pay
        callable_by strategy Walk

    strategy Walk
        description "Take a step."
        takes step as Step
        gives Text
        uses Act
        uses Pay
        uses Walk
        uses Guard
        uses Delegate
        do
            match step.kind
                case Kind.act
                    Act
                        with id as step.id
                        into said
                    give said
                case Kind.pay
                    Pay
                        with id as step.id
                        into said
                    give said
                case Kind.approve
                    human.approve
                        with context as step.id
                        with distinct_from as "previous"
                        into approval
                        on rejected
                            give "no"
                    give approval.decision
                case Kind.ask
                    ask
                        with prompt as step.id
                        into said
                    give said
                case Kind.show
                    show
                        with message as step.id
                    give "shown"
                case Kind.divide
                    give text(1 // size(step.steps))
                case Kind.halt
                    stop
                case Kind.each
                    for inner in step.steps
                        Walk
                            with step as inner
                    give "each"
                case Kind.fan
                    parallel Walk
                        each inner in step.steps
                        with step as inner
                        max_concurrency 2
                        max_items 4
                        into all
                    give f"[{join(all, ",")}]"
                case Kind.guard
                    Guard
                        with step as step
                        into said
                    give said
                case Kind.delegate
                    Delegate
                        with step as step
                        into said
                    give said
""")
trees, runtime = desk.module("trees"), desk.runtime
testing, sqlite = desk.module("runtime.testing"), desk.module("runtime.sqlite")

SEEDS = range(int(os.environ.get("TBC_SEEDS", "25")))
LEAVES = ["act"] * 4 + ["pay", "pay", "approve", "ask", "show"]
FORKS = ["each", "fan", "fan", "guard", "guard", "delegate"]


def tree(chance, leaves, id="s", depth=3):
    if depth == 0 or (id != "s" and chance.random() < 0.3):
        return {"id": id, "kind": chance.choice(leaves), "steps": []}
    count = chance.randint(1, 4)
    steps = [tree(chance, leaves, f"{id}{n}", depth - 1) for n in range(count)]
    return {"id": id, "kind": chance.choice(FORKS), "steps": steps}


class World:
    """Handlers, a model and people. `faults` is how often each lets the run down."""

    def __init__(self, seed, faults=0.0):
        self.seed, self.faults = seed, faults
        self.timing = random.Random(seed)
        self.done, self.approved, self.events = Counter(), set(), []
        self.calls = self.turns = 0

    def fails(self, *what):
        return random.Random(repr((self.seed, what))).random() < self.faults

    async def dawdle(self):
        await asyncio.sleep(self.timing.choice([0, 0, 0, 0.001, 0.002]))

    async def act(self, id):
        self.calls += 1
        await self.dawdle()
        self.done[id] += 1
        if self.fails(id):
            raise (runtime.BusinessError if id[-1] in "02" else runtime.Unavailable)(id)
        return id

    async def pay(self, id):
        assert id in self.approved
        return await self.act(id)

    async def model(self, request):
        self.turns += 1
        await self.dawdle()
        if self.timing.random() < self.faults:
            return testing.Fail(retry_after=self.timing.choice([None, 0.001]))
        said = [m["text"] for m in request.messages if m["role"] == "tool"]
        for step in request.inputs["step"]["steps"][len(said) :]:
            if step["kind"] in ("act", "pay"):
                return testing.Call(step["kind"].title(), {"id": step["id"]})
            return testing.Call("Walk", {"step": step})
        return testing.Give(" ".join(said))

    async def person(self, request):
        await self.dawdle()
        if request.kind == "ask":
            return runtime.Answer(request.context)
        if self.fails(request.position):
            return runtime.Reject(by=request.position)
        if request.tool:
            self.approved.add(request.context["id"])
        return runtime.Approve(by=request.position)

    def runtime(self, **options):
        return runtime.Runtime(
            handlers=[
                trees.Act.handler(self.act, attempts=1),
                trees.Pay.handler(self.pay, attempts=1),
            ],
            provider=testing.Scripted(self.model, tokens={"input": 3, "output": 1}),
            show=lambda message: self.done.update([message]),
            trace=self.events.append,
            **options,
        )

    async def finish(self, rt, step, *, break_off=False):
        """Drive the run to its end, settling one request at each pause."""
        run = rt.for_run(id="r")
        attempt = trees.walk(run, step=step)
        while True:
            patience = self.timing.uniform(0, 0.02) if break_off else None
            break_off = break_off and self.timing.random() < 0.7
            try:
                async with asyncio.timeout(patience):
                    return await attempt, run.usage
            except runtime.Paused as paused:
                assert {r.id for r in paused.requests} == {
                    r.id for r in await rt.requests()
                }
                request = self.timing.choice(paused.requests)
                await rt.decide(request.id, await self.person(request))
            except runtime.OutcomeUnknown:
                stored = await rt.store.run("r")
                for position, call in stored.unknown_calls.items():
                    await rt.supply("r", position, call.asked["id"])
            except (TimeoutError, runtime.ProviderError):
                pass
            except (runtime.RunFailed, runtime.Stopped) as error:
                assert error.source.startswith("trees.tb:")
                return (type(error), error.message, error.source), run.usage
            finally:
                assert asyncio.all_tasks() == {asyncio.current_task()}
            attempt = trees.walk(run, step=step)


def counts(usage):
    return usage.steps, usage.tool_calls, usage.provider_calls, usage.tokens


def story(events):
    told = (e for e in events if getattr(e, "outcome", None) != "paused")
    return Counter((e.kind, e.position, e.source) for e in told)


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_run_paused_at_every_wait_does_as_one_in_memory(seed, tmp_path):
    step = runtime.from_json(trees.Step, tree(random.Random(seed), LEAVES))
    straight, paused = World(seed), World(seed)
    result, usage = await straight.finish(straight.runtime(human=straight.person), step)
    async with paused.runtime(store=sqlite.SqliteStore(tmp_path / "runs.db")) as rt:
        stored_result, stored_usage = await paused.finish(rt, step)
    assert (stored_result, counts(stored_usage)) == (result, counts(usage))
    assert paused.done == straight.done
    assert story(paused.events) == story(straight.events)


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_troubled_run_repeats_nothing_and_replays_as_it_went(seed, tmp_path):
    chance, world = random.Random(seed), World(seed, faults=0.15)
    step = runtime.from_json(trees.Step, tree(chance, LEAVES * 3 + ["divide", "halt"]))
    most = {
        "max_steps": chance.choice([None, None, chance.randint(5, 60)]),
        "max_tool_calls": chance.choice([None, None, chance.randint(1, 10)]),
        "max_provider_calls": chance.choice([None, chance.randint(1, 10)]),
    }
    store = sqlite.SqliteStore(tmp_path / "runs.db")
    human = chance.choice([None, world.person])
    limits = runtime.Limits(**most)
    async with world.runtime(store=store, human=human, limits=limits) as rt:
        outcome, usage = await world.finish(rt, step, break_off=seed % 2 == 1)
        assert await world.finish(rt, step) == (outcome, usage)
        assert not await rt.requests()
        await testing.replay(await store.run("r"))
    assert set(world.done.values()) <= {1}
    assert world.calls <= usage.tool_calls <= (most["max_tool_calls"] or 1000)
    assert world.turns <= usage.provider_calls <= (most["max_provider_calls"] or 1000)
    assert usage.steps <= (most["max_steps"] or 1000)
    assert [e.sequence for e in world.events] == list(range(1, len(world.events) + 1))


@pytest.mark.parametrize("seed", SEEDS)
async def test_retries_repeat_only_the_calls_that_failed(seed, tmp_path):
    step = runtime.from_json(trees.Step, tree(random.Random(seed), LEAVES))
    world, store = World(seed), sqlite.SqliteStore(tmp_path / "runs.db")
    act, failed = world.act, set()

    async def flaky(id):
        if id not in failed and world.timing.random() < 0.3:
            failed.add(id)
            await world.dawdle()
            raise runtime.Unavailable("try again")
        return await act(id)

    world.act = flaky
    async with world.runtime(store=store) as rt:
        while not isinstance((ending := await world.finish(rt, step))[0], str):
            with suppress(runtime.Paused, runtime.HandlerError):
                await rt.resume(trees.walk, "r", retry=True)
        assert (await testing.replay(await store.run("r"))).result == ending[0]
    assert set(world.done.values()) <= {1}
    assert ending[1].tool_calls >= world.calls + len(failed)
