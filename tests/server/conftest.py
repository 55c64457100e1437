import pytest

from tests.server.support import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
async def client(shop):
    async with shop.serving() as client:
        yield client
