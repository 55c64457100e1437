"""The corners of pausing and going on, on the stores that drive runs in process."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from tests.durable.back_ends import BANK, Gate
from tests.packages import compile_tb

HOUR = 3600


@pytest.fixture
def host(sql):
    return sql


@pytest.fixture
def clock(host):
    host.options["clock"] = clock = host.testing.FakeClock()
    return clock


async def cut_off(gate, going):
    task = await gate.holding(going)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_request_keeps_its_first_deadline(host, store, clock):
    entry = host.bank.confirm
    [request] = (await host.paused(host.start(entry, line="a"))).requests
    clock.advance(HOUR - 1)
    assert (await host.paused(host.resume(entry))).requests == (request,)
    assert await store.due(clock.now()) == []
    clock.advance(1)
    assert [run.id for run in await store.due(clock.now())] == ["r"]
    assert await host.run.requests() == []
    with pytest.raises(host.api.DecisionRefused, match="expired"):
        await host.decide(request)
    with pytest.raises(host.api.Stopped, match="expired"):
        await host.resume(entry)
    assert host.run.usage.run_ms == 0


async def test_a_decision_made_in_time_holds_after_the_deadline(host, store, clock):
    paused = await host.paused(host.start(host.bank.confirm, line="a"))
    await host.decide(*paused.requests)
    assert [run.id for run in await store.due(clock.now())] == ["r"]
    clock.advance(2 * HOUR)
    assert await host.resume(host.bank.confirm) == "a approved"
    assert await store.due(clock.now()) == []


async def test_of_racing_decisions_one_counts(host, store):
    [request] = (await host.paused(host.start(host.bank.confirm, line="a"))).requests
    runtimes = [await host.runtime() for _ in range(8)]
    outcomes = await asyncio.gather(
        *(
            rt.decide(request.id, host.api.Approve(by=str(number)))
            for number, rt in enumerate(runtimes)
        ),
        return_exceptions=True,
    )
    assert sum(isinstance(o, host.api.DecisionRefused) for o in outcomes) == 7
    [stored] = (await store.run("r")).requests
    assert stored.settlement.by == str(outcomes.index(None))


async def test_a_stored_decision_beats_a_later_inline_one(host):
    async def slow_person(request):
        await (await host.runtime()).decide(request.id, host.api.Reject(by="bob"))
        return host.api.Approve(by="ann")

    rt = await host.runtime(human=slow_person)
    with pytest.raises(host.api.Stopped, match="rejected"):
        await host.bank.confirm(rt, line="a")


@pytest.mark.parametrize("cancel", [False, True])
async def test_a_person_is_interrupted_once_the_request_is_closed(host, store, cancel):
    thinking = Gate()
    rt = await host.runtime(human=lambda request: thinking())
    going = await thinking.holding(host.bank.confirm(rt.for_run(id="r"), line="a"))
    if cancel:
        await (await host.runtime()).cancel("r")
        with pytest.raises(host.api.Stopped, match="cancelled"):
            await asyncio.wait_for(going, 60)
    else:
        await host.decide(*await rt.requests())
        await asyncio.wait_for(going, 60)
    assert host.calls[1:] == ([] if cancel else ["Note a approved"])
    assert (await store.summary("r")).status == ("cancelled" if cancel else "done")
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_person_who_edits_the_context_does_not_edit_the_journal(host, store):
    def person(request):
        request.context.clear()
        return host.approve(request)

    host.options["human"] = person
    await host.start(host.bank.serve, id="7")
    assert (await host.testing.replay(await store.run("r"))).result == "paid 7"


async def test_a_request_that_was_refused_inline_reopens_on_retry(host):
    host.options["human"] = lambda _: host.api.Approve(by="eve")
    with pytest.raises(host.api.AuthorityError, match="finance"):
        await host.start(host.bank.serve, id="7")
    assert await host.run.requests() == []
    del host.options["human"]
    paused = await host.paused(host.resume(host.bank.serve, retry=True))
    await host.decide(*paused.requests)
    assert await host.resume(host.bank.serve) == "paid 7"


async def test_a_retry_reopens_what_the_failure_withdrew(host):
    entry = host.bank.confirm_all
    a, b = (await host.paused(host.start(entry, lines=["a", "b"]))).requests
    host.before["a approved"] = host.api.Unavailable("down")
    await host.decide(a)
    with pytest.raises(host.api.HandlerError):
        await host.resume(entry)
    assert await host.run.requests() == []
    host.before.clear()
    assert (await host.paused(host.resume(entry, retry=True))).requests == (b,)
    await host.decide(b)
    assert await host.resume(entry) == ("a approved", "b approved")
    assert host.run.usage.tool_calls == len(host.calls) == 5


async def test_an_outage_in_many_branches_is_retried_in_all(host):
    everyone = asyncio.Barrier(3)

    async def outage():
        await everyone.wait()
        raise host.api.ProviderError("down")

    host.before["Clerk"] = outage
    with pytest.raises(host.api.ProviderError):
        await host.start(host.bank.pay_day, ids=list("1234"))
    host.before.clear()
    assert len((await host.paused(host.resume(host.bank.pay_day))).requests) == 4
    assert host.run.usage.provider_calls == len(host.turns) == 3 + 4 * 3


async def test_retries_cannot_get_past_a_budget(host):
    host.options["limits"] = host.api.Limits(max_provider_calls=2)
    host.before["Reader"] = host.api.ProviderError("down")
    for error in ("ProviderError", "ProviderError", "BudgetExceeded"):
        with pytest.raises(getattr(host.api, error)):
            await host.start(host.bank.Reader, id="7")
        host.options.clear()  # the limit is the run's own now
    assert len(host.turns) == 2


async def test_a_reply_that_was_cut_off_is_paid_for_and_retried(host):
    replies = [{"text": "Half", "finish": "cut_off"}, "Whole"]
    host.options["provider"] = host.testing.Scripted(replies, tokens={"output": 7})
    with pytest.raises(host.api.ProviderError, match="cut off"):
        await host.start(host.bank.Reader, id="7")
    assert await host.resume(host.bank.Reader) == "Whole"
    assert (host.run.usage.provider_calls, host.run.usage.tokens) == (2, 14)


async def test_a_late_decision_does_not_change_a_failed_group(host):
    gate, entry = Gate(), host.bank.try_all

    async def fail_late():
        await gate()
        raise host.api.Unavailable("down")

    host.before["b"] = fail_late
    running = await gate.holding(host.start(entry, lines=["a", "b"]))
    rt = await host.runtime()
    while not (requests := await rt.requests()):
        await asyncio.sleep(0.01)
    await rt.decide(requests[0].id, host.api.Reject(by="ann"))
    gate.opened.set()
    [question] = (await host.paused(running)).requests
    await rt.decide(question.id, host.api.Answer("sorry"))
    assert await host.resume(entry) == "sorry"


async def test_a_set_up_fault_stores_nothing_at_first_and_later_loses_nothing(
    host, store
):
    host.options["handlers"] = []
    with pytest.raises(host.api.SetupError, match="no handler"):
        await host.start(host.bank.serve, id="7")
    assert await store.runs() == []
    host.options.clear()
    host.before["Clerk"] = host.api.SetupError("the key was rejected")
    with pytest.raises(host.api.SetupError, match="rejected"):
        await host.start(host.bank.serve, id="7")
    assert (await store.run("r")).status == "interrupted"
    host.before.clear()
    host.options["provider"] = None
    with pytest.raises(host.api.SetupError, match="had a provider"):
        await host.resume(host.bank.serve)
    host.options.clear()
    await host.paused(host.resume(host.bank.serve))
    assert host.turns == ["Manager", "Clerk", "Clerk", "Clerk"]


async def test_a_cancelled_caller_leaves_a_turn_to_repeat(host, store):
    gate = host.before["Reader"] = Gate()
    await cut_off(gate, host.start(host.bank.Reader, id="7"))
    assert (await store.summary("r")).status == "interrupted"
    host.before.clear()
    assert "gold" in await host.resume(host.bank.Reader)
    assert host.run.usage.provider_calls == len(host.turns) == 3


async def test_nothing_runs_while_a_call_is_unknown(host):
    entry = host.bank.confirm_all
    a, b = (await host.paused(host.start(entry, lines=["a", "b"]))).requests
    gate = host.before["b approved"] = Gate()
    await host.decide(b)
    await cut_off(gate, host.resume(entry))
    await host.decide(a)
    with pytest.raises(host.api.OutcomeUnknown) as unknown:
        await host.resume(entry)
    assert "Note a approved" not in host.calls
    with pytest.raises(host.api.RunConflict, match="no unknown call"):
        await host.run.supply("r", "0.1.0.1", "x")
    await host.run.supply("r", *unknown.value.positions, "by hand")
    assert await host.resume(entry) == ("a approved", "by hand")


async def test_cancelling_a_running_run_stops_its_next_effect(host, store):
    gate = host.before["7"] = Gate()
    running = await gate.holding(host.start(host.bank.serve, id="7"))
    await (await host.runtime()).cancel("r")
    assert await store.prune(before=float("inf")) == 0
    gate.opened.set()
    with pytest.raises(host.api.Stopped, match="cancelled"):
        await running
    run = await store.run("r")
    assert (run.status, run.unknown_calls, run.requests) == ("cancelled", {}, [])
    assert host.turns == ["Manager", "Clerk"]


async def test_a_repeated_outcome_still_has_its_messages(host):
    await host.start(host.bank.Reader, id="7")
    first = host.run
    await host.start(host.bank.Reader, id="7")
    assert len(first.messages(host.bank.Reader)) == 5
    assert host.run.messages(host.bank.Reader) == first.messages(host.bank.Reader)
    assert host.run.usage.tokens == 20 and len(host.turns) == 2


async def test_the_trace_goes_on_without_repeating(host, store):
    traced = []
    host.options |= {"trace": traced.append}
    await host.finish(host.bank.pay_day, {"ids": ["1", "2"]}, id="r")
    assert traced == await store.events("r") == (await store.run("r")).events
    assert [event.sequence for event in traced] == list(range(1, len(traced) + 1))
    assert await store.events("r", after=5) == traced[5:]
    once = [(e.kind, e.position) for e in traced if e.kind != "return"]
    assert len(once) == len(set(once))
    ends = [e.outcome for e in traced if e.kind == "return" and e.position == "0"]
    assert ends == ["paused", "paused", "paused", "done"]


async def test_streamed_text_is_neither_stored_nor_repeated(host, store):
    traced = []
    run = (await host.runtime()).for_run(id="r", stream=True, trace=traced.append)
    await host.decide(*(await host.paused(host.bank.pay_day(run, ids=["1"]))).requests)
    for _ in range(2):
        await host.paused(run.resume(host.bank.pay_day, "r"))
    assert [e.text for e in traced if e.kind == "text"] == ["paid 1", "paid 1"]
    assert "text" not in {event.kind for event in await store.events("r")}


async def test_text_that_is_not_unicode_does_not_break_the_journal(host):
    moves = [{"text": "\ud83d", "calls": []}, host.testing.Give("fine")]
    host.options["provider"] = host.testing.Scripted(moves)
    assert await host.start(host.bank.Reader, id="7") == "fine"
    assert await host.resume(host.bank.Reader) == "fine"


async def test_another_package_in_this_process_respects_the_lock(host):
    other = compile_tb(BANK, features=host.back_end.features)
    store = host.back_end.on(other).store()
    gate = host.before["7"] = Gate()
    running = await gate.holding(host.start(host.bank.fetch, id="7"))
    async with other.runtime.Runtime(store=store) as rt:
        with pytest.raises(other.runtime.RunConflict, match="running now"):
            await rt.resume(other.module("bank").fetch, "r")
    gate.opened.set()
    await running


async def test_threads_share_a_store_and_one_of_them_gets_each_run(host, store):
    rt, together = await host.runtime(), threading.Barrier(4)

    async def try_all():
        for number in range(25):
            try:
                await host.bank.fetch(rt.for_run(id=f"r{number}"), id=str(number))
            except host.api.RunConflict:
                continue

    def work():
        together.wait()
        asyncio.run(try_all())

    with ThreadPoolExecutor(4) as pool:
        await asyncio.gather(
            *(asyncio.wrap_future(pool.submit(work)) for _ in range(4))
        )
    assert sorted(host.calls) == sorted(f"LookUp {number}" for number in range(25))
    assert len(await store.runs(status="done")) == 25


async def test_many_runs_go_on_at_once(host, store):
    rt, everyone = await host.runtime(), asyncio.Barrier(1100)
    host.before["7"] = everyone.wait
    await asyncio.gather(*(host.bank.fetch(rt, id="7") for _ in range(1100)))
    assert len(await store.runs(status="done")) == 1100


async def test_replaying_takes_no_run_time(host):
    class Ticking(host.testing.FakeClock):
        def monotonic(self):
            self.advance(0.001)
            return self.now()

    host.options |= {"clock": Ticking(), "limits": host.api.Limits(max_run_ms=500)}
    await host.paused(host.start(host.bank.serve, id="7"))
    spent = host.run.usage.run_ms
    for _ in range(3):
        await host.paused(host.resume(host.bank.serve))
    assert host.run.usage.run_ms == spent > 0


@pytest.mark.parametrize("used", [59.8, 59.99999], ids=["during", "before"])
async def test_a_repeated_call_is_still_against_the_clock(host, used):
    host.options["limits"] = host.api.Limits(max_run_ms=60_000)
    host.options["clock"] = clock = host.testing.FakeClock()
    host.handler_options = {"idempotent": True}
    gate = host.before["7"] = Gate()
    task = await gate.holding(host.start(host.bank.fetch, id="7"))
    clock.advance(used)
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(host.api.BudgetExceeded, match="max_run_ms") as raised:
        await host.resume(host.bank.fetch)
    assert isinstance(raised.value, host.api.OutcomeUnknown)


async def test_a_finished_run_repeats_its_outcome_to_all_at_once(host):
    result, rt = await host.start(host.bank.fetch, id="7"), await host.runtime()
    repeats = (host.bank.fetch(rt.for_run(id="r"), id="7") for _ in range(50))
    assert await asyncio.gather(*repeats) == [result] * 50
    assert host.calls == ["LookUp 7"]


async def test_a_sink_hears_of_a_result_only_once_it_is_stored(host, store):
    unknown = []

    def sink(event):
        if event.kind == "return" and event.declared_as == "tool":
            with ThreadPoolExecutor(1) as pool:
                run = pool.submit(asyncio.run, store.run("r")).result()
            unknown.append(run.unknown_calls)

    host.options["trace"] = sink
    await host.start(host.bank.Reader, id="7")
    assert unknown == [{}]


async def interviewed(host, run_id, runtime, questions=30):
    """Gives the events that a sink heard, and those it was told were replayed."""

    class Sink(list):
        replayed = (again := []).append
        __call__ = list.append

    heard, entry = Sink(), host.bank.interview
    asked = [str(number) for number in range(questions)]
    while True:
        run = (await runtime()).for_run(id=run_id, trace=heard)
        try:
            await entry(run, questions=asked)
            return heard, Sink.again, run.usage
        except host.api.Paused as paused:
            [request] = paused.requests
        if request.context != "20" or "twice" in host.before:
            await run.decide(request.id, host.api.Answer(request.context))
        if request.context == "20":
            host.before["twice"] = None


async def test_a_long_run_goes_on_from_memory_as_it_would_by_replay(host, clock):
    rt, loads = await host.runtime(), []
    load = rt.store.storage.load

    async def same():
        return rt

    async def counted(run_id, rows=None):
        loads.append(rows)
        return await load(run_id, rows)

    def story(events):
        return [host.api.to_json(msgspec.structs.asdict(e)) | ids for e in events]

    rt.store.storage.load, ids = counted, {"run_id": "", "request_id": ""}
    kept, entered, usage = await interviewed(host, "kept", same)
    host.before.clear()
    replayed, _, usage_by_replay = await interviewed(host, "replayed", host.runtime)
    assert (story(kept), usage) == (story(replayed), usage_by_replay)
    assert kept == await rt.store.events("kept")
    assert sum(e.kind == "call" and e.position == "0" for e in entered) == 31
    assert loads.count(None) < 12
    assert host.calls[:30] == host.calls[30:]
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("meanwhile", ["resumed", "cancelled"])
async def test_a_run_in_memory_gives_way_to_what_others_did(host, meanwhile):
    rt, entry = await host.runtime(), host.bank.interview
    going = entry(rt.for_run(id="r"), questions=[str(n) for n in range(14)])
    for _ in range(12):
        [request] = (await host.paused(going)).requests
        await rt.decide(request.id, host.api.Answer(request.context))
        going = rt.resume(entry, "r")
    other = await host.runtime()
    if meanwhile == "cancelled":
        await other.cancel("r")
        with pytest.raises(host.api.Stopped, match="cancelled"):
            await going
    else:
        paused = await host.paused(other.resume(entry, "r"))
        assert (await host.paused(going)).requests == paused.requests
    assert len(host.calls) == len(set(host.calls)) == 11 + (meanwhile == "resumed")
