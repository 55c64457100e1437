import pytest

from tests.cli.operating import SOURCE, Desk


@pytest.fixture(scope="session")
def shop(compile_tb):
    return compile_tb(SOURCE)


@pytest.fixture
def desk(shop, tmp_path):
    return Desk(tmp_path).install(shop)
