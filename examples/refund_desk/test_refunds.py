import asyncio

import pytest
from app import Ledger, make_runtime
from desk.refunds import Verdict, handle_complaint
from desk.runtime import Approve, DecisionRefused, Paused
from desk.runtime.testing import Call, Give, Scripted


def paid(ledger):
    with ledger.transaction() as db:
        return db.execute("SELECT order_id, cents FROM refunds").fetchall()


def complain(rt, ledger):
    labels = {"customer": "customer-7"}
    run = rt.for_run(id="c1", initiator="support-1", labels=labels, context=ledger)
    return asyncio.run(handle_complaint(run, complaint="It broke."))


def test_a_refund_waits_for_finance_and_is_paid_once_after_a_restart(tmp_path):
    ledger = Ledger(tmp_path / "ledger.sqlite")
    refund = Call("IssueRefund", {"order_id": "1042", "cents": 3400})
    with pytest.raises(Paused) as paused:
        complain(make_runtime(tmp_path, Scripted([refund])), ledger)
    (request,) = paused.value.requests
    assert (request.context, paid(ledger)) == (refund.arguments, [])

    rt = make_runtime(tmp_path, Scripted([Give({"verdict": "refunded", "reply": ""})]))
    with pytest.raises(DecisionRefused):
        asyncio.run(rt.decide(request.id, Approve(by="support-1", roles=["finance"])))
    asyncio.run(rt.decide(request.id, Approve(by="finance-1", roles=["finance"])))
    for _ in range(2):
        assert complain(rt, ledger).verdict is Verdict.REFUNDED
    assert paid(ledger) == [("1042", 3400)]


def test_the_model_cannot_read_another_customers_order(tmp_path):
    decline = Give({"verdict": "declined", "reply": ""})
    model = Scripted([Call("LookUpOrder", {"order_id": "1043"}), decline])
    complain(make_runtime(tmp_path, model), Ledger(tmp_path / "ledger.sqlite"))
    assert "has no order 1043" in model.requests[1].messages[-1]["text"]
