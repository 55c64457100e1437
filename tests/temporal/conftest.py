import pytest

from tests.durable.back_ends import Host, Temporal, bank_package


@pytest.fixture
async def host(request):
    back_end = Temporal(request, bank_package(Temporal.features))
    back_end.worker_options = {}
    async with back_end.stack:
        yield Host(back_end)
