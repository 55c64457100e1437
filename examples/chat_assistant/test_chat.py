import pytest
from app import make_runtime
from demo import next_move
from desk.chat import Assistant
from desk.runtime import Approve, Paused, RunConflict, run_sync
from desk.runtime.testing import Scripted


@pytest.fixture
def model():
    return Scripted(next_move)


@pytest.fixture
def rt(model, tmp_path):
    rt = make_runtime(model, tmp_path / "chats.sqlite")
    yield rt
    run_sync(rt.aclose())


def say(rt, message, tenant="teashop", session="1"):
    run = rt.for_run(session=session, labels={"tenant": tenant}, initiator="customer-1")
    return run_sync(Assistant(run).run(message=message))


def test_each_tenant_is_answered_from_its_own_articles(rt, model):
    assert "30 days" in say(rt, "Returns?")
    assert "7 days" in say(rt, "Returns?", "bikeshop", session="2")
    assert "teashop" not in repr(model.requests)


def test_a_chat_remembers_and_stays_with_its_tenant(rt, model):
    say(rt, "Returns?")
    say(rt, "Shipping?")
    assert "30 days" in repr(model.requests[-1].messages)
    with pytest.raises(RunConflict):
        say(rt, "Returns?", "bikeshop")


def test_a_chat_opens_one_ticket_and_only_when_the_customer_agrees(rt):
    with pytest.raises(Paused) as paused:
        say(rt, "Do you sell saucers?")
    (request,) = paused.value.requests
    run_sync(rt.decide(request.id, Approve(by="customer-1")))
    assert "number" in run_sync(rt.resume(Assistant, request.run_id))
    assert "has a ticket already" in say(rt, "And spoons?")
