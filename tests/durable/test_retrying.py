"""A retry of an unknown call, among branches, gates, undos and the clock."""

import asyncio
from functools import cache

import pytest

from tests.packages import compile_tb

SOURCE = """
module m
tool Hold
    takes who as Text
tool Release
    takes who as Text
tool Excuse
    takes who as Text
    gives Text
tool Wire
    takes who as Text
    gives Text
    check size(calls(Wire)) < 9 else "Enough."
    human.approve when "gated" in who or (who == "first" and size(completed(Wire)) > 0)
skill Step
    takes who as Text
    gives Text
    uses Hold, Release, Wire
    do
        Hold(who)
            undo Release(who)
        give Wire(who)
skill Careful
    takes who as Text
    gives Text
    uses Hold, Release, Wire, Excuse
    do
        Hold("one")
            undo Release("one")
        Hold("two")
            undo Release("two")
        give Wire(who)
    on failure business
        fallback Excuse
"""
GROUP = """
strategy {}
    takes names as List of Text
    gives List of Text
    uses Hold, Release, {}
    do
        Hold("all")
            undo Release("all")
        parallel {}
            each who in names
            with {}
            max_concurrency {}
            max_items 500
            into done
        give names
"""
SOURCE += GROUP.format("Together", "Step", "Step", "who as who", 2)
SOURCE += GROUP.format("InTurn", "Step", "Step", "who as who", 1)
SOURCE += GROUP.format("Nested", "Together", "Together", 'names as [who, "gated"]', 1)


@cache
def package(most):
    return compile_tb(SOURCE.replace("< 9", f"< {most}"))


class Desk:
    """`on` has what a call such as "Wire a" raises, or awaits."""

    def __init__(self, path, most=9, **options):
        self.calls, self.on = [], {}
        desk = package(most)
        self.m, self.api = desk.module("m"), desk.runtime
        self.testing = desk.module("runtime.testing")
        self.store = desk.module("runtime.sqlite").SqliteStore(path)
        handlers = map(self._handler, ["Hold", "Release", "Excuse", "Wire"])
        self.rt = self.api.Runtime(handlers=[*handlers], store=self.store, **options)

    def _handler(self, name):
        async def handle(who):
            self.calls.append(f"{name} {who}")
            hook = self.on.get(f"{name} {who}")
            if name == "Wire":
                await asyncio.sleep(0.02)  # so that branches overlap
            if isinstance(hook, Exception):
                raise hook
            await (hook() if hook else asyncio.sleep(0))
            return who if name in ("Wire", "Excuse") else None

        return getattr(self.m, name).handler(handle, attempts=1)

    async def unknown(self, going):
        with pytest.raises(self.api.OutcomeUnknown):
            await going
        self.on.clear()
        self.calls.clear()
        await self.testing.replay(run := await self.store.run("r"))
        return run.unknown_calls


@pytest.fixture
async def desk_of(tmp_path):
    made = []

    def desk_of(**options):
        made.append(Desk(tmp_path / "runs.db", **options))
        return made[-1]

    yield desk_of
    for each in made:
        await each.rt.aclose()


async def test_a_gate_that_would_now_apply_does_not_hold_the_repeat(desk_of):
    desk = desk_of()
    desk.on["Wire first"] = OSError()
    await desk.unknown(desk.m.together(desk.rt.for_run(id="r"), names=["first", "b"]))
    await desk.rt.resume(desk.m.together, "r", retry=True)
    assert desk.calls == ["Wire first"]
    await desk.testing.replay(await desk.store.run("r"))


async def test_newer_code_repeats_it_beside_a_failed_branch(desk_of):
    old, new = desk_of(), desk_of(most=8)
    old.on |= {"Wire a": OSError(), "Wire b": old.api.BusinessError("No.")}
    await old.unknown(old.m.together(old.rt.for_run(id="r"), names=["a", "b"]))
    with pytest.raises(new.api.BusinessError):
        await new.rt.resume(new.m.together, "r", retry=True)
    assert new.calls == ["Wire a", "Release all"]


async def test_time_that_runs_out_before_the_repeat_leaves_it_unknown(desk_of):
    desk = desk_of()
    run = desk.rt.for_run(id="r", limits=desk.api.Limits(max_run_ms=60_000))
    desk.on["Wire a"] = OSError()
    await desk.unknown(desk.m.in_turn(run, names=["gated", "a"]))
    [request] = await desk.rt.requests()
    await desk.rt.decide(request.id, desk.api.Approve(by="ann"))

    async def until_the_alarm():
        run._latest.budget.alarm.reschedule(0)
        await asyncio.Event().wait()

    desk.on["Wire gated"] = until_the_alarm
    calls = await desk.unknown(run.resume(desk.m.in_turn, "r", retry=True))
    assert sorted(call.asked["who"] for call in calls.values()) == ["a", "gated"]


async def test_replaying_earlier_branches_takes_no_run_time(desk_of, monkeypatch):
    desk = desk_of()
    desk.on["Wire b"] = OSError()
    await desk.unknown(desk.m.in_turn(desk.rt.for_run(id="r"), names=["a", "b"]))
    committer = package(9).module("runtime.durable.driver.commits").Committer
    commit, early = committer.commit, []

    async def watched(self, *branch):
        early.append(self.budget.replaying)
        await commit(self, *branch)

    monkeypatch.setattr(committer, "commit", watched)
    await desk.rt.resume(desk.m.in_turn, "r", retry=True)
    assert early and not any(early)


async def test_an_unknown_undo_is_repeated_after_an_older_one_ran(desk_of):
    old, new = desk_of(), desk_of(most=8)
    old.on |= {"Wire a": old.api.BusinessError("No."), "Release two": OSError()}
    await old.unknown(old.m.careful(old.rt.for_run(id="r"), who="a"))
    new.on["Excuse a"] = OSError()
    await new.unknown(new.rt.resume(new.m.careful, "r", retry=True))
    assert await new.rt.resume(new.m.careful, "r", retry=True) == "a"
    assert new.calls == ["Excuse a"]


async def test_a_nested_branch_with_an_unknown_undo_can_be_cancelled(desk_of):
    desk = desk_of()
    desk.on["Release gated"] = OSError()
    with pytest.raises(desk.api.Paused) as paused:
        await desk.m.nested(desk.rt.for_run(id="r", session="s"), names=["gated too"])
    await desk.rt.decide(paused.value.requests[0].id, desk.api.Reject(by="ann"))
    await desk.unknown(desk.rt.resume(desk.m.nested, "r"))
    await desk.rt.cancel("r")
    assert await desk.m.step(desk.rt.for_run(session="s"), who="b") == "b"


@pytest.mark.parametrize("hops", range(4))
async def test_an_alarm_that_rings_as_a_call_returns_skips_no_undo(desk_of, hops):
    desk = desk_of()
    run = desk.rt.for_run(id="r", limits=desk.api.Limits(max_run_ms=60_000))

    async def just_in_time():
        run._latest.budget.use_up_time()
        run._latest.budget.alarm.reschedule(0)
        for _ in range(hops):
            await asyncio.sleep(0)
        raise desk.api.BusinessError("No.")

    desk.on["Wire a"] = just_in_time
    with pytest.raises(desk.api.RunFailed) as raised:
        await desk.m.in_turn(run, names=["a"])
    is_unknown = isinstance(raised.value, desk.api.OutcomeUnknown)
    assert desk.calls[3:] == ([] if is_unknown else ["Release a", "Release all"])


async def test_a_result_and_its_completion_are_stored_together(desk_of):
    desk = desk_of(trace=lambda event: None)

    async def cancel_the_caller():
        going.cancel()

    run = desk.rt.for_run(id="r", session="s")
    desk.on["Wire a"] = cancel_the_caller
    going = asyncio.ensure_future(desk.m.in_turn(run, names=["a"]))
    await asyncio.wait([going])
    await desk.rt.cancel("r")
    facts = (await desk.store.session("s")).facts
    assert [facts[f.of].name for f in facts if f.kind == "completed"][-1] == "m.Wire"
