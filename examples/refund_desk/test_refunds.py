import asyncio

import pytest
from app import Ledger, make_runtime
from desk.refunds import Clerk
from desk.runtime import Approve, DecisionRefused, Paused
from desk.runtime.testing import Call, Give, Scripted


def paid(ledger):
    with ledger.transaction() as db:
        return db.execute("SELECT order_id, amount FROM refunds").fetchall()


def complain(rt, ledger):
    labels = {"customer": "customer-7"}
    run = rt.for_run(id="c1", initiator="support-1", labels=labels, context=ledger)
    return asyncio.run(Clerk(run).run(complaint="It broke."))


def test_a_refund_waits_for_finance_and_is_paid_once_after_a_restart(tmp_path):
    ledger = Ledger(tmp_path / "ledger.sqlite")
    refund = Call("Refund", {"id": "1042", "amount": "34.00"})
    with pytest.raises(Paused) as paused:
        complain(make_runtime(tmp_path, Scripted([refund])), ledger)
    (request,) = paused.value.requests
    assert (request.context, paid(ledger)) == (refund.arguments, [])

    rt = make_runtime(tmp_path, Scripted([Give("Refunded.")]))
    with pytest.raises(DecisionRefused):
        asyncio.run(rt.decide(request.id, Approve(by="support-1", roles=["finance"])))
    asyncio.run(rt.decide(request.id, Approve(by="finance-1", roles=["finance"])))
    for _ in range(2):
        assert complain(rt, ledger) == "Refunded."
    assert paid(ledger) == [("1042", "34.00")]


def told(tmp_path, *calls):
    model = Scripted([*calls, Give("No.")])
    complain(make_runtime(tmp_path, model), Ledger(tmp_path / "ledger.sqlite"))
    return model.requests[-1].messages[-1]["text"]


def test_the_model_cannot_read_another_customers_order(tmp_path):
    assert "has no order 1043" in told(tmp_path, Call("FindOrder", {"id": "1043"}))


def test_small_refunds_do_not_get_round_finance(tmp_path):
    small = Call("Refund", {"id": "1042", "amount": "15"})
    with pytest.raises(Paused):
        told(tmp_path, small, small)
    assert paid(Ledger(tmp_path / "ledger.sqlite")) == [("1042", "15")]
