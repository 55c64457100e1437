"""What is particular to PostgreSQL. The behaviour suite in `durable/` has the rest."""

import asyncio
import base64
import time
from pathlib import Path

import pytest

from tests.durable.back_ends import Gate, Host, Postgres, bank_package
from tests.durable.shop import SCAN, Shop
from tests.durable.test_operating import reaches, working
from tests.postgres import server

FROZEN = Path(__file__).parents[1] / "durable" / "format_2" / "runs.sql"
SCHEMA = """
WITH own AS (SELECT * FROM pg_class WHERE relnamespace = current_schema()::regnamespace)
SELECT replace(replace(definition, current_schema() || '.', ''), E'\n\n', E'\n')
FROM (
    SELECT pg_get_functiondef(oid) FROM pg_proc
    WHERE pronamespace = current_schema()::regnamespace
    UNION SELECT pg_get_indexdef(oid) FROM own WHERE relkind = 'i'
    UNION SELECT concat_ws(' ', relname, attnum, attname, atttypid::regtype, attnotnull)
    FROM own JOIN pg_attribute ON attrelid = own.oid
) found (definition) ORDER BY 1
"""


@pytest.fixture
async def host(request):
    back_end = Postgres(request, bank_package(Postgres.features))
    async with back_end.stack:
        yield Host(back_end)


@pytest.fixture(scope="module")
def own_server():
    own = server.Server()
    yield own
    own.stop()


def sql(host, statement):
    return server.shared().sql(statement, host.back_end.dsn)


def through_the_pooler(host):
    shared = server.shared()
    database = shared.new_database()
    host.back_end.dsn = shared.dsn(database, server.pooler_port())
    return shared.dsn(database)


def count_looks(store):
    looks, due = [], store.storage.due

    async def counted(*arguments):
        looks.append(time.monotonic())
        return await due(*arguments)

    store.storage.due = counted
    return looks


async def test_many_stores_make_the_tables_at_once(host):
    await asyncio.gather(*(host.back_end.store().ready() for _ in range(8)))
    assert sql(host, "SELECT version FROM tbc_format") == [(2,)]
    sql(host, "UPDATE tbc_format SET version = 3")
    with pytest.raises(host.api.StoreError, match=r"format 3.*newer tbc"):
        await host.back_end.store().ready()


async def test_a_new_store_has_the_frozen_formats_schema(host):
    """Tables that exist are never made again, so any change needs a migration."""
    shared, frozen = server.shared(), server.shared().new_dsn()
    shared.sql(FROZEN.read_text("utf-8"), frozen)
    await host.back_end.store().ready()
    assert sql(host, SCHEMA) == shared.sql(SCHEMA, frozen)


async def test_a_database_that_cannot_hold_every_character_is_refused(host):
    shared = server.shared()
    shared.sql("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    host.back_end.dsn = shared.dsn("latin")
    with pytest.raises(host.api.SetupError, match="UTF8, and has LATIN1"):
        await host.back_end.store().ready()


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://ann:s3cret@127.0.0.1:{port}/postgres",
        "host=127.0.0.1 port={port} user=ann password=s3cret",
        "postgresql://ann:x@s3cret@127.0.0.1:{port}/postgres",
        "postgresql://ann:s3cret/x@127.0.0.1:{port}/postgres",
        "postgresql://ann:s3cret%@127.0.0.1:{port}/postgres",
        "mysql://ann:s3cret@127.0.0.1:{port}/postgres",
    ],
)
async def test_a_wrong_address_is_named_at_once_without_its_password(host, dsn):
    host.back_end.dsn, shown = dsn.format(port=server.shared().port), ""
    with pytest.raises(host.api.TbError, match=r'"ann" does not|percent-enc') as raised:
        shown = repr(store := host.back_end.store())
        await store.ready()
    assert "s3cret" not in f"{shown}{raised.value}{raised.value.__cause__}"


async def test_a_driver_that_lost_its_claim_commits_and_starts_nothing(host):
    gate = host.before["7"] = Gate()
    frozen = await gate.holding(host.start(host.bank.Reader, id="7"))
    sql(host, "UPDATE tbc_runs SET claim = NULL")  # as when its lease has run out
    host.before.clear()
    assert "gold" in await host.resume(host.bank.Reader, retry=True)
    done, turns = await host.run.store.run("r"), len(host.turns)
    gate.opened.set()
    with pytest.raises(host.api.RunConflict, match="taken over"):
        await frozen
    assert (await host.run.store.run("r"), len(host.turns)) == (done, turns)


async def test_a_driver_that_froze_just_after_a_commit_starts_nothing(host):
    host.options["store"] = store = host.back_end.store()
    write = store.storage.write

    async def then_freeze(change, **how):
        outcome = await write(change, **how)
        store.storage._claims.held["r"].renewed -= 3600
        sql(host, "UPDATE tbc_runs SET claim = 'another'")
        return outcome

    store.storage.write = then_freeze
    with pytest.raises(host.api.RunConflict, match="taken over"):
        await host.start(host.bank.fetch, id="7")
    assert host.calls == []


async def test_a_lease_is_renewed_while_the_loop_is_blocked_and_lapses_after(host):
    host.options["store"] = store = host.back_end.store(lost_after=1)
    other, gate = host.back_end.store(lost_after=1), Gate()

    async def block():
        time.sleep(1.5)
        assert sql(host, "SELECT lease > now() FROM tbc_runs") == [(True,)]
        await gate()

    host.before["7"] = block
    running = await gate.holding(host.start(host.bank.fetch, id="7"))
    store.storage._claims._stop.set()  # as if its process had died
    host.options["store"], host.handler_options = other, {"idempotent": True}
    host.before.clear()
    async with working(host):
        await reaches(other, "r", "done")
    running.cancel()
    await asyncio.wait([running])


async def test_a_write_whose_answer_was_lost_is_made_once(host, monkeypatch):
    writing = host.desk.module("runtime.postgres.writing")
    commit = writing.Writer.commit

    def twice(writer, jobs):
        first = commit(writer, jobs)
        assert commit(writer, jobs) == first
        return first

    monkeypatch.setattr(writing.Writer, "commit_at_once", lambda *_: None)
    monkeypatch.setattr(writing.Writer, "commit", twice)
    result = await host.finish(host.bank.serve, {"id": "7"}, id="r", session="s")
    assert (result, host.calls) == ("paid 7", ["LookUp 7", "Pay 7 500"])
    assert await host.run.for_run(id="later").start(host.bank.fetch, id="7")


@pytest.mark.parametrize("pooled", [False, True])
async def test_a_lone_run_commits_without_a_thread(host, monkeypatch, pooled):
    if pooled:
        through_the_pooler(host)
    writing = host.desk.module("runtime.postgres.writing")
    for module in (writing, host.desk.module("runtime.durable.driver.threads")):
        monkeypatch.setattr(module, "QUICK_SECONDS", 10)
    await host.start(host.bank.Reader, id="7")
    monkeypatch.delattr(writing.Writer, "commit")
    assert "gold" in await host.bank.Reader(run := host.run.for_run()).run(id="é\x00")
    assert (await host.testing.replay(await run.store.run(run.id))).status == "done"


async def test_a_run_waits_for_a_locked_row_without_holding_the_loop(host):
    import psycopg

    gate = host.before["7"] = Gate()
    running = await gate.holding(host.start(host.bank.Reader, id="7"))
    with psycopg.connect(host.back_end.dsn) as other:
        other.execute("SELECT FROM tbc_runs FOR UPDATE")
        gate.opened.set()
        await asyncio.sleep(0.1)
        assert len(host.turns) == 1
    assert "gold" in await running


async def test_runs_and_workers_survive_a_crash_of_the_database(host, own_server):
    host.back_end.dsn, gate = own_server.dsn(), Gate()
    host.before["7"] = gate
    async with working(host):
        rt = await host.runtime()
        await rt.for_run(id="r").start(host.bank.Reader, id="7")
        await gate.reached.wait()
        await asyncio.to_thread(own_server.stop)
        with pytest.raises(host.api.StoreError, match="cannot use"):
            await rt.store.ready()
        gate.opened.set()
        later = asyncio.ensure_future(
            rt.for_run(id="r2").start(host.bank.fetch, id="8")
        )
        await asyncio.to_thread(own_server.start)
        for run_id in ("r", await later):
            await reaches(rt.store, run_id, "done")
    assert sorted(host.calls) == ["LookUp 7", "LookUp 8"]


async def test_the_first_back_from_an_outage_takes_no_run_from_the_others(host):
    """As after a failover, which leaves the server's start time as it was."""
    shared = server.shared()
    database, gate = shared.new_database(), Gate()
    host.back_end.dsn, host.before["7"] = shared.dsn(database), gate
    running = await gate.holding(host.start(host.bank.fetch, id="7"))
    await (first := host.back_end.store(lost_after=1)).ready()
    host.run.store.storage._claims._stop.set()  # it is the slower to come back
    sql(host, "UPDATE tbc_runs SET lease = now()")
    await reaches(first, "r", "interrupted")

    shared.sql(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
    shared.sql(
        "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity "
        f"WHERE datname = '{database}'"
    )
    with pytest.raises(host.api.StoreError, match="not currently accepting"):
        await first.ready()
    await asyncio.sleep(0.25)
    shared.sql(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
    assert (await first.summary("r")).status == "running"
    gate.opened.set()
    assert (await running).id == "7"


@pytest.mark.parametrize("pooled", [False, True])
async def test_an_idle_worker_is_told_of_work_and_does_not_poll(host, pooled):
    listen = through_the_pooler(host) if pooled else None
    host.options["store"] = store = host.back_end.store(lost_after=600, listen=listen)
    looks = count_looks(store)
    async with working(host), asyncio.timeout(20):
        while not store.storage._waker._listening:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3)
        looks.clear()
        await asyncio.sleep(0.6)
        assert len(looks) <= 1
        other = await host.back_end.runtime()
        await other.for_run(id="r").start(host.bank.confirm, line="a")
        paused = await reaches(store, "r", "paused")
        await other.decide(paused.open_requests[0].id, host.api.Approve(by="ann"))
        await reaches(store, "r", "done")


async def test_behind_a_pooler_all_works_and_one_worker_polls(host):
    through_the_pooler(host)
    run = {"labels": {"tenant": "a"}}
    assert len(await host.finish(host.bank.pay_day, {"ids": ["1", "2"]}, **run)) == 2
    assert (await host.run.store.erase(**run)).runs == 1
    looks, workers = [], []
    for _ in range(3):
        host.options["store"] = store = host.back_end.store(lost_after=600)
        looks.append(count_looks(store))
        workers.append(await host.back_end.stack.enter_async_context(working(host)))
    del host.options["store"]
    async with asyncio.timeout(20):
        while max(map(len, looks)) < 4:
            await asyncio.sleep(0.05)
    assert sorted(map(len, looks))[:2] == [1, 1]
    rt = await host.runtime()
    for number in range(10):
        await rt.for_run(id=str(number)).start(host.bank.Reader, id=str(number))
    for number in range(10):
        await reaches(rt.store, str(number), "done")


async def test_a_file_is_stored_once_and_erased_from_the_tables_files(host):
    shop, shared = Shop(host.back_end), server.shared()

    def on_disk(data):
        shared.sql("CHECKPOINT")
        paths = sql(
            host,
            "SELECT pg_relation_filepath(unnest(ARRAY[oid, reltoastrelid])) "
            "FROM pg_class WHERE relnamespace = current_schema()::regnamespace",
        )
        return sum((shared.data / p).read_bytes().count(data) for [p] in paths if p)

    labels = {"tenant": "a"}
    await shop.chat("find 7", labels=labels)
    await shop.finish(shop.shop.review, {"given": shop.order("7")}, labels=labels)
    assert (on_disk(SCAN[:30]), on_disk(base64.b64encode(SCAN[:30]))) == (1, 0)
    assert on_disk(b"find 7") > 0
    await shop.run.store.erase(labels=labels)
    assert (on_disk(SCAN[:30]), on_disk(b"find 7"), on_disk(b"12.50")) == (0, 0, 0)


async def test_a_labels_pages_are_in_order_however_far_apart_its_runs(host):
    rt, labels = await host.runtime(), {"tenant": "a"}
    for run_id, gap in zip("abcd", (0, 500, 0, 0), strict=True):
        await rt.for_run(id=run_id, labels=labels).start(host.bank.fetch, id="7")
        sql(host, f"SELECT nextval('tbc_runs_key_seq') FROM generate_series(1, {gap})")

    async def page(**how):
        return "".join(run.id for run in await rt.store.runs(labels=labels, **how))

    assert await page(limit=3) == await page(limit=3, status="accepted") == "dcb"
    assert (await page(limit=3, before="c"), await page(limit=1)) == ("ba", "d")


async def test_a_triggers_quota_holds_across_stores(host):
    rt = await host.runtime()
    entry = host.desk.module("runtime.durable.code").declaration_named("bank.Fetch")

    def start(run_id):
        launch = rt.for_run(id=run_id).launch(entry, {"id": "7"})
        return host.back_end.store().start(
            rt.setup, launch, trigger="t", max_runs_per_day=3
        )

    answers = await asyncio.gather(*(start(f"r{n}") for n in range(6)))
    assert sorted(answers) == ["accepted"] * 3 + ["over_limit"] * 3
    assert await start(f"r{answers.index('accepted')}") == "repeated"
    assert [run.trigger for run in await rt.store.runs()] == ["t"] * 3
