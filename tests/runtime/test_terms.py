"""Pins, checks, caps, private declarations, hidden fields and answer checks."""

import asyncio
import random
from decimal import Decimal

import pytest

from tests.runtime.desk import FINANCE, Call, Desk, Give, m, refund, runtime
from tests.runtime.support import program

DONE = Give("Done.")


async def test_a_pinned_argument_is_neither_offered_nor_accepted():
    own, other = {"id": "W1"}, {"id": "W1", "customer": "c2"}
    forged = {"note": {"text": "Hi.", "author": "bob"}}
    desk = Desk(
        [
            *(Call("FindOrder", other), Call("FindOrder", own)),
            *(Call("Post", forged), Call("Post", {"note": {"text": "Hi."}}), DONE),
        ]
    )
    await desk.chat()
    assert (desk.found, desk.posted) == (
        [("c1", "W1")],
        [m.Note(author="ann", text="Hi.")],
    )
    shown = repr(desk.model.requests[-1].tools)
    assert "customer" not in shown and "author" not in shown
    assert [text.startswith("Refused") for text in desk.told()[:4]] == [1, 0, 1, 0]


async def test_automatic_selection_is_pinned_too():
    desk = Desk()
    assert (await m.Finder(desk.run).run(id="W1")).card == "4111"
    assert desk.found == [("c1", "W1")]


async def test_a_hidden_field_never_reaches_the_model():
    desk = Desk([Call("FindOrder", {"id": "W1"}), DONE])
    await desk.chat()
    assert desk.told()[0] == '{"id":"W1","paid":"100.00"}'


async def test_a_failed_check_starts_nothing_and_the_model_goes_on():
    desk = Desk([refund("31"), DONE])
    assert await desk.chat(most=30) == "Done."
    assert desk.told()[0] == "Failed: That is over your limit."
    assert [e.name for e in desk.events if e.kind == "call"] == ["m.Clerk"]
    (refusal,) = (event for event in desk.events if event.kind == "refusal")
    assert (refusal.target, refusal.detail, desk.run.usage.steps) == ("Refund", None, 1)
    assert "limit" not in repr(refusal)


async def test_a_skills_own_check_and_constraints_hold_on_every_route():
    for amount, message in (
        ("501", "too much"),
        ("-1", "at least 0"),
        ("0.001", "places"),
    ):
        desk = Desk()
        with pytest.raises(runtime.BusinessError, match=message):
            await m.refund(desk.run, id="W1", amount=Decimal(amount))
        with pytest.raises(runtime.BusinessError, match=message):
            await m.refund_one(desk.run, amount=Decimal(amount))
        with pytest.raises(runtime.BusinessError, match=message):
            await m.refund_all(desk.run, amounts=[Decimal(amount)])
        assert desk.found == []


async def test_a_cap_counts_earlier_calls_and_starts_again_with_a_run():
    for _ in range(2):
        desk = Desk([refund("40"), refund("40"), refund("40"), refund("20"), DONE])
        await desk.chat()
        assert desk.paid == [40, 40, 20]
        assert desk.told()[2] == "Failed: Only 100.00 was paid."


async def test_only_a_call_that_certainly_did_nothing_leaves_the_cap():
    async def declined(amount):
        if amount == 50:
            raise runtime.BusinessError("Declined.")

    desk = Desk(
        [refund("50"), refund("50"), refund("49"), refund("49"), DONE], pay=declined
    )
    await desk.chat()
    assert desk.paid == [49, 49]


@pytest.mark.parametrize("trace", [None, [].append], ids=["untraced", "traced"])
@pytest.mark.parametrize(
    ("raised", "counted"), [("BusinessError", 0), ("Unavailable", 0), ("TbError", 1)]
)
async def test_a_trace_changes_nothing_about_what_a_cap_counts(raised, counted, trace):
    m, runtime, _ = program("""
        module m
        tool Look
            read_only
        tool Count
            check size(calls(Look)) < 0 else f"{text(size(calls(Look)))} counted."
        skill Report
            uses Count
            do
                Count()
        skill Attempt
            uses Look, Report
            do
                Look()
            on failure business
                fallback Report
            on failure handler
                fallback Report
        """)

    def look():
        raise getattr(runtime, raised)("No.")

    handlers = [m.Look.handler(look, attempts=1), m.Count.handler(lambda: None)]
    with pytest.raises(runtime.BusinessError, match=f"{counted} counted"):
        await m.attempt(runtime.Runtime(handlers=handlers, trace=trace))


@pytest.mark.parametrize("seed", range(20))
async def test_branches_cannot_pass_a_cap_together(seed):
    rng = random.Random(seed)

    async def dawdle(_):
        for _ in range(rng.randrange(4)):
            await asyncio.sleep(0)

    desk = Desk(find=dawdle, pay=dawdle)
    with pytest.raises(runtime.BusinessError, match="Only 100"):
        await m.refund_all(desk.run, amounts=[Decimal(7)] * 50)
    assert sum(desk.paid) == 98


async def test_completed_holds_results():
    balance, wrong, right = (
        Call("Balance"),
        Call("Verify", {"code": "wrong"}),
        Call("Verify", {"code": "right"}),
    )
    desk = Desk([balance, [wrong, balance], [right, balance], DONE])
    await desk.chat()
    refused = "Failed: Verify first."
    assert desk.told()[:5] == [refused, "false", refused, "true", "12"]


async def test_what_the_host_left_out_is_named_before_any_effect():
    desk = Desk([DONE])
    run = desk.rt.for_run(history={m.Clerk: []})
    with pytest.raises(runtime.SetupError) as raised:
        await m.Clerk(run).run(message="Hi.")
    assert [problem.rpartition("for_run")[2] for problem in raised.value.problems] == [
        "(initiator=...)",
        '(labels={"customer": ...})',
        "(session=...)",
    ]
    assert desk.model.requests == []


async def test_python_needs_leave_to_call_a_private_skill():
    with pytest.raises(runtime.CallerNotAllowed, match=r"host_may_call=\[wipe\]"):
        await m.wipe(Desk().run)
    desk = Desk(host_may_call=[m.wipe])
    await m.wipe(desk.run)
    assert len(desk.posted) == 1


async def test_an_answer_that_fails_its_check_is_asked_for_again_twice():
    desk = Desk([Give("Your card."), "Your card!", DONE])
    assert await desk.chat() == "Done."
    assert "Do not speak of cards." in desk.model.requests[2].messages[-1]["text"]
    with pytest.raises(runtime.BusinessError, match="Do not speak of cards"):
        await Desk([Give("Your card.")] * 3).chat()


async def test_reads_in_one_reply_run_at_once_and_are_answered_in_order():
    ids = ["W1", "W2", "W3"]
    turns = {id: asyncio.Event() for id in [*ids, "W0"]}

    async def last_ends_first(id):
        if id != "W3":
            await turns[id].wait()
        turns[f"W{int(id[1]) - 1}"].set()
        if id == "W2":
            raise runtime.BusinessError("No such order.")

    desk = Desk(
        [[Call("FindOrder", {"id": id}) for id in ids], DONE], find=last_ends_first
    )
    await asyncio.wait_for(desk.chat(), 10)
    assert [text[:10] for text in desk.told()[:3]] == [
        '{"id":"W1"',
        "Failed: No",
        '{"id":"W3"',
    ]


async def test_reads_at_once_take_their_budget_and_report_by_the_replys_order():
    reads = [Call("FindOrder", {"id": id}) for id in "abcd"]
    desk = Desk([reads], limits=runtime.Limits(max_tool_calls=2))
    with pytest.raises(runtime.RunBudgetSpent):
        await desk.chat()
    assert [id for _, id in desk.found] == ["a", "b"]

    async def broken(id):
        for _ in range(ord("d") - ord(id)):
            await asyncio.sleep(0)
        if id != "a":
            raise OSError(id)

    desk = Desk([reads], find=broken)
    with pytest.raises(runtime.HandlerError, match="OSError: b") as raised:
        await desk.chat()
    assert raised.value.positions == ("0.3", "0.4", "0.5")


async def test_a_model_is_told_of_an_edit_and_of_a_rejection():
    edit = runtime.Approve(**FINANCE, edits={"amount": "19.00"})
    no = runtime.Reject(**FINANCE, comment="Not twice.")
    desk = Desk([refund("60"), refund("60"), DONE], edit, no)
    await desk.chat()
    edited, rejected, _ = desk.told()
    assert edited.endswith('{"amount":"19.00"}')
    assert rejected == "Not run: the approval of Refund was rejected: Not twice."
    assert (desk.paid, desk.asked[0].summary) == ([19], "Refund 60")


async def test_a_result_is_kept_wherever_completed_may_stand():
    seen = "[c.result for c in completed(Look)]"
    m, runtime, testing = program(f"""
        module m
        tool Look
            gives Int
            check size(calls(Look)) < 5 else "Enough."
        tool Use
            takes total as Int
        tool Checked
            check {seen} == [7] else "Look first."
        agent InPin
            gives Int
            responsibility "Go."
            uses Look
            uses Use
                with total as sum({seen})
        agent InCheck
            gives Int
            responsibility "Go."
            uses Look, Checked
        agent InAnswer
            gives Int
            responsibility "Go."
            uses Look
            check {seen} == [result] else "Look first."
        strategy InBody
            gives Int
            uses Look
            do
                Look()
                give sum({seen})
        """)
    used = []
    handlers = [
        m.Look.handler(lambda: 7),
        m.Use.handler(lambda total: used.append(total)),
        m.Checked.handler(lambda: used.append("checked")),
    ]
    scripts = {m.InPin: ["Look", "Use"], m.InCheck: ["Look", "Checked"]}
    for agent, names in (scripts | {m.InAnswer: ["Look"]}).items():
        model = testing.Scripted([*map(testing.Call, names), testing.Give(7)])
        assert (
            await agent(runtime.Runtime(handlers=handlers, provider=model)).run() == 7
        )
    assert await m.in_body(runtime.Runtime(handlers=handlers)) == 7
    assert used == [7, "checked"]
