import asyncio

from app import diagnose
from demo import next_move
from desk.runtime.testing import Scripted


def run(*services):
    model = Scripted(next_move)
    diagnosis = asyncio.run(diagnose("Slow.", services, model, lambda event: None))
    return diagnosis, [request for request in model.requests if request.agent == "Lead"]


def test_the_lead_sees_only_the_suspects_and_has_no_tools():
    diagnosis, (asked,) = run("checkout", "payments", "search")
    assert diagnosis.culprit == "payments"
    assert "pool exhausted" in diagnosis.summary
    assert [r["service"] for r in asked.inputs["suspects"]] == ["checkout", "payments"]
    assert [tool["name"] for tool in asked.tools] == ["give", "give_up"]


def test_healthy_services_need_no_lead():
    diagnosis, asked = run("search")
    assert (diagnosis.culprit, asked) == (None, [])
