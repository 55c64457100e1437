import pytest

from tests.durable.back_ends import Host, bank_package
from tests.temporal.back_end import Temporal


@pytest.fixture
async def back_end(request):
    back_end = Temporal(request, bank_package(Temporal.features))
    async with back_end.stack:
        yield back_end


@pytest.fixture
def host(back_end):
    return Host(back_end)
