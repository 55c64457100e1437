"""Hosts on every back end, on those that pause, on both SQL stores, and on SQLite."""

import pytest

from tests.durable.back_ends import (
    Host,
    Memory,
    Postgres,
    Sqlite,
    SqliteInline,
    bank_package,
)
from tests.durable.shop import Shop
from tests.temporal.back_end import ReplayingTemporal, Temporal

SQL = {"sqlite": Sqlite, "postgres": Postgres}
DURABLE = SQL | {"temporal": Temporal}
ALL = {"memory": Memory, "sqlite-inline": SqliteInline} | DURABLE


def _host_fixture(name, kinds, make=Host):
    @pytest.fixture(name=name, params=kinds.values(), ids=list(kinds))
    async def fixture(request):
        back_end = request.param(request, bank_package(request.param.features))
        async with back_end.stack:
            yield make(back_end)

    return fixture


_any = _host_fixture("anywhere", ALL)
_durable = _host_fixture("durable", DURABLE)
_sql = _host_fixture("sql", SQL)
_sqlite = _host_fixture("host", {"sqlite": Sqlite})
_any_shop = _host_fixture("any_shop", ALL | {"temporal": ReplayingTemporal}, Shop)
_shop = _host_fixture("shop", DURABLE, Shop)
_sql_shop = _host_fixture("sql_shop", SQL, Shop)


@pytest.fixture
def store(host):
    return host.back_end.store()
