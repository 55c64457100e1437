"""Hosts for `bank.tb`: on every back end, on those that pause, and on SQLite."""

import pytest

from tests.durable.back_ends import BACK_ENDS, Host, Sqlite, bank_package


def _host_fixture(name, kinds):
    @pytest.fixture(name=name, params=kinds.values(), ids=list(kinds))
    async def fixture(request):
        back_end = request.param(request, bank_package(request.param.features))
        async with back_end.stack:
            yield Host(back_end)

    return fixture


_any = _host_fixture("anywhere", BACK_ENDS)
_durable = _host_fixture("durable", {n: b for n, b in BACK_ENDS.items() if b.pauses})
_sqlite = _host_fixture("host", {"sqlite": Sqlite})


@pytest.fixture
def store(host):
    return host.back_end.store()
