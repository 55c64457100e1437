"""Business data, terms and undos, across pauses and restarts on every back end."""

import asyncio
from decimal import Decimal

import pytest

from tests.durable.back_ends import Gate
from tests.durable.shop import Shop


def finance(host, by, **more):
    return host.api.Approve(by=by, roles=["finance"], **more)


async def test_every_type_comes_back_as_it_was(any_shop):
    host, order = any_shop, any_shop.order("7")
    result = await host.finish(host.shop.review, {"given": order})
    assert repr(result) == repr((order, order)) and result == (order, order)
    assert list(result[1].stock) == ["z", "a"] and str(result[1].paid) == "12.50"
    assert host.asked[0].context == host.api.to_json(order)
    assert host.calls == ["Find 7"]


async def test_a_cap_holds_in_a_wide_parallel(any_shop):
    host = any_shop
    receipts = await host.finish(host.shop.send_all, {"ids": list("abcdefghijkl")})
    assert sorted(receipts) == ["refused"] * 9 + ["sent 30"] * 3
    assert len(host.calls) == 3


async def test_two_people_approve_what_one_of_them_corrected(any_shop):
    host = any_shop
    responses = iter(
        [
            finance(host, "ann"),
            finance(host, "bob", edits={"amount": "95"}),
            finance(host, "bob", edits={"amount": "60.001"}),
            finance(host, "bob", edits={"amount": "60.10"}),
            finance(host, "Bob"),
            finance(host, "cy"),
        ]
    )
    arguments = {"id": "7", "amount": Decimal(80)}
    result = await host.finish(host.shop.refund, arguments, lambda _: next(responses))
    assert (result, host.calls) == ("sent 60.10", ["Send 7 60.10"])
    assert [r.context["amount"] for r in host.asked] == ["80"] * 4 + ["60.10"] * 2
    assert [a.by for a in host.asked[-1].approvals] == ["bob"]


async def test_a_typed_answer_is_checked_where_it_is_given(any_shop):
    host, answers = any_shop, iter(
        [("1.50", []), ("much", ["sales"]), ("1.50", ["sales"])]
    )

    def person(request):
        value, roles = next(answers)
        return host.api.Answer(value, by="ann", roles=roles)

    assert str(await host.finish(host.shop.quote, {}, person)) == "1.50"
    assert len(host.asked) == 3


async def test_undos_run_newest_first_after_a_late_rejection(any_shop):
    host, no = any_shop, any_shop.api.Reject(by="ann")
    with pytest.raises(host.api.Stopped, match="rejected"):
        await host.finish(host.shop.book, {"ids": ["a", "b"]}, lambda _: no)
    assert host.calls == ["Post a", "Post b", "Reverse entry b", "Reverse entry a"]


async def test_a_cancelled_run_lists_the_undos_that_it_owes(shop):
    await shop.paused(shop.start(shop.shop.book, ids=["a", "b"]))
    await shop.run.cancel("r")
    run = await shop.run.store.run("r")
    assert [(o.tool, o.arguments["entry"]) for o in run.owed.values()] == [
        ("shop.Reverse", "entry a"),
        ("shop.Reverse", "entry b"),
    ]
    assert shop.calls == ["Post a", "Post b"]


async def test_a_failure_that_ran_undos_is_final(shop):
    shop.before["b"] = shop.api.Unavailable("down")
    with pytest.raises(shop.api.Unavailable):
        await shop.start(shop.shop.book, ids=["a", "b"])
    shop.before.clear()
    with pytest.raises(shop.api.Unavailable):
        await shop.resume(shop.shop.book, retry=True)
    assert shop.calls == ["Post a", "Post b", "Reverse entry a"]
    run = await shop.run.store.run("r")
    assert (run.owed, (await shop.testing.replay(run)).status) == ({}, "failed")


async def test_approvals_at_once_all_count(shop):
    going = shop.start(shop.shop.refund, id="7", amount=Decimal(60))
    [request] = (await shop.paused(going)).requests
    stores = [shop.back_end.store() for _ in range(3)]
    decided = await asyncio.gather(
        *(
            store.decide(shop.run.setup, request.id, finance(shop, by))
            for store, by in zip(stores, ("ann", "bob", "cy"), strict=True)
        ),
        return_exceptions=True,
    )
    states = sorted(getattr(each, "state", "refused") for each in decided)
    assert states == ["open", "refused", "settled"]
    assert await shop.resume(shop.shop.refund) == "sent 60"


async def test_an_inline_approval_adds_to_a_stored_one(sql_shop):
    host = sql_shop

    async def person(request):
        if request.approvals:
            await (await host.runtime()).decide(request.id, finance(host, "bob"))
            await asyncio.Event().wait()
        return finance(host, "ann")

    rt = await host.runtime(human=person)
    assert await host.shop.refund(rt, id="7", amount=Decimal(60)) == "sent 60"


async def test_the_time_is_read_once(sql_shop):
    host = sql_shop
    host.options["clock"] = clock = host.testing.FakeClock()
    began, run = clock.now(), (await host.runtime()).for_run(id="r", initiator="ann")
    paused = await host.paused(host.shop.stamp(run))
    clock.advance(100)
    await host.decide(*paused.requests)
    times = await host.resume(host.shop.stamp)
    assert [time.timestamp() - began for time in times] == [0, 100]
    assert (await host.testing.replay(await run.store.run("r"))).result == times


async def test_a_retry_runs_its_checks_afresh(sql_shop):
    host, entry = sql_shop, sql_shop.shop.send_all
    other = Gate()

    async def fail_last():
        await other.reached.wait()
        raise host.api.Unavailable("down")

    host.before |= {"a 30": fail_last, "b 30": other}
    other.opened.set()
    with pytest.raises(host.api.Unavailable):
        await host.start(entry, ids=["a", "b"])
    host.before.clear()
    assert await host.resume(entry, retry=True) == ("sent 30", "sent 30")
    run = await host.run.store.run("r")
    sends = [fact.position for fact in run.facts if fact.name == "shop.Send"]
    assert len(sends) == 3 and sends[0] == sends[2]
    assert [e.kind for e in run.retried[sends[0]]] == ["Unavailable"]


async def test_reads_that_ran_at_once_resume_where_each_was(sql_shop):
    host, gate = sql_shop, Gate()
    host.options["trace"] = lambda event: None  # so each result is stored as it comes
    host.before["1"] = gate
    task = await gate.holding(host.start(host.shop.Assistant, message="find 1 2"))
    store = host.run.store
    while not any(
        r.read_only and r.ended for r in (await store.run("r")).records.values()
    ):
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert (await store.summary("r")).status == "interrupted"
    host.before.clear()
    await host.resume(host.shop.Assistant)
    assert sorted(host.calls) == ["Find 1", "Find 1", "Find 2"]


async def test_a_run_that_ran_out_of_time_undoes_and_replays(sql_shop):
    host, entry = sql_shop, sql_shop.shop.book
    host.options["clock"] = clock = host.testing.FakeClock()
    host.options["limits"] = host.api.Limits(max_run_ms=60_000)

    async def slowly():
        clock.advance(61)

    host.before["a"] = slowly
    for _ in range(2):
        with pytest.raises(host.api.BudgetExceeded, match="max_run_ms"):
            await host.start(entry, ids=["a", "b"])
    assert host.calls == ["Post a", "Reverse entry a"]
    assert (await host.testing.replay(await host.run.store.run("r"))).status == "failed"


@pytest.mark.parametrize("remedy", ["supply", "retry"])
async def test_a_body_whose_time_ran_out_does_not_finish_after_a_kill(host, remedy):
    """Its last effect is recorded, so only the undo's record says that it failed."""
    steps = (
        'bind entry = Post("a")',
        "    undo Reverse(entry)",
        "show",
        '    with message as "hi"',
    )
    body = "".join(f"        {step}\n" for step in steps)
    strategy = f"strategy Late\n    uses Post, Reverse\n    do\n{body}"
    shop = Shop(host.back_end).deploy(("strategy Book", f"{strategy}\nstrategy Book"))

    async def until_the_alarm(message):
        shop.run._latest.budget.alarm.reschedule(0)
        await asyncio.Event().wait()

    limits = shop.api.Limits(max_run_ms=60_000)
    shop.options |= {"show": until_the_alarm, "limits": limits}
    gate = shop.before["entry a"] = Gate()
    (running := await gate.holding(shop.start(shop.shop.late))).cancel()
    await asyncio.wait([running])
    shop.before.clear()
    run = await shop.run.store.run("r")
    await shop.testing.replay(run)
    if remedy == "supply":
        await shop.run.supply("r", *run.unknown_calls, None)
    with pytest.raises(shop.api.RunBudgetSpent, match="max_run_ms"):
        await shop.resume(shop.shop.late, retry=remedy == "retry")
    assert shop.calls == ["Post a", *["Reverse entry a"] * (1 + (remedy == "retry"))]
    run = await shop.run.store.run("r")
    assert (run.owed, (await shop.testing.replay(run)).status) == ({}, "failed")


async def test_later_code_cannot_go_on_with_work_that_may_be_undone(host):
    old = Shop(host.back_end).deploy(
        (
            "undo Reverse(entry)\n",
            "undo Reverse(entry)\n            bind n = 1 / (size(id) - 1)\n",
        )
    )
    old.handler_options = {"idempotent": True}
    gate = old.before["entry a"] = Gate()
    (running := await gate.holding(old.start(old.shop.book, ids=["a", "b"]))).cancel()
    await asyncio.wait([running])
    new = old.deploy()
    new.handler_options = old.handler_options
    with pytest.raises(new.api.Diverged, match="began this undo"):
        await new.resume(new.shop.book)
    assert new.calls == []


POST_ALL = """strategy PostAll
    uses Post, Reverse
    do
        bind entry = Post("first")
            undo Reverse(entry)
        parallel Post
            each id in ["a", "b"]
            with id as id
            max_concurrency 2
            max_items 2
            into entries

strategy Book"""


async def both_cut_short(shop, second, **options):
    host, together = shop.deploy(("strategy Book", POST_ALL)), asyncio.Barrier(2)

    async def failing(error):
        await together.wait()
        raise error

    host.options |= options
    host.before["a"] = lambda: failing(OSError("the line dropped"))
    host.before["b"] = lambda: failing(second(host))
    with pytest.raises(host.api.OutcomeUnknown):
        await host.start(host.shop.post_all)
    host.before.clear()
    host.calls.clear()
    return host


async def test_a_retry_repeats_an_unknown_call_beside_a_failed_branch(sql_shop):
    host = await both_cut_short(sql_shop, lambda h: h.api.BusinessError("Declined."))
    with pytest.raises(host.api.BusinessError, match="Declined"):
        await host.resume(host.shop.post_all, retry=True)
    assert host.calls == ["Post a", "Reverse entry first"]
    assert (await host.testing.replay(await host.run.store.run("r"))).status == "failed"


async def test_a_refused_retry_leaves_every_branch_unknown(sql_shop):
    limits = sql_shop.deploy(("strategy Book", POST_ALL)).api.Limits(max_tool_calls=3)
    host = await both_cut_short(sql_shop, lambda _: OSError("gone"), limits=limits)
    with pytest.raises(host.api.OutcomeUnknown):
        await host.resume(host.shop.post_all, retry=True)
    unknown = (await host.run.store.run("r")).unknown_calls
    assert (len(unknown), host.calls) == (2, [])
    for position in unknown:
        await host.run.supply("r", position, "entry")
    await host.resume(host.shop.post_all)
    assert host.calls == []
