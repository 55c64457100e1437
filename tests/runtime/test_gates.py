"""Gates: when they hold a call, who may decide, and what an edit starts again."""

from datetime import date, timedelta

import pytest

from tests.runtime.support import program

m, runtime, testing = program("""
    module m
    tool Send
        takes n as Int
    skill Pay
        takes n as Int max 1000, memo as Text default ""
        uses Send
        check n != 13 else "Unlucky."
        check now() < timestamp("2030-01-01T00:00:00Z") else "Too late."
        human.approve when n > 10
            with person as initiator()
            with timeout_ms as 60000
        human.approve when n > 100
            with role as "cfo" if n > 900 else "finance"
            with approvers as 2
            with timeout_ms as 60000
            editable n
            on rejected
                fail f"No: {or_else(approval.comment, "")}"
        do
            Send(n)
    strategy Plan
        gives Date
        do
            ask
                with prompt as "Which day?"
                gives Date
                with role as "planner"
                into day
            give day
    """)
Answer, Reject = runtime.Answer, runtime.Reject
NEW_YEAR_2030 = 1893456000


def yes(by, **edits):
    return runtime.Approve(by=by, roles=["finance"], edits=edits)


class People:
    def __init__(self, *responses, now=0.0):
        self.asked, self.sent, left = [], [], list(responses)
        self.clock = testing.FakeClock(now)

        async def human(request):
            self.asked.append(request)
            self.clock.advance(1)
            return left.pop(0)

        handler = m.Send.handler(lambda n: self.sent.append(n))
        rt = runtime.Runtime(handlers=[handler], human=human, clock=self.clock)
        self.run = rt.for_run(initiator="ann")

    @property
    def refusals(self):
        return [request.refusal for request in self.asked if request.refusal]


@pytest.mark.parametrize(("n", "who"), [(10, ""), (11, "ann"), (101, "ann bo cy")])
async def test_each_gate_that_applies_holds_the_call_in_order(n, who):
    people = People(*map(yes, who.split()))
    await m.pay(people.run, n=n)
    assert (people.sent, len(people.asked)) == ([n], len(who.split()))


async def test_only_the_named_person_and_different_people_count():
    people = People(yes("bo"), yes("Ann"), yes("bo"), yes(" BO"), yes("cy"))
    await m.pay(people.run, n=101)
    assert people.refusals == [
        "only 'ann' may decide this, not 'bo'",
        "' BO' has approved already: someone else must too",
    ]
    assert [approval.by for approval in people.asked[-1].approvals] == ["bo"]


async def test_one_rejection_rejects_and_its_block_decides_how():
    no = Reject(by="cy", roles=["finance"], comment="too dear")
    with pytest.raises(runtime.BusinessError, match="No: too dear"):
        await m.pay(People(yes("ann"), yes("bo"), no).run, n=101)
    with pytest.raises(runtime.Stopped):
        await m.pay(People(Reject(by="ann")).run, n=101)


async def test_an_edit_voids_every_approval_but_the_editors_and_keeps_the_deadlines():
    people = People(yes("ann"), yes("bo"), yes("cy", n=5), yes("ann"), yes("bo"))
    await m.pay(people.run, n=101)
    first, second, _, first_again, second_again = people.asked
    assert people.sent == [5]
    assert first_again.context == second_again.context == {"n": 5, "memo": ""}
    assert [approval.by for approval in second_again.approvals] == ["cy"]
    assert (first_again.deadline, second_again.deadline) == (
        first.deadline,
        second.deadline,
    )
    assert second.deadline - first.deadline == timedelta(seconds=1)
    assert len({first.id, second.id, first_again.id, second_again.id}) == 4


async def test_an_editor_who_lacks_the_new_role_does_not_count():
    cfos = [runtime.Approve(by=by, roles=["cfo"]) for by in ("di", "ed")]
    people = People(yes("ann"), yes("bo", n=950), yes("ann"), *cfos)
    await m.pay(people.run, n=101)
    assert (people.sent, people.asked[3].approvals) == ([950], ())


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        ({"n": "five"}, "expected Int"),
        ({"n": 1001}, "1000"),
        ({"n": 13}, "Unlucky."),
        ({"memo": "x"}, "cannot be edited"),
    ],
)
async def test_a_bad_edit_is_refused_and_the_request_stays_open(edits, why):
    people = People(yes("ann"), yes("bo", **edits), yes("bo", n=101), yes("cy"))
    await m.pay(people.run, n=101)
    (refusal,) = people.refusals
    assert why in refusal
    assert (people.sent, len({request.id for request in people.asked})) == ([101], 2)


async def test_the_checks_run_again_after_a_wait():
    people = People(yes("ann"), now=NEW_YEAR_2030 - 0.5)
    with pytest.raises(runtime.BusinessError, match="Too late"):
        await m.pay(people.run, n=11)
    assert (len(people.asked), people.sent) == (1, [])


async def test_a_typed_answer_must_fit_and_come_from_the_role():
    planner = {"by": "bo", "roles": ["planner"]}
    day = "2031-05-06"
    people = People(Answer(day), Answer("Tuesday", **planner), Answer(day, **planner))
    assert await m.plan(people.run) == date(2031, 5, 6)
    assert "role 'planner'" in people.refusals[0] and "Date" in people.refusals[1]
    assert people.asked[0].schema["format"] == "date"
