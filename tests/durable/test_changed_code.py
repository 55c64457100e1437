"""Resuming and replaying a run on code that has been edited since."""

import json

import pytest

from tests.durable.shop import Shop
from tests.packages import compile_tb

FIRST_NOTE = "        Note\n            with line as line\n        human.approve\n"
LAST_NOTE = 'f"{line} {approval.decision}"'


async def test_wording_and_unreachable_code_do_not_matter(host):
    paused = await host.paused(host.start(host.bank.serve, id="7"))
    new = host.deploy(
        ("module bank\n", "# Edited.\n\nmodule bank\n"),
        ("Send money.", "Transfer funds."),
        ("then pay it.", "then pay it, politely."),
        ('"begin"', '"start"'),
    )
    await new.decide(*paused.requests)
    assert await new.resume(new.bank.serve) == "paid 7"
    assert (new.calls, new.turns) == (["Pay 7 500"], ["Clerk", "Manager"])


async def test_a_run_goes_on_on_later_code_that_could_have_made_it(host, store):
    first = await host.paused(host.start(host.bank.confirm_all, lines=["a", "b"]))
    new = host.deploy((LAST_NOTE, 'f"{line}!"'))
    await new.decide(first.requests[0])
    paused = await new.paused(new.start(new.bank.confirm_all, lines=["a", "b"]))
    await new.decide(*paused.requests)
    assert await new.resume(new.bank.confirm_all) == ("a!", "b!")
    assert new.calls == ["Note a!", "Note b!"]


async def test_a_run_moves_to_an_earlier_build_only_when_told_to(host, store):
    await host.start(host.bank.fetch, "first use", id="7")
    new = host.deploy((LAST_NOTE, 'f"{line}!"'))
    paused = await new.paused(new.start(new.bank.confirm, line="a"))
    await host.decide(*paused.requests)
    with pytest.raises(host.api.CodeChanged, match=r"later build.*Confirm changed\."):
        await host.resume(host.bank.confirm)
    assert ((await store.summary("r")).status, host.calls) == ("held", ["LookUp 7"])
    assert await host.resume(host.bank.confirm, accept_changes=True) == "a approved"


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (
            "context as line",
            'context as "other"',
            'context was "a", and is now "other"',
        ),
        ("with timeout_ms as 3600000", 'with role as "boss"', "role was null, and is"),
        (FIRST_NOTE, FIRST_NOTE.replace("as line", 'as "x"'), 'Note, line was "a"'),
        (FIRST_NOTE, "        human.approve\n", "but the code makes a request"),
        (
            FIRST_NOTE,
            f'        if line == "b"\n            give "b"\n{FIRST_NOTE}',
            "without it",
        ),
    ],
    ids=["context", "role", "argument", "added", "missing"],
)
async def test_a_diverging_run_is_held_for_code_that_fits(host, store, old, new, says):
    paused = await host.paused(host.start(host.bank.confirm_all, lines=["a", "b"]))
    await host.decide(*paused.requests)
    before, edited = await store.run("r"), host.deploy((old, new))
    with pytest.raises(edited.api.Diverged) as error:
        await edited.resume(edited.bank.confirm_all, accept_changes=True)
    held = await store.run("r")
    assert says in str(error.value) and says in held.reason
    assert (edited.calls, held.status, held.records) == ([], "held", before.records)
    assert await host.resume(host.bank.confirm_all) == ("a approved", "b approved")
    assert (await store.summary("r")).reason is None


async def test_a_gated_call_is_not_released_with_other_arguments(host):
    def program(cents):
        body = f'with id as "7"\n            with cents as {cents}'
        strategy = f"strategy Go\n    uses Pay\n    do\n        Pay\n            {body}"
        return host.deploy(("strategy Hurry", f"{strategy}\n\nstrategy Hurry"))

    old, new = program(5), program(5000)
    await old.decide(*(await old.paused(old.start(old.bank.go))).requests)
    with pytest.raises(
        new.api.Diverged, match=r"context\.cents was 5, and is now 5000"
    ):
        await new.resume(new.bank.go, accept_changes=True)
    assert new.calls == []


async def test_a_gate_that_no_longer_applies_is_named(host):
    shop = Shop(host.back_end)
    [asked] = (await shop.paused(shop.chat("refund 60", id="r"))).requests
    new = shop.deploy(("when amount > 50", "when amount > 70"))
    with pytest.raises(new.api.Diverged, match=f"asked a person at {asked.source},"):
        await new.resume(new.shop.Assistant)


async def test_a_fix_and_a_retry_go_together(host):
    host.before["a approved"] = host.api.Unavailable("no spaces allowed")
    with pytest.raises(host.api.HandlerError):
        await host.finish(host.bank.confirm, {"line": "a"}, id="r")
    new = host.deploy((LAST_NOTE, '"a_approved"'))
    with pytest.raises(new.api.HandlerError, match="no spaces"):
        await new.resume(new.bank.confirm)
    result = await new.resume(new.bank.confirm, retry=True, accept_changes=True)
    assert (result, new.calls) == ("a_approved", ["Note a_approved"])


async def test_values_that_no_longer_fit_are_refused(host):
    await host.paused(host.start(host.bank.inspect, id="7"))
    await host.start(host.bank.fetch, "done", id="7")
    new = host.deploy(("    gold\n", "    platinum\n"))
    with pytest.raises(new.api.Diverged, match=r"no longer fits.*tier"):
        await new.resume(new.bank.inspect, accept_changes=True)
    with pytest.raises(new.api.CodeChanged, match="no longer fits"):
        await new.resume(new.bank.fetch, "done")


async def test_an_exported_run_replays_with_no_model_or_handlers(host, store, tmp_path):
    receipts = await host.finish(host.bank.pay_day, {"ids": ["1", "2"]}, id="r")
    await store.export("r", file := tmp_path / "r.json")
    done = len(host.calls), len(host.turns), len(host.shown)
    replayed = await host.testing.replay(file)
    assert (replayed.result, replayed.effects, replayed.changes) == (receipts, 20, [])
    assert done == (len(host.calls), len(host.turns), len(host.shown))

    harmless = host.deploy(("max_concurrency 3", "max_concurrency 1"))
    assert (await harmless.testing.replay(file)).changes == ["bank.PayDay changed"]
    for edit, says in [
        (('"end"', '"fin"'), r'^bank\.tb:\d+: run r diverges at 0\.5: .*"end".*"fin"'),
        (("give receipts", "give ids"), r'result\[0\] was "paid 1", and is now "1"'),
        (
            ("id\n            max_c", '"x"\n            max_c'),
            "turn",
        ),
    ]:
        new = host.deploy(edit)
        with pytest.raises(new.api.Diverged, match=says):
            await new.testing.replay(file)


async def test_replay_notices_a_branch_that_no_longer_fails(host, store):
    def program(divisor):
        group = (
            "strategy Go\n    takes ns as List of Int\n    do\n"
            "        parallel Invert\n            each n in ns\n"
            "            with n as n\n"
            "            max_concurrency 1\n            max_items 5\n"
            "            into xs"
        )
        added = ("strategy Hurry", f"{group}\n\nstrategy Hurry")
        return host.deploy(added, ("1 / n", f"1 / {divisor}"))

    old, new = program("n"), program("(n + 1)")
    with pytest.raises(old.api.BusinessError):
        await old.start(old.bank.go, ns=[1, 0, 2])
    assert (await old.testing.replay(await store.run("r"))).status == "failed"
    with pytest.raises(new.api.Diverged, match="BusinessError, and no longer"):
        await new.testing.replay(await new.back_end.store().run("r"))


async def test_a_missing_record_is_an_error_not_a_fresh_start(host, store, tmp_path):
    await host.finish(host.bank.confirm, {"line": "a"}, id="r")
    run = await store.run("r")
    del run.records["0.1"]
    with pytest.raises(host.api.Diverged, match=r"at 0\.1: .* which the run did not"):
        await host.testing.replay(run)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (None, "cannot read"),
        ("[", "not an exported run"),
        ("[" * 100_000, "not an exported run"),
        (json.dumps({"format": 1}), "not an exported run"),
        (json.dumps({"format": 3}), "format 3"),
    ],
    ids=["missing", "broken", "deep", "empty", "newer"],
)
async def test_a_file_that_is_no_run(host, tmp_path, text, says):
    if text:
        (tmp_path / "r.json").write_text(text, "utf-8")
    with pytest.raises(host.api.StoreError, match=says):
        await host.testing.replay(tmp_path / "r.json")


PAYS_TWICE = """
    module m
    tool Pay
        takes cents as Int
        check now() > timestamp("2020-01-01T00:00:00Z") else "Too early."
        human.approve when cents > 5
    strategy Go
        gives Int
        uses Pay
        do
            Pay(5)
            Pay(6)
            for line in ["one", "two", "three"]
                human.approve
                    with context as line
                    into approval
            give {}
    """


async def test_code_that_begins_to_read_calls_counts_each_once(tmp_path):
    async def go_on(result, begin=False):
        desk = compile_tb(PAYS_TWICE.format(result))
        m, api = desk.module("m"), desk.runtime
        store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
        handlers = [m.Pay.handler(lambda cents: paid.append(cents))]
        async with api.Runtime(handlers=handlers, store=store) as rt:
            try:
                return await (
                    m.go(rt.for_run(id="r")) if begin else rt.resume(m.go, "r")
                )
            except api.Paused as paused:
                await rt.decide(paused.requests[0].id, api.Approve(by="ann"))

    paid = []
    await go_on("0", begin=True)
    await go_on("0")
    results = [await go_on("size(completed(Pay))") for _ in range(3)]
    assert (results, paid) == ([None, None, 2], [5, 6])


SEND = "takes id as Text, amount as Decimal\n"
OTHER_CALLS = {
    "another key": (SEND, f'{SEND[:-1]}, memo as Text default ""\n'),
    "another place": (
        "give Send(id, amount)",
        "Send(id, 1)\n        give Send(id, amount)",
    ),
}


async def unknown_refund(host):
    old = Shop(host.back_end)
    old.before["7 40"] = OSError("the line dropped")
    with pytest.raises(old.api.OutcomeUnknown):
        await old.chat("refund 40", id="r")
    return old


@pytest.mark.parametrize("requeued", [False, True])
@pytest.mark.parametrize("edit", OTHER_CALLS)
async def test_other_code_retries_an_unknown_call_only_as_it_was(host, edit, requeued):
    old = await unknown_refund(host)
    if requeued:
        await old.run.requeue("r", retry=True)
    new = old.deploy(OTHER_CALLS[edit])
    with pytest.raises(new.api.Diverged):
        await new.resume(new.shop.Assistant, retry=True)
    assert new.calls == []
    old.before.clear()
    assert await old.resume(old.shop.Assistant, retry=True) == '"sent 40"'
    assert old.keys == old.keys[:1] * 2


@pytest.mark.parametrize(
    ("edit", "accepted"),
    [(("amount < 90", "amount < 80"), False), (OTHER_CALLS["another place"], True)],
)
async def test_other_code_may_retry_the_same_call_or_any_if_told(host, edit, accepted):
    new = (old := await unknown_refund(host)).deploy(edit)
    going = new.resume(new.shop.Assistant, retry=True, accept_changes=accepted)
    assert await going == '"sent 40"'
    assert (new.keys == old.keys) != accepted


@pytest.mark.parametrize(
    ("more", "held"),
    [
        (", memo as Text", True),
        (', memo as Text default "m"', False),
        (" max 9", False),
    ],
)
async def test_a_run_is_held_if_its_sessions_calls_no_longer_fit(host, more, held):
    old = Shop(host.back_end)
    await old.chat("refund 40")
    run = (await old.runtime()).for_run(id="r", session="chat")
    await run.start(old.shop.send_all, ids=[])
    memo = ', "m")' if "memo" in more else ")"
    new = old.deploy(
        (SEND, f"{SEND[:-1]}{more}\n"),
        ("Send(id, amount)", f"Send(id, amount{memo}"),
        ("Send(id, 30)", f"Send(id, 3{memo}"),
    )
    check_deploy = new.desk.module("runtime.durable.deploys").check_deploy
    obstacles = await check_deploy(new.back_end.store())
    assert ["no longer fits" in each.reason for each in obstacles] == [True] * held
    if not held:
        await new.resume(new.shop.send_all)
        assert await new.chat("refund 5") == '"sent 5"'


async def test_a_waived_call_no_longer_counts(host):
    shown = 'show\n            with message as "Now."\n        '
    edit = ("give Send(id, amount)", f"{shown}give Send(id, amount + 30)")
    new = (await unknown_refund(host)).deploy(edit)
    going = new.resume(new.shop.Assistant, retry=True, accept_changes=True)
    assert await going == '"sent 70"'
    assert await new.chat("refund 0") == '"sent 30"'


async def test_a_cancel_before_the_repeat_leaves_the_call_unknown(host):
    rt = (await unknown_refund(host)).run
    await rt.requeue("r", retry=True)
    await rt.cancel("r")
    assert await rt.store.prune(before=float("inf")) == 0
    await rt.supply("r", *(await rt.store.run("r")).unknown_calls, "sent")
    assert await rt.store.prune(before=float("inf")) == 1


async def test_an_unknown_call_keeps_its_key_through_two_deploys(host):
    second = (await unknown_refund(host)).deploy(("amount < 90", "amount < 80"))
    await (await second.runtime()).requeue("r", retry=True)
    third = second.deploy(OTHER_CALLS["another key"])
    with pytest.raises(third.api.Diverged, match="another idempotency key"):
        await third.resume(third.shop.Assistant)


async def test_a_rollback_keeps_its_sessions_caps_and_an_unknown_calls_key(host):
    await (old := Shop(host.back_end)).chat("refund 30")
    new = old.deploy(OTHER_CALLS["another key"])
    await new.chat("refund 40")
    assert "Over the cap." in await old.chat("refund 40")
    new.before["7 5"] = OSError("the line dropped")
    with pytest.raises(new.api.OutcomeUnknown):
        await new.chat("refund 5", id="r")
    with pytest.raises(old.api.Diverged):
        await old.resume(old.shop.Assistant, retry=True, accept_changes=True)


async def test_a_cancel_on_code_that_does_not_fit_tells_no_lie(host):
    new = (old := await unknown_refund(host)).deploy(OTHER_CALLS["another place"])
    rt = await new.runtime()
    await rt.cancel("r")
    kept = (await rt.store.session("chat")).messages
    assert "calls that may have acted" in kept[-1]["text"]
    await rt.supply("r", *(await rt.store.run("r")).unknown_calls, "sent")
    assert (await rt.store.session("chat")).messages == kept
    assert await old.chat("refund 50") == '"sent 50"'
    assert "Over the cap." in await old.chat("refund 20")
