"""What a case may say, and how a run is held to it."""

import json

import pytest

HI = {"message": "Hi."}
PAY = {"tool": "Pay", "arguments": {"amount": "5"}, "result": "R-0"}


@pytest.mark.parametrize(
    ("expect", "difference"),
    [
        ({"result": {"amount": 5.0, "kind": "refund", "tags": []}}, None),
        ({"result": {"reply": {"contains": "DONE", "matches": r"\.$"}}}, None),
        ({"result": {"amount": {"min": 5}, "kind": {"one_of": ["refund"]}}}, None),
        ({"result": {"amount": "6"}}, 'result.amount: expected "6", got "5"'),
        ({"result": {"amount": {"max": 4}}}, 'expected at most "4"'),
        ({"result": {"reply": {"not_contains": "done"}}}, "not to contain"),
        ({"result": {"tags": {"contains": "vip"}}}, 'to contain "vip", got []'),
        ({"calls": [{"tool": "Pay"}], "no_calls": ["Notify"]}, None),
        ({"calls": ["Pay", "Pay"]}, "expected another call of Pay"),
        ({"calls": [{"tool": "Pay", "arguments": {"id": "8"}}]}, 'id: expected "8"'),
        ({"calls": ["FindOrder"]}, "none was made"),
        ({"no_calls": ["Pay"]}, "expected no call of Pay"),
        ({"failure": "business"}, "expected the failure `business`, got the result"),
    ],
)
async def test_expectations(shop, expect, difference):
    case = {"expect": expect, "tools": [PAY]}
    trial = await shop.trial("Clerk", case, shop.paying("5"))
    assert trial.passed is (difference is None)
    assert (difference or "") in "".join(trial.differences)


async def test_an_expected_failure(shop):
    model = shop.model(lambda _: shop.testing.GiveUp("no such order"))
    expect = {"failure": "business", "message": {"contains": "no such"}}
    assert (await shop.trial("Clerk", {"expect": expect}, model)).passed
    assert (await shop.trial("Clerk", {}, model)).passed is False


async def test_every_bad_line_is_named_before_a_model_is_asked(shop):
    bad = {
        '{"input": {"message": 1}}': "message: expected Text",
        '{"input": {"message": "a"},}': "line 3, column 28",
        json.dumps({"input": HI, "expected": 1}): "the keys are: input, expect",
        json.dumps({"input": HI, "expect": {"result": {"kind": "x"}}}): "result.kind",
        json.dumps({"input": HI, "expect": {"no_calls": ["Py"]}}): "FindOrder, Pay",
        json.dumps({"input": HI, "expect": {"calls": ["Pay"]}}): "--allow Pay",
        json.dumps(
            {"input": HI, "decisions": ["approved"], "expect": {"calls": ["Pay"]}}
        ): "--allow Pay",
        json.dumps({"input": HI, "tools": {"Pay": 1}}): "tools[0].result",
        json.dumps({"turns": [{"input": {}}]}): "message: expected Text",
        json.dumps({"input": HI, "decisions": ["yes"]}): "approved, rejected",
    }
    file, model = shop.folder / "cases.jsonl", shop.paying()
    file.write_text("\n".join([json.dumps({"input": HI}), *bad]))
    with pytest.raises(shop.runtime.SetupError) as raised:
        await shop.evaluate("Clerk", file, model)
    problems = zip(raised.value.problems, bad.values(), strict=True)
    for line, (problem, cause) in enumerate(problems, 2):
        assert problem.startswith(f"{file}:{line}: ") and cause in problem
    assert model.requests == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_file_as_windows_saves_it(shop, encoding):
    case = '{"input": {"message": "é\u2028a"}, "expect": {"result": "é\u2028a"}}'
    file = shop.folder / "cases.jsonl"
    file.write_bytes(f"{case}\r\n\r\n{case}\r\n".encode(encoding))
    assert (await shop.evaluate("Echo", file, shop.echo())).models[0].passed == 2


async def test_only_read_only_and_named_handlers_run(shop):
    call = shop.testing.Call
    moves = [call("FindOrder", {"id": "7"}), call("Notify", HI)]
    moves += [call("Pay", {"id": "7", "amount": "5"}), shop.settle()]
    trial = await shop.trial("Clerk", {}, shop.model(moves))
    assert shop.ran == ["FindOrder"] and "not `read_only`" in trial.differences[0]
    assert (await shop.trial("Clerk", {}, shop.model(moves), allow=["Pay"])).passed
    assert shop.ran == ["FindOrder", "FindOrder", "Pay"]


async def test_a_recorded_payment_answers_only_that_payment(shop):
    twice = await shop.trial("Clerk", {"tools": [PAY]}, shop.paying("5", "5"))
    other = await shop.trial("Clerk", {"tools": [PAY]}, shop.paying("6"))
    assert "more often than the case records" in twice.differences[0]
    assert 'amount: expected "5", got "6"' in other.differences[0]


async def test_people_are_recorded(shop):
    case = {"tools": {"Pay": "R-0"}}
    waiting = await shop.trial("Clerk", case, shop.paying("60"))
    assert "waits for a person" in waiting.differences[0]
    for more in ({"decisions": ["approved"]}, {"expect": {"failure": "paused"}}):
        assert (await shop.trial("Clerk", case | more, shop.paying("60"))).passed
    asked = {
        "input": {},
        "labels": {"tenant": "acme"},
        "decisions": [{"decision": "answered", "value": 3}],
        "expect": {"result": "acme wants 3"},
    }
    other = shop.app().for_run(labels={"tenant": "other"})
    assert (await shop.trial("Plan", asked, rt=other)).passed
    rt = shop.app().for_run(labels=asked.pop("labels"))
    assert (await shop.trial("Plan", asked, rt=rt)).passed


async def test_a_recorded_edit_corrects_the_call(shop):
    edit = {"decision": "edited", "tool": "Pay", "edits": {"amount": "55"}}
    case = {
        "decisions": [edit, "approved"],
        "tools": [PAY | {"arguments": edit["edits"]}],
    }
    assert (await shop.trial("Checked", case, shop.paying("60"))).passed


@pytest.mark.parametrize(
    ("result", "passed"),
    [({"reply": "Done."}, True), ({"_type": "Order"}, False), ({"id": "7"}, False)],
)
async def test_part_of_a_union(shop, result, passed):
    settled = {"_type": "Settled", "kind": "refund", "amount": "5", "reply": "Done."}
    model = shop.model([shop.testing.Give(settled)])
    trial = await shop.trial("Sorter", {"expect": {"result": result}}, model)
    assert trial.passed is passed


async def test_a_conversation_keeps_its_messages_and_its_caps(shop):
    pay = shop.testing.Call("Pay", {"id": "7", "amount": "40"})
    model = shop.model([pay, shop.settle()] * 3)
    turn = {"input": HI, "tools": {"Pay": "R-0"}, "expect": {"calls": ["Pay"]}}
    (found,) = (await shop.evaluate("Clerk", [{"turns": [turn] * 3}], model)).models
    assert found.cases[0].trials[0].differences[0].startswith("turn 3: expected a call")
    assert [(r.target, r.reason, r.count) for r in found.refusals] == [
        ("Pay", "a check failed", 1)
    ]
    assert sum(m["role"] == "user" for m in model.requests[-1].messages) == 3


async def test_scorers_of_each_kind(shop):
    def same_length(result, message):
        return min(len(result) / len(message), 1)

    judge = shop.model([shop.testing.Give({"passed": False, "reason": "Rude."})])
    case = {"reference": "Hello.", "expect": {"scorers": ["Judge"]}}
    options = {"models": {"m": shop.echo()}, "scorers": ["IsShort", same_length]}
    trial = await shop.trial("Echo", case, judge, **options)
    assert trial.scores == {"IsShort": 1, "same_length": 1, "Judge": 0}
    assert trial.differences == ['Judge fails "Hi.": Rude.']
    assert (trial.cost, trial.scoring_cost) == (1, 1)
    assert judge.requests[0].inputs["reference"] == "Hello."


async def test_a_broken_scorer_gives_no_score(shop):
    trial = await shop.trial("Echo", {}, shop.echo(), scorers=[lambda result: 4])
    assert (trial.passed, trial.cause) == (None, "scorer")
    with pytest.raises(shop.runtime.SetupError, match="may take, by name: result"):
        await shop.trial("Echo", {}, shop.echo(), scorers=[lambda answer: True])


async def test_stored_runs_become_cases_and_the_store_is_left_alone(shop):
    def model(amount, reply):
        call = shop.testing.Call
        pay = call("Pay", {"id": "7", "amount": amount})
        return shop.model(
            [call("FindOrder", {"id": "7"}), pay, shop.settle("5", reply)]
        )

    store = shop.package.module("runtime.sqlite").SqliteStore(shop.folder / "runs.db")
    approve = shop.runtime.Approve(by="ann", roles=["finance"])
    live = model("60", "We have paid you back in full.")
    async with shop.app(live, store=store, human=lambda _: approve) as rt:
        await shop.tb.Clerk(rt.for_run(id="r")).run(**HI)
        cases = [shop.evaluation.case_of(await store.run("r"))]
        shop.ran.clear()
        models = {"same": model("60", "All paid."), "other": model("70", "Paid.")}
        report = await shop.evaluate("Clerk", cases, rt=rt, models=models)
        assert [each.pass_rate for each in report.models] == [1, 0]
        assert shop.ran == [] and len(await store.runs()) == 1


async def test_a_case_sets_the_clock(shop):
    case = {"input": {"id": "7"}, "expect": {"result": True}}
    assert (await shop.trial("Age", case)).passed is False
    assert (await shop.trial("Age", case | {"now": "2020-01-09T00:00:00Z"})).passed


async def test_contains_sees_through_case_and_unicode_forms(shop):
    expect = {"result": {"contains": "CAFE\u0301 7"}}
    assert (
        await shop.trial("Echo", {"expect": expect}, shop.model(["Café\xa07"]))
    ).passed


async def test_a_list_around_the_cases_is_one_error(shop):
    (file := shop.folder / "cases.json").write_text(
        json.dumps([{"input": HI}], indent=1)
    )
    with pytest.raises(shop.runtime.SetupError, match="no list around them"):
        await shop.evaluate("Echo", file, shop.echo())


async def test_a_judge_is_shown_no_hidden_field_as_text(compile_tb, tmp_path):
    desk = compile_tb("""
        module m
        type Order
            id is Text
            card is Text hidden
        function Same
            takes order as Order
            gives Order
            do
                give order
        agent Judge
            takes order as Text, result as Text, reference as Text
            gives Boolean
            responsibility "Judge."
        function Whole
            takes result as Text, reference as Text
            gives Boolean
            do
                give result == reference and "4111" in result
        """)
    m, testing = desk.module("m"), desk.module("runtime.testing")
    judge, order = testing.Scripted([testing.Give(True)]), {"id": "7", "card": "4111"}
    report = await desk.module("runtime.evaluation").evaluate(
        desk.runtime.Runtime(provider=judge),
        m.same,
        [{"input": {"order": order}, "reference": order}],
        scorers=[m.Judge, m.whole],
        folder=tmp_path,
    )
    assert report.pass_rate == 1
    assert list(judge.requests[0].inputs.values()) == ['{"id":"7"}'] * 3


async def test_the_case_of_an_edited_call_expects_what_the_model_chose(shop):
    store = shop.package.module("runtime.sqlite").SqliteStore(shop.folder / "runs.db")
    edit = shop.runtime.Approve(by="ann", edits={"amount": "6"})
    async with shop.app(shop.paying("8"), store=store, human=lambda _: edit) as rt:
        await shop.tb.Checked(rt.for_run(id="r")).run(**HI)
        cases = [shop.evaluation.case_of(await store.run("r"))]
    models = {"same": shop.paying("8"), "other": shop.paying("6")}
    report = await shop.evaluate("Checked", cases, models=models)
    assert [each.pass_rate for each in report.models] == [1, 0]


async def test_an_edit_is_by_the_person_who_was_asked(compile_tb, tmp_path):
    desk = compile_tb("""
        module m
        skill Pay
            takes cents as Int
            gives Int
            human.approve
                with person as "cy"
                editable cents
            do
                give cents
        """)
    edit = {"decision": "edited", "edits": {"cents": 6}}
    case = {"input": {"cents": 8}, "decisions": [edit], "expect": {"result": 6}}
    report = await desk.module("runtime.evaluation").evaluate(
        desk.runtime.Runtime(), desk.module("m").pay, [case], folder=tmp_path
    )
    assert report.pass_rate == 1
