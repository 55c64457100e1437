"""A session keeps a conversation and the calls so far, on every store."""

import asyncio

import pytest

from tests.durable.back_ends import Gate


def roles(messages):
    return "".join(message["role"][0] for message in messages)


async def test_each_turn_sees_those_before_it_and_only_its_own(shop):
    await shop.chat("find 7")
    await shop.chat("hello", session="other")
    await shop.chat("hello")
    assert list(map(roles, shop.requests)) == ["u", "uat", "u", "uatau"]
    session = await shop.back_end.store().session("chat")
    assert session.messages == shop.run.messages(shop.shop.Assistant)
    assert session.messages[:5] == list(shop.requests[-1])
    assert session.messages[2]["files"][0]["name"] == "a.png"
    assert session.last_run == shop.run.id
    with pytest.raises(shop.api.UnknownRun, match="no session"):
        await shop.run.store.session("nothing")


async def test_a_cap_covers_the_whole_session(shop):
    told = [await shop.chat("refund 40") for _ in range(3)]
    assert told[:2] == ['"sent 40"'] * 2 and "Over the cap." in told[2]
    assert await shop.chat("refund 40", session="other") == '"sent 40"'


async def test_a_session_belongs_to_its_first_runs_labels_and_initiator(shop):
    await shop.chat("hello", labels={"tenant": "a"}, initiator="ann")
    for labels, initiator in [({"tenant": "b"}, "ann"), ({"tenant": "a"}, None)]:
        with pytest.raises(shop.api.RunConflict, match="belongs to other"):
            await shop.chat("hello", labels=labels, initiator=initiator)
    assert len(shop.requests) == 1


async def test_a_pause_keeps_the_session_until_its_run_ends(shop):
    await shop.chat("hello")
    [request] = (await shop.paused(shop.chat("refund 60", id="r"))).requests
    with pytest.raises(shop.api.RunConflict, match="has not ended, r"):
        await shop.chat("hello")
    for by in ("ann", "bob"):
        await shop.run.decide(request.id, shop.api.Approve(by=by, roles=["finance"]))
    assert await shop.chat("refund 60", id="r") == '"sent 60"'
    await shop.chat("hello")
    assert roles(shop.requests[-1]) == "uauatau"
    await shop.testing.replay(await shop.run.store.run("r"))


async def test_a_cancelled_turn_stays_in_the_conversation(shop):
    await shop.paused(shop.chat("refund 60", id="r"))
    await shop.run.cancel("r")
    assert await shop.chat("refund 50") == '"sent 50"'
    assert roles(shop.requests[-2]) == "uatu"


async def test_a_failed_turn_is_kept_and_can_be_retried_until_the_next(shop):
    async def fail_after_the_call():
        if shop.requests[-1][-1]["role"] == "tool":
            raise shop.api.ProviderError("down")

    for run_id in ("r", "r2"):
        shop.before["Assistant"] = fail_after_the_call
        with pytest.raises(shop.api.ProviderError):
            await shop.chat("refund 40", id=run_id)
        shop.before.clear()
        if run_id == "r":
            assert roles((await shop.run.store.session("chat")).messages) == "uat"
            assert await shop.resume(shop.shop.Assistant) == '"sent 40"'
    assert "Over the cap." in await shop.chat("refund 40")
    assert roles(shop.requests[-2]) == "uatauatu"
    with pytest.raises(shop.api.RunConflict, match="a later run"):
        await shop.resume(shop.shop.Assistant, "r2", retry=True)
    assert len(shop.calls) == 2


async def test_of_turns_that_start_together_one_goes_on(sql_shop):
    host, gate = sql_shop, Gate()
    host.before["Assistant"] = gate
    turns = [asyncio.ensure_future(host.chat("hello")) for _ in range(4)]
    while sum(turn.done() for turn in turns) < 3:
        await asyncio.sleep(0.01)
    gate.opened.set()
    outcomes = await asyncio.gather(*turns, return_exceptions=True)
    assert sum(isinstance(o, host.api.RunConflict) for o in outcomes) == 3
    assert len(await host.run.store.runs(session="chat")) == 1


async def test_a_session_outlasts_its_pruned_runs(sql_shop):
    host = sql_shop
    await host.chat("find 7")
    await host.chat("refund 50")
    await host.chat("refund 50")
    assert await host.run.store.prune(before=float("inf")) == 3
    assert "Over the cap." in await host.chat("refund 1")
    assert host.requests[-1][2]["files"] == host.requests[1][2]["files"]


@pytest.mark.parametrize("carrier", ["session", "host"])
async def test_a_turn_writes_and_reads_no_more_than_the_first(sql_shop, carrier):
    host, moved = sql_shop, []
    host.options["provider"] = host.testing.Scripted(lambda _: "Yes. " * 100)
    rt, agent, history = await host.runtime(), host.shop.Assistant, []
    if carrier == "host":  # a history carries no calls, so its agent has no cap
        agent = host.bank.Reader
        rt = await super(type(host), host).runtime()
    storage, encode = (
        rt.store.storage,
        host.desk.module("runtime.durable.encoding").encode,
    )
    write, chain = storage.write, storage.chain

    def counted_write(change, **how):
        moved[-1] += len(encode(change))
        return write(change, **how)

    async def counted_chain(*arguments):
        moved[-1] += len(encode(links := await chain(*arguments)))
        return links

    storage.write, storage.chain = counted_write, counted_chain
    for turn in range(30):
        moved.append(0)
        if carrier == "host":
            run = rt.for_run(id=f"t{turn}", history={agent: history})
            await agent(run).run(id=str(turn))
        else:
            run = rt.for_run(id=f"t{turn}", session="chat")
            await agent(run).run(message=str(turn))
        history = run.messages(agent)
    assert len(history) == 60 and moved[-1] < 1.1 * moved[2]
    await rt.store.prune(before=(await rt.store.summary("t29")).updated)
    stored = await host.back_end.store().run("t29")
    assert list(stored.pin.history.values()) == [history[:-2]]


async def test_a_run_with_a_pruned_runs_id_does_not_take_its_place(sql_shop):
    host = sql_shop
    for told in ("sent 50", "sent 50", "Over the cap."):
        assert told in await host.chat("refund 50", id="r")
        assert await host.run.store.prune(before=float("inf")) == 1


@pytest.mark.parametrize("order", ["supply cancel", "cancel supply"])
async def test_a_cancelled_runs_supplied_call_is_completed(shop, order):
    once = 'not any([c.result == "paid" for c in completed(Send)])'
    host = shop.deploy(("sum([c.amount for c in calls(Send)]) + amount <= 100", once))
    host.before["7 40"] = OSError("the line dropped")
    with pytest.raises(host.api.OutcomeUnknown) as unknown:
        await host.chat("refund 40", id="r")
    for step in order.split():
        more = [*unknown.value.positions, "paid"] if step == "supply" else []
        await getattr(host.run, step)("r", *more)
    assert "Over the cap." in await host.chat("refund 40")
    assert host.calls == ["Send 7 40"]
    assert roles(host.requests[-2]) == "uatu"
