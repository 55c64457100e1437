import pytest_asyncio

from tests.console.support import Company, Visitors
from tests.server.claiming import address_of
from tests.view.browser import browser

__all__ = ["browser"]


@pytest_asyncio.fixture(loop_scope="module")
async def company(request, tmp_path):
    """Being served, on SQLite unless the test names stores for it."""
    address = address_of(getattr(request, "param", "sqlite"), tmp_path)
    async with Company(address).serving() as company:
        yield company
        company.open.set()


@pytest_asyncio.fixture(loop_scope="module")
async def visitors(browser):
    yield (visitors := Visitors(browser))
    await visitors.close()
    assert visitors.faults == []
