import pytest

from tests.providers.orders import Orders
from tests.providers.server import Server
from tests.providers.vendors import Chat, Messages, Responses


@pytest.fixture(params=[Chat, Responses, Messages], ids=lambda vendor: vendor.__name__)
def server(request):
    with Server(request.param()) as server:
        yield server


@pytest.fixture
def chat():
    with Server(Chat()) as server:
        yield server


@pytest.fixture
def responses():
    with Server(Responses()) as server:
        yield server


@pytest.fixture
def claude():
    with Server(Messages()) as server:
        yield server


@pytest.fixture(params=[None, lambda piece: None], ids=["whole", "streamed"])
def on_text(request):
    return request.param


@pytest.fixture(scope="session")
def orders():
    return Orders()
