"""What a run does, whichever back end carries it."""

import asyncio
from collections import Counter

import pytest

from tests.durable.back_ends import Gate, account


async def test_values_come_back_as_they_were(anywhere):
    host = anywhere
    result = await host.finish(host.bank.inspect, {"id": "7"})
    assert repr(result) == repr(account(host.desk, "7"))
    assert host.asked[0].context == host.api.to_json(result)
    assert host.calls == ["LookUp 7"]


async def test_an_approval_three_levels_down_releases_its_call_once(anywhere):
    host = anywhere
    assert await host.finish(host.bank.serve, {"id": "7"}) == "paid 7"
    assert host.calls == ["LookUp 7", "Pay 7 500"]
    assert Counter(host.turns) == {"Manager": 2, "Clerk": 3}
    [request] = host.asked
    assert (request.tool, request.role) == ("bank.Pay", "finance")
    assert request.context == {"id": "7", "cents": 500}


async def test_branches_wait_separately_and_usage_is_exact(anywhere):
    host = anywhere
    receipts = await host.finish(host.bank.pay_day, {"ids": ["1", "2", "3", "4"]})
    assert receipts == ("paid 1", "paid 2", "paid 3", "paid 4")
    assert len(host.calls) == len(set(host.calls)) == len(set(host.keys)) == 10
    assert len({request.id for request in host.asked}) == len(host.asked) == 5
    assert host.asked[-1].excluded == ("ann",)
    assert host.shown == ["paying"]
    usage = host.run.usage
    assert (usage.steps, usage.tool_calls, usage.agent_invocations) == (25, 10, 8)
    assert (usage.provider_calls, usage.tokens, len(host.turns)) == (20, 200, 20)


async def test_each_loop_pass_asks_anew_and_shows_once(anywhere):
    host = anywhere
    await host.finish(
        host.bank.interview,
        {"questions": ["a", "a", "b"]},
        lambda request: host.api.Answer(f"{request.context}{len(host.asked)}"),
    )
    assert host.calls == ["Note a1", "Note a2", "Note b3"]
    assert host.shown == ["next: a", "next: a", "next: b"]


async def test_a_rejection_stops_the_run(anywhere):
    host = anywhere
    no = host.api.Reject(by="ann", comment="not today")
    with pytest.raises(host.api.Stopped, match="rejected: not today"):
        await host.finish(host.bank.confirm, {"line": "a"}, lambda _: no)
    assert host.calls == ["Note a"]


async def test_a_model_is_told_of_a_rejection(anywhere):
    host = anywhere
    no = host.api.Reject(by="ann", roles=["finance"], comment="too much")
    told = await host.finish(host.bank.serve, {"id": "7"}, lambda _: no)
    assert told.startswith("Not run") and "too much" in told
    assert host.calls == ["LookUp 7"]


async def test_the_initiator_and_earlier_approvers_are_refused(anywhere):
    host, people = anywhere, iter(["ivy", "ann", "ann", "ivy", "bob"])
    decision = await host.finish(
        host.bank.four_eyes,
        {},
        lambda _: host.api.Approve(by=next(people)),
        initiator="ivy",
    )
    assert decision == "approved"
    assert [r.context for r in host.asked] == ["first"] * 2 + ["second"] * 3


async def test_an_unanswered_request_expires(anywhere):
    assert await anywhere.finish(anywhere.bank.hurry, {}, lambda _: None) == "expired"


async def test_a_budget_holds_across_waits(anywhere):
    host = anywhere
    with pytest.raises(host.api.BudgetExceeded, match="max_tool_calls of 2"):
        await host.finish(
            host.bank.interview,
            {"questions": ["a", "b", "c"]},
            lambda request: host.api.Answer(request.context),
            limits=host.api.Limits(max_tool_calls=2),
        )
    assert host.calls == ["Note a", "Note b"]


async def test_branches_cannot_overspend(anywhere):
    host, limits = anywhere, anywhere.api.Limits(max_tool_calls=5)
    with pytest.raises(host.api.BudgetExceeded):
        await host.finish(
            host.bank.note_all, {"lines": list("abcdefgh")}, limits=limits
        )
    assert len(host.calls) <= host.run.usage.tool_calls == 5


async def test_a_caught_failure_of_a_group_stays_the_same(anywhere):
    host = anywhere
    host.before["b"] = host.api.Unavailable("the log is gone")

    def person(request):
        return host.api.Answer(request.context) if request.kind == "ask" else None

    excuse = await host.finish(host.bank.try_all, {"lines": ["a", "b", "c"]}, person)
    assert "the log is gone" in excuse
    assert "Note b" in host.calls and len(host.calls) == len(set(host.calls))


@pytest.mark.parametrize("family", ["BusinessError", "Unavailable"])
async def test_a_failure_keeps_its_family_and_line(anywhere, family):
    host, kind = anywhere, getattr(anywhere.api, family)
    host.before["7"] = kind("closed")
    with pytest.raises(kind, match=r"^bank\.tb:\d+: .*closed"):
        await host.finish(host.bank.fetch, {"id": "7"})


@pytest.mark.parametrize(("idempotent", "calls"), [(False, 1), (True, 2)])
async def test_a_timeout_is_unknown_after_its_attempts(anywhere, idempotent, calls):
    host = anywhere
    host.before["7"] = Gate()
    host.handler_options = {"timeout": 0.05, "idempotent": idempotent, "attempts": 2}
    with pytest.raises(host.api.OutcomeUnknown):
        await host.finish(host.bank.fetch, {"id": "7"})
    assert host.calls == ["LookUp 7"] * calls and len(set(host.keys)) == 1


async def test_a_provider_retry_is_counted_and_not_replayed(anywhere):
    host = anywhere
    host.before["Clerk"] = lambda: fail_once(host.before.pop("Clerk"))

    async def fail_once(_):
        raise host.api.ProviderError("busy", retry_after=0.01)

    assert await host.finish(host.bank.serve, {"id": "7"}) == "paid 7"
    assert host.run.usage.provider_calls == len(host.turns) == 6


async def test_open_requests_come_together_and_settle_in_any_order(durable):
    host, entry = durable, durable.bank.confirm_all
    paused = await host.paused(host.start(entry, lines=["a", "b", "c"]))
    a, b, c = paused.requests
    assert [request.context for request in paused.requests] == ["a", "b", "c"]
    await host.decide(c, a)
    assert (await host.paused(host.resume(entry))).requests == (b,)
    assert list(await host.run.requests(run_id="r")) == [b]
    await host.decide(b)
    assert await host.resume(entry) == ("a approved", "b approved", "c approved")
    assert len(host.calls) == 6


async def test_a_decision_counts_once_and_only_from_the_right_role(durable):
    host, api = durable, durable.api
    [request] = (await host.paused(host.start(host.bank.serve, id="7"))).requests
    rt = await host.runtime()
    for wrong in (api.Approve(by="eve"), api.Answer("yes"), api.Approve(by=" ")):
        with pytest.raises(api.DecisionRefused):
            await rt.decide(request.id, wrong)
    assert await rt.request(request.id) == request
    await host.decide(request)
    for id in (request.id, f"{request.id}.9", "nothing"):
        with pytest.raises(api.DecisionRefused):
            await rt.decide(id, api.Reject(by="bob", roles=["finance"]))
    assert await host.resume(host.bank.serve) == "paid 7"


async def test_the_inbox_filters_by_label(durable):
    host = durable
    rt = await host.runtime()
    for id, tenant in [("r1", "a"), ("r2", "ab"), ("r3", "a")]:
        run = rt.for_run(id=id, labels={"tenant": tenant, "desk": "x"})
        await host.paused(host.bank.confirm(run, line=id))
    assert [r.run_id for r in await rt.requests(labels={"tenant": "a"})] == ["r1", "r3"]
    assert len(await rt.requests(labels={"desk": "x"})) == 3
    assert not await rt.requests(labels={"tenant": "a", "desk": "y"})


async def test_the_same_call_continues_a_run_and_then_repeats_its_outcome(durable):
    host, entry = durable, durable.bank.confirm
    first = await host.paused(host.start(entry, line="a"))
    assert (await host.paused(host.start(entry, line="a"))).requests == first.requests
    await host.decide(*first.requests)
    assert await host.start(entry, line="a") == "a approved"
    assert await host.start(entry, line="a") == await host.resume(entry) == "a approved"
    assert host.calls == ["Note a", "Note a approved"]
    assert host.run.usage.tool_calls == 2


async def test_an_id_belongs_to_one_run(durable):
    host, bank = durable, durable.bank
    await host.start(bank.fetch, id="7")
    rt = await host.runtime()
    for other in (
        lambda: bank.fetch(rt.for_run(id="r"), id="8"),
        lambda: bank.inspect(rt.for_run(id="r"), id="7"),
        lambda: bank.fetch(rt.for_run(id="r", initiator="eve"), id="7"),
        lambda: bank.fetch(rt.for_run(id="r", labels={"tenant": "b"}), id="7"),
        lambda: rt.resume(bank.inspect, "r"),
    ):
        with pytest.raises(host.api.RunConflict):
            await other()
    with pytest.raises(host.api.UnknownRun, match="nothing"):
        await rt.resume(bank.fetch, "nothing")
    assert host.calls == ["LookUp 7"]


async def test_a_running_run_cannot_be_started_again(durable):
    host = durable
    gate = host.before["7"] = Gate()
    running = await gate.holding(host.start(host.bank.fetch, id="7"))
    with pytest.raises(host.api.RunConflict, match="running"):
        await host.start(host.bank.fetch, id="7")
    gate.opened.set()
    await running
    assert host.calls == ["LookUp 7"]


async def test_a_decision_made_while_the_run_is_driven_is_not_lost(durable):
    host, entry = durable, durable.bank.confirm_all
    gate = host.before["b"] = Gate()
    running = await gate.holding(host.start(entry, lines=["a", "b"]))
    rt = await host.runtime()
    async with asyncio.timeout(60):
        while not (requests := await rt.requests()):
            await asyncio.sleep(0.01)
    await host.decide(*requests)
    gate.opened.set()
    assert [r.context for r in (await host.paused(running)).requests] == ["b"]
    assert "Note a approved" in host.calls


async def test_a_failed_group_withdraws_its_requests(durable):
    host, entry = durable, durable.bank.confirm_all
    a, b = (await host.paused(host.start(entry, lines=["a", "b"]))).requests
    rt = await host.runtime()
    await rt.decide(a.id, host.api.Reject(by="ann"))
    with pytest.raises(host.api.Stopped):
        await host.resume(entry)
    assert not await rt.requests()
    with pytest.raises(host.api.DecisionRefused):
        await host.decide(b)


async def test_a_provider_failure_is_retried_at_that_turn(durable):
    host = durable
    host.before["Clerk"] = host.api.ProviderError("down")
    with pytest.raises(host.api.ProviderError, match="down"):
        await host.start(host.bank.serve, id="7")
    host.before.clear()
    await host.decide(*(await host.paused(host.resume(host.bank.serve))).requests)
    assert await host.resume(host.bank.serve) == "paid 7"
    assert Counter(host.turns) == {"Manager": 2, "Clerk": 4}
    assert host.run.usage.provider_calls == 6


async def test_a_failed_call_is_retried_only_on_request(durable):
    host, entry = durable, durable.bank.fetch
    host.before["7"] = host.api.Unavailable("down")
    with pytest.raises(host.api.HandlerError):
        await host.start(entry, id="7")
    host.before.clear()
    with pytest.raises(host.api.HandlerError, match="down"):
        await host.resume(entry)
    assert len(host.calls) == 1
    assert (await host.resume(entry, retry=True)).id == "7"
    assert host.run.usage.tool_calls == len(host.calls) == 2
    assert host.keys[0] == host.keys[1]


async def test_an_operator_supplies_or_retries_an_unknown_call(durable):
    host, entry, api = durable, durable.bank.fetch, durable.api
    host.before["7"] = api.OutcomeUnknown("the line dropped")
    for id in ("r", "r2"):
        with pytest.raises(api.OutcomeUnknown):
            await host.start(entry, id, id="7")
    host.before.clear()
    with pytest.raises(api.OutcomeUnknown) as unknown:
        await host.resume(entry)
    [position] = unknown.value.positions
    with pytest.raises(api.InvalidValue):
        await host.run.supply("r", position, {"id": 8})
    await host.run.supply("r", position, account(host.desk, "8"))
    assert await host.resume(entry) == account(host.desk, "8")
    assert len(host.calls) == 2
    assert await host.resume(entry, "r2", retry=True) == account(host.desk, "7")
    assert len(host.calls) == 3


async def test_a_cancel_can_hold_only_while_nothing_has_moved(durable):
    host, entry = durable, durable.bank.confirm
    [request] = (await host.paused(host.start(entry, line="a"))).requests
    await host.paused(host.start(entry, "other", line="b"))
    rt = await host.runtime()
    commits = (await rt.store.run("r")).commits
    with pytest.raises(host.api.RunConflict, match="no longer just waiting"):
        await rt.store.cancel(rt.setup, "r", idle_at=commits - 1)
    await host.decide(request)
    with pytest.raises(host.api.RunConflict):
        await rt.store.cancel(rt.setup, "r", idle_at=commits)
    assert (await rt.store.summary("r")).status != "cancelled"
    await rt.store.cancel(rt.setup, "other", idle_at=commits)
    assert (await rt.store.summary("other")).status == "cancelled"


async def test_a_cancelled_run_is_over(durable):
    host, entry = durable, durable.bank.confirm
    [request] = (await host.paused(host.start(entry, line="a"))).requests
    rt = await host.runtime()
    await rt.cancel("r")
    assert not await rt.requests()
    with pytest.raises(host.api.DecisionRefused):
        await host.decide(request)
    with pytest.raises(host.api.Stopped, match="cancelled"):
        await host.resume(entry, retry=True)
    assert host.calls == ["Note a"]
