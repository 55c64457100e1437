"""People, inline. Pausing is tested with the stores."""

import asyncio

import pytest

from tests.runtime.support import program

m, rt, kit = program("""
    module m
    tool Pay
        description "Pay."
        takes cents as Int
        takes team as Text
        gives Int
        human.approve
            with role as team ++ "-lead"
            with distinct_from as "initiator"
    skill PayOps
        description "Pay."
        takes cents as Int
        gives Int
        uses Pay
        do
            Pay
                with cents as cents
                with team as "ops"
                into paid
            give paid
    agent Payer
        gives Text
        responsibility "Pay."
        uses Pay
        uses PayOps
    skill Sign
        takes n as Int
        gives Approval
        do
            human.review
                with context as n
                with timeout_ms as 60000
                with distinct_from as "previous"
                into signed
                on rejected
                    give signed
            give signed
    skill Signs
        takes ns as List of Int
        gives List of Approval
        uses Sign
        do
            parallel Sign
                each n in ns
                with n as n
                max_concurrency 1
                max_items 9
                into all
            give all
    strategy Rounds
        takes rounds as List of List of Int
        uses Signs
        do
            for ns in rounds
                Signs
                    with ns as ns
    strategy Nested
        takes groups as List of List of Int
        uses Signs
        do
            parallel Signs
                each ns in groups
                with ns as ns
                max_concurrency 1
                max_items 9
                into all
    strategy Greet
        do
            ask
                with prompt as "Name?"
                into name
            show
                with message as "Hello " ++ name
    """)
LEAD = rt.Approve(by="lead-1", roles=["ops-lead"])


class Desk:
    def __init__(self, *responses, **options):
        self.asked, self.paid, waiting = [], [], list(responses)

        def human(request):
            self.asked.append(request)
            return waiting.pop(0)

        pay = m.Pay.handler(lambda cents, team: self.paid.append(cents) or cents)
        runtime = rt.Runtime(handlers=[pay], **{"human": human} | options)
        self.run = runtime.for_run(initiator="user-1", labels={"tenant": "t"})


async def test_the_approver_sees_the_exact_arguments_and_releases_one_call():
    call = kit.Call("Pay", {"cents": 5, "team": "ops"})
    model = kit.Scripted([call, call, kit.Give("done")])
    no = rt.Reject(by="lead-1", roles=["ops-lead"], comment="once is enough")
    desk = Desk(LEAD, no, provider=model)
    assert await m.Payer(desk.run).run() == "done"
    first, second = desk.asked
    assert (first.context, first.tool) == ({"cents": 5, "team": "ops"}, "m.Pay")
    assert (first.role, first.labels) == ("ops-lead", {"tenant": "t"})
    assert (desk.paid, desk.run.usage.tool_calls) == ([5], 1)
    assert first.id != second.id
    assert "once is enough" in model.requests[2].messages[-1]["text"]


async def test_a_rejection_stops_the_run_if_the_model_did_not_choose_the_tool():
    model = kit.Scripted([kit.Call("PayOps", {"cents": 5})])
    desk = Desk(rt.Reject(by="lead-1", roles=["ops-lead"]), provider=model)
    with pytest.raises(rt.Stopped, match="approval of Pay was rejected"):
        await m.Payer(desk.run).run()
    assert desk.paid == []


@pytest.mark.parametrize(
    "wrong",
    [
        rt.Approve(by="lead-1"),
        rt.Approve(by="lead-1", roles="ops-leads"),
        rt.Approve(by=" USER-1", roles=["ops-lead"]),
        rt.Approve(by=" ", roles=["ops-lead"]),
        rt.Reject(by="someone"),
        rt.Answer("yes"),
        True,
        None,
    ],
)
async def test_a_wrong_response_is_refused_and_the_third_fails_the_run(wrong):
    desk = Desk(wrong, wrong, LEAD, wrong, wrong, wrong)
    assert await m.pay_ops(desk.run, cents=5) == 5
    assert [bool(request.refusal) for request in desk.asked] == [False, True, True]
    with pytest.raises(rt.AuthorityError):
        await m.pay_ops(desk.run, cents=6)
    assert desk.paid == [5]


async def test_previous_means_earlier_and_never_a_sibling():
    a, b = rt.Approve(by="a"), rt.Approve(by="b")
    desk = Desk(a, a, a, b)
    await m.rounds(desk.run, rounds=[[1, 2], [3]])
    assert [request.excluded for request in desk.asked] == [(), (), ("a",), ("a",)]


async def test_a_handled_rejection_is_an_approval_record():
    desk = Desk(rt.Reject(by="a", roles=["x"], comment="no"), clock=kit.FakeClock(0))
    assert await m.sign(desk.run, n=1) == rt.Approval(
        decision="rejected",
        request_id=desk.asked[0].id,
        run_id=desk.run.id,
        accepted_at="1970-01-01T00:00:00.000+00:00",
        subject_ref="a",
        comment="no",
        attested_roles=["x"],
    )
    assert desk.asked[0].kind == "review"


async def test_a_late_decision_is_an_expiry():
    clock = kit.FakeClock()
    desk = Desk(human=lambda request: clock.advance(60) or LEAD, clock=clock)
    with pytest.raises(rt.Stopped, match="expired"):
        await m.sign(desk.run, n=1)


async def test_waiting_branches_free_their_slots_and_halt_the_run_clock():
    clock, everyone = kit.FakeClock(), asyncio.Barrier(4)

    async def human(request):
        if await everyone.wait() == 0:
            clock.advance(50)
        await everyone.wait()
        return LEAD

    desk = Desk(human=human, clock=clock, limits=rt.Limits(max_run_ms=40_000))
    await m.nested(desk.run, groups=[[1, 2], [3, 4]])
    assert desk.run.usage.run_ms == 0


async def test_a_group_that_stops_abandons_its_other_waits():
    clock = kit.FakeClock()

    async def human(request):
        if request.context != 4:
            await asyncio.Event().wait()
        clock.advance(60)
        return LEAD

    with pytest.raises(rt.Stopped):
        await m.nested(Desk(human=human, clock=clock).run, groups=[[1, 2], [3, 4]])
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_ask_and_show(capsys):
    desk = Desk(rt.Answer("you\x1b[2J"))
    await m.greet(desk.run)
    assert (desk.asked[0].kind, desk.asked[0].context) == ("ask", "Name?")
    assert capsys.readouterr().err == "Hello you\\x1b[2J\n"
    shown = []
    await m.greet(Desk(rt.Answer("you"), show=shown.append).run)
    assert (shown, capsys.readouterr().err) == (["Hello you"], "")
