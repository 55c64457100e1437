import pytest

from tests.server.claiming import Office, address_of
from tests.server.support import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
async def client(shop):
    async with shop.serving() as client:
        yield client


@pytest.fixture
def office(request, tmp_path):
    """On SQLite, unless the test names stores for it."""
    return Office(address_of(getattr(request, "param", "sqlite"), tmp_path))
