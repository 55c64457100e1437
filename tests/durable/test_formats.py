"""Stores that earlier releases wrote. Their fixtures are never to be made again."""

import base64
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.durable.back_ends import BANK, Postgres, Sqlite
from tests.durable.shop import Shop
from tests.packages import compile_tb
from tests.postgres import server

FORMAT_1 = Path(__file__).with_name("format_1")
FORMAT_2 = Path(__file__).with_name("format_2")


@pytest.fixture(scope="module")
def desk():
    return compile_tb(FORMAT_1 / "orders.tb")


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def test_a_store_of_format_1_opens_and_its_runs_go_on(desk, tmp_path):
    orders, api, testing = (
        desk.module("orders"),
        desk.runtime,
        desk.module("runtime.testing"),
    )
    path = shutil.copy(FORMAT_1 / "runs.db", tmp_path)
    store, acts = desk.module("runtime.sqlite").SqliteStore(path), []
    model = testing.Scripted(lambda _: testing.Give("shipped"))
    async with api.Runtime(
        handlers=[orders.Ship.handler(lambda order: acts.append(order.id) or 1)],
        provider=model,
        store=store,
    ) as rt:
        statuses = {run.id: run.status for run in await store.runs()}
        assert statuses == {s: s for s in ("done", "paused", "failed", "unknown")}
        for id in statuses:
            assert (await testing.replay(await store.run(id))).changes == []
        assert await rt.resume(orders.fulfil, "done") == ("shipped", "shipped")
        for request in await rt.requests(labels={"tenant": "acme"}):
            await rt.decide(request.id, api.Approve(by="ann"))
        assert await rt.resume(orders.fulfil, "paused") == ("shipped", "shipped")
        assert (sorted(acts), len(model.requests)) == (["a", "b"], 2)
        assert await rt.resume(orders.fulfil, "failed", retry=True) == ("shipped",)
        await rt.supply("unknown", *(await store.run("unknown")).unknown_calls, 1)
        assert await rt.resume(orders.fulfil, "unknown") == ("shipped",)
    assert (await testing.replay(FORMAT_1 / "done.json")).result == (
        "shipped",
        "shipped",
    )


async def test_only_a_write_upgrades_a_store_that_older_code_may_be_using(
    desk, tmp_path
):
    path = shutil.copy(FORMAT_1 / "runs.db", tmp_path)
    async with desk.module("runtime.sqlite").SqliteStore(path) as store:
        assert await desk.module("runtime.durable.deploys").check_deploy(store) == []
        assert (await store.usage(by="tenant"))["acme"].tokens == 96
        # As format 1 left a run whose call `max_run_ms` had cut short.
        sql(path, "UPDATE runs SET status = 'failed' WHERE id = 'unknown'")
        sql(path, "UPDATE runs SET status = 'cancelled' WHERE id = 'paused'")
        assert (await store.summary("paused")).status == "cancelled"
        assert sql(path, "PRAGMA user_version") == [(1,)]
        assert await store.prune(before=float("inf")) == 3
        assert sql(path, "PRAGMA user_version") == [(2,)]
        assert [(run.id, run.status) for run in await store.runs()] == [
            ("unknown",) * 2
        ]


@pytest.mark.parametrize("fixture", [FORMAT_1, FORMAT_2], ids=["1", "2"])
async def test_a_backup_that_is_not_in_wal_mode_opens(desk, tmp_path, fixture):
    copy = tmp_path / "copy.db"
    sql(shutil.copy(fixture / "runs.db", tmp_path), f"VACUUM INTO '{copy}'")
    async with desk.module("runtime.sqlite").SqliteStore(copy) as store:
        assert (await store.run("done")).status == "done"
        await store.cancel(desk.runtime.Runtime().setup, "paused")
        assert [run.id for run in await store.runs(status="cancelled")] == ["paused"]


@pytest.mark.parametrize("kind", [Sqlite, Postgres])
async def test_a_store_of_format_2_opens_and_its_runs_go_on(request, kind):
    desk = compile_tb(BANK, FORMAT_2 / "shop.tb", features=kind.features)
    host = Shop(back_end := kind(request, desk))
    if kind is Sqlite:
        shutil.copy(FORMAT_2 / "runs.db", back_end.path)
    else:
        server.shared().sql((FORMAT_2 / "runs.sql").read_text("utf-8"), back_end.dsn)
    async with back_end.stack:
        rt, shop = await host.runtime(), host.shop
        for listed in await rt.store.runs():
            assert (
                await host.testing.replay(await rt.store.run(listed.id))
            ).changes == []
        assert (await rt.store.usage(by="tenant"))["acme"].tokens == 50

        [asked] = await rt.requests(labels={"tenant": "acme"})
        await rt.decide(asked.id, host.api.Approve(by="bob", roles=["finance"]))
        assert await rt.resume(shop.Assistant, "paused") == '"sent 60"'
        who = {"labels": {"tenant": "acme"}, "initiator": "ivy"}
        assert "Over the cap." in await host.chat("refund 11", **who)
        [scan] = host.requests[-1][2]["files"]
        assert base64.b64decode(scan["data"]) == bytes(range(96))

        await rt.supply("unknown", *(await rt.store.run("unknown")).unknown_calls, "B")
        [asked] = (await host.paused(rt.resume(shop.book, "unknown"))).requests
        await rt.decide(asked.id, host.api.Reject(by="ann"))
        with pytest.raises(host.api.Stopped):
            await rt.resume(shop.book, "unknown")
        assert await rt.resume(shop.send_all, "accepted") == ("sent 30",)
    assert host.calls == ["Send 7 60", "Reverse B", "Reverse entry a", "Send c 30"]
    # A turn holds a digest of the results that its model was told, or short ones whole.
    for export in ("done.json", "told.json"):
        assert (await host.testing.replay(FORMAT_2 / export)).status == "done"
