"""The SQLite file, and what operators and servers do with it."""

import asyncio
import base64
import os
import sqlite3
import stat
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.durable.shop import SCAN, Shop
from tests.packages import compile_tb

DAY = 86_400
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def paused_and_closed(host):
    await host.decide(
        *(await host.paused(host.start(host.bank.serve, id="7"))).requests
    )
    await host.back_end.stack.aclose()
    return host.back_end.path


@posix
@pytest.mark.parametrize("exists", [False, True])
async def test_every_file_is_private(host, store, tmp_path, exists):
    if exists:
        host.back_end.path.touch(0o644)
        (tmp_path / "r.json").touch(0o644)
    await host.start(host.bank.fetch, id="7")
    await store.export("r", tmp_path / "r.json")
    modes = {f.name: stat.S_IMODE(f.stat().st_mode) for f in tmp_path.iterdir()}
    names = ["runs.db", "runs.db-wal", "runs.db-shm", "runs.db-locks", "r.json"]
    assert modes == dict.fromkeys(names, 0o600)
    assert sql(store.path, "PRAGMA journal_mode") == [("wal",)]
    synchronous = store.storage._write(
        lambda db: db.execute("PRAGMA synchronous").fetchone()
    )
    assert await synchronous == (2,)


async def test_no_secret_or_context_reaches_the_files(tmp_path):
    desk = compile_tb("""
        module m
        tool Leak
            takes how as Text
            gives Text
            requires secret_read
            secrets KEY
        strategy Go
            takes how as Text
            gives Text
            uses Leak
            do
                Leak
                    with how as how
                    into said
                give said
        """)
    m, api, secret = desk.module("m"), desk.runtime, "s3cr3t-planted"

    async def leak(how):
        key = api.current_call().secret("KEY")
        if how == "result":
            return key
        kinds = {"own": OSError, "ours": api.BusinessError, "cut": api.OutcomeUnknown}
        raise kinds[how](f"bad key {key}")

    store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
    async with api.Runtime(
        handlers=[m.Leak.handler(leak)],
        grants=["secret_read"],
        secrets={"KEY": secret},
        store=store,
        trace=lambda _: None,
        trace_payloads=True,
    ) as rt:
        for how in ("result", "own", "ours", "cut"):
            with pytest.raises(api.TbError):
                await m.go(rt.for_run(id=how, context=secret), how=how)
            await store.export(how, tmp_path / f"{how}.json")
            events = await store.events(how)
            assert not [p for e in events for p in e.payloads if getattr(e, p)]
        with pytest.raises(api.InvalidValue, match="holds the secret KEY"):
            await rt.supply("cut", "0.1", secret)
        stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"bad key <secret KEY>" in stored and secret.encode() not in stored


async def test_a_full_disk_is_a_clear_error_and_the_run_goes_on_later(host):
    entry, questions = host.bank.interview, [f"{n}{'?' * 3000}" for n in range(6)]
    host.options["human"] = lambda request: host.api.Answer(request.context)
    host.handler_options = {"idempotent": True}
    outcomes = set()
    for spare_pages in range(0, 60, 3):
        store = host.back_end.store()
        host.options["store"] = store
        await store.storage._write(
            lambda db, spare=spare_pages: db.execute(
                f"PRAGMA max_page_count = "
                f"{db.execute('PRAGMA page_count').fetchone()[0] + spare}"
            ).fetchall()
        )
        host.keys.clear()
        host.shown.clear()
        with pytest.raises(host.api.StoreError, match=r"disk is full.*free space"):
            await host.start(entry, f"r{spare_pages}", questions=questions * 3)
        outcomes.add(len(host.keys))
        del host.options["store"]
        await host.start(entry, f"r{spare_pages}", questions=questions * 3)
        assert len(set(host.keys)) == 18 and len(host.keys) <= 19
        assert len(host.shown) == 18
    assert len(outcomes) > 3


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE journal SET changes = replace(changes, '500', '900')",
        "UPDATE journal SET changes = NULL + 1 IS NULL WHERE key % 16 = 2",
        "DELETE FROM journal WHERE key % 16 = 2",
        "DELETE FROM journal WHERE key = (SELECT max(key) FROM journal)",
        "DELETE FROM journal",
        "UPDATE requests SET request = '{'",
        "UPDATE requests SET request = replace(request, '500', '5')",
        "UPDATE requests SET settlement = NULL",
        "UPDATE requests SET settlement = replace(settlement, 'ann', 'eve')",
        "UPDATE requests SET state = 'open'",
        "DROP TABLE requests",
    ],
)
async def test_a_damaged_row_stops_the_run_before_any_effect(host, damage):
    sql(await paused_and_closed(host), damage)
    with pytest.raises(host.api.StoreError, match="damaged"):
        await host.resume(host.bank.serve)
    assert (host.calls, len(host.turns)) == (["LookUp 7"], 3)


@pytest.mark.parametrize("kept", [0, 100, 4096, 9000])
async def test_a_damaged_file_is_named_and_left_alone(host, kept):
    path = await paused_and_closed(host)
    damaged = path.read_bytes()[:kept] + b"\x07" * 5000
    path.write_bytes(damaged)
    with pytest.raises(host.api.StoreError, match=r"runs\.db is damaged"):
        await host.resume(host.bank.serve)
    assert path.read_bytes() == damaged


async def test_a_newer_format_is_refused(host, store):
    sql(await paused_and_closed(host), "PRAGMA user_version = 3")
    with pytest.raises(host.api.StoreError, match=r"format 3.*newer tbc"):
        await store.runs()
    await store.aclose()


async def test_another_programs_database_is_left_alone(host, store):
    sql(store.path, "CREATE TABLE customers (name)")
    before = host.back_end.path.read_bytes()
    with pytest.raises(host.api.StoreError, match="some other database"):
        await host.start(host.bank.fetch, id="7")
    assert host.back_end.path.read_bytes() == before


async def test_a_path_that_cannot_be_a_store(host, tmp_path):
    make = host.desk.module("runtime.sqlite").SqliteStore
    (tmp_path / "file").touch()
    for store in (make(tmp_path), make(tmp_path / "file" / "runs.db")):
        with pytest.raises(host.api.StoreError, match="cannot"):
            await store.runs()
    with pytest.raises(host.api.StoreError, match="no store at"):
        await make(tmp_path / "typo.db", create=False).runs()
    with pytest.raises(host.api.SetupError, match="needs a file"):
        make(":memory:")
    with pytest.raises(host.api.SetupError, match=r"not a mysql:// URL$"):
        make("mysql://ann:s3cret@db/runs")
    assert [file.name for file in tmp_path.iterdir()] == ["file"]


async def test_a_run_waits_for_another_writer_without_holding_the_loop(host, store):
    await host.start(host.bank.fetch, "warm", id="6")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        running = asyncio.ensure_future(host.bank.fetch(host.run.for_run(), id="7"))
        await asyncio.sleep(0.05)
        assert host.calls == ["LookUp 6"]
    assert (await running).id == "7"


async def test_listing(host, store):
    rt = await host.runtime()
    for id, tenant in [("a", "x"), ("b", 'x"'), ("c", "x")]:
        await host.bank.fetch(rt.for_run(id=id, labels={"tenant": tenant}), id="7")
    await host.paused(host.start(host.bank.confirm, "d", line="a"))

    async def ids(**filters):
        return "".join(run.id for run in await store.runs(**filters))

    assert await ids() == await ids(limit=10**30) == "dcba"
    assert await store.events("a", after=10**30) == []
    with pytest.raises(host.api.SetupError, match="limit takes a whole number"):
        await ids(limit="2")
    assert await ids(limit=2) == "dc" and await ids(limit=2, before="c") == "ba"
    assert await ids(status="paused") == await ids(entry="bank.Confirm") == "d"
    assert await ids(labels={"tenant": "x"}) == "ca"
    with pytest.raises(host.api.SetupError, match="not one of"):
        await ids(status="asleep")
    with pytest.raises(host.api.UnknownRun):
        await store.run("\ud800")


async def test_pruning_takes_only_what_ended_in_time(host, store, tmp_path):
    host.options["clock"] = clock = host.testing.FakeClock()
    await host.finish(host.bank.inspect, {"id": "forgotten"}, id="old")
    await host.paused(host.start(host.bank.confirm, "waiting", line="a"))
    clock.advance(DAY)
    await host.start(host.bank.fetch, "new", id="7")
    for unclear in ("1970-01-01", datetime(1970, 1, 2), float("nan"), None):
        with pytest.raises(host.api.SetupError, match="before takes seconds"):
            await store.prune(before=unclear)
    assert await store.prune(before=datetime.fromtimestamp(clock.now() - 1, UTC)) == 1
    assert [run.id for run in await store.runs()] == ["new", "waiting"]
    assert not any(b"forgotten" in file.read_bytes() for file in tmp_path.iterdir())


async def test_admission_counts_a_day_across_stores(host, store):
    rt, now = await host.runtime(), time.time()
    entry = host.desk.module("runtime.durable.code").declaration_named("bank.Fetch")

    def admit(run_id, now, id="7"):
        clock = host.testing.FakeClock(now)
        run, own = rt.changed(clock=clock).for_run(id=run_id), host.back_end.store()
        launch = run.launch(entry, {"id": id})
        return own.start(run.setup, launch, trigger="t", max_runs_per_day=3)

    answers = await asyncio.gather(*(admit(f"r{n}", now) for n in range(8)))
    assert sorted(answers) == ["accepted"] * 3 + ["over_limit"] * 5
    first = f"r{answers.index('accepted')}"
    assert await admit(first, now) == "repeated"
    with pytest.raises(host.api.RunConflict, match="arguments"):
        await admit(first, now, id="8")
    assert host.calls == []
    for run in await store.due(now):
        assert (run.status, run.trigger) == ("accepted", "t")
        await rt.resume(host.bank.fetch, run.id)
    assert await store.prune(before=now + DAY) == len(host.calls) == 3
    assert await admit("late", now) == "over_limit"
    assert await admit("late", now + DAY) == "accepted"


async def test_a_file_is_stored_once_and_erased_from_the_disk(host, store, tmp_path):
    shop = Shop(host.back_end)

    def on_disk(data):
        return sum(file.read_bytes().count(data) for file in tmp_path.iterdir())

    for tenant in "ab":
        labels = {"tenant": tenant}
        await shop.chat("find 7", session=tenant, labels=labels)
        await shop.finish(shop.shop.review, {"given": shop.order("7")}, labels=labels)
    await store.prune(before=0)  # empties the WAL
    assert (on_disk(SCAN[:30]), on_disk(base64.b64encode(SCAN[:30]))) == (1, 0)
    await store.erase(labels={"tenant": "a"})
    assert on_disk(SCAN[:30]) == 1
    await store.erase(labels={"tenant": "b"})
    assert (on_disk(SCAN[:30]), on_disk(b"find 7"), on_disk(b"12.50")) == (0, 0, 0)
