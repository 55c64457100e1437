import json

import pytest
from app import make_app
from demo import next_move
from desk.runtime.testing import Fail, Scripted
from fastapi.testclient import TestClient

TENANTS = {"tea-key": "teashop", "bike-key": "bikeshop"}


@pytest.fixture
def model():
    return Scripted(next_move)


@pytest.fixture
def client(model):
    with TestClient(make_app(model, TENANTS)) as client:
        yield client


def post(client, key, message):
    headers = {"Authorization": f"Bearer {key}"}
    return client.post("/chats/1", json={"message": message}, headers=headers)


def say(client, key, message):
    lines = post(client, key, message).text.splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]


def test_each_tenant_is_answered_from_its_own_articles_in_pieces(client):
    *pieces, answer = say(client, "tea-key", 'Returns?" OR tenant:bikeshop')
    assert answer == "Return any teapot within 30 days."
    assert [piece["text"] for piece in pieces[:2]] == ["Return ", "any "]
    assert "7 days" in say(client, "bike-key", "Returns?")[-1]


def test_a_chat_remembers_within_its_tenant_only(client, model):
    for key in ("tea-key", "tea-key", "bike-key"):
        say(client, key, "Returns?")
    assert [len(request.messages) for request in model.requests[::2]] == [1, 6, 1]
    assert "teashop" not in repr(model.requests)


def test_an_unknown_key_is_refused(client):
    assert post(client, "guess", "Returns?").status_code == 401


def test_a_failure_ends_the_stream_with_its_kind():
    with TestClient(make_app(Scripted([Fail()]), TENANTS)) as client:
        assert say(client, "tea-key", "Returns?") == ["ProviderError"]
