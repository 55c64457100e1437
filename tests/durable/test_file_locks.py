"""Several processes on one SQLite file, in spite of SQLite's own locks."""

import asyncio
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.durable.back_ends import Gate

pytestmark = pytest.mark.skipif(os.name != "posix", reason="about POSIX locks")

STATUSES = """
import asyncio, importlib, sys
async def main(package, path):
    sqlite = importlib.import_module(f"{package}.runtime.sqlite")
    async with sqlite.SqliteStore(path) as store:
        print(*(run.status for run in await store.runs()))
asyncio.run(main(*sys.argv[1:]))
"""
COUNT = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[2])
print(*db.execute("SELECT count(*) FROM runs").fetchone())
db.close()
"""


def elsewhere(host, script):
    command = [sys.executable, "-c", script, host.desk.name, host.back_end.path]
    return subprocess.check_output(
        command, cwd=host.desk.path.parent, text=True
    ).split()


async def test_a_handler_that_reads_the_folder_loses_no_claim_or_commit(host, tmp_path):
    gate = Gate()

    async def grep():
        for file in tmp_path.iterdir():
            file.read_bytes()
        await gate()

    host.before["7"] = grep
    running = await gate.holding(host.start(host.bank.fetch, id="7"))
    # Each of these would take itself for the file's last user, and delete its WAL.
    assert elsewhere(host, STATUSES) == ["running"]
    assert elsewhere(host, COUNT) == ["1"]
    gate.opened.set()
    await running
    await host.bank.fetch(host.run.for_run(), id="8")
    assert elsewhere(host, STATUSES) == ["done", "done"]


async def test_no_checkpoint_overlaps_a_write_or_a_read(host, store, monkeypatch):
    """SQLite before 3.51.3 can lose a commit that races a checkpoint."""
    links = host.desk.module("runtime.sqlite.links")
    monkeypatch.setattr(links, "_FRAMES_A_CHECKPOINT", 10)
    await host.start(host.bank.fetch, "warm", id="7")
    writer, other = links.Writer(store.path, False), links.Writer(store.path, False)
    reader, seen = links.Reader(store.path, False), []
    with closing(writer), closing(other), closing(reader):
        writer.commit([]), other.commit([]), reader.read(lambda db: None)

        def grow(db):
            db.execute("INSERT INTO blobs VALUES (random(), NULL, zeroblob(99999))")

        def during(statement):
            if "wal_checkpoint" in statement:
                seen.append(other.commit_at_once(grow))

        writer.db.set_trace_callback(during)
        reader.read(lambda db: writer.commit([grow]))
        assert seen == []
        writer.commit([grow])
        assert seen == [None]
        for _ in range(20):
            writer.commit([grow])
        assert writer.db.execute("PRAGMA wal_autocheckpoint").fetchall() == [(0,)]
        assert os.path.getsize(f"{store.path}-wal") < 1_000_000
    with closing(sqlite3.connect(store.path)) as db:
        assert db.execute("SELECT count(*) FROM blobs").fetchall() == [(22,)]


ORPHAN = """
import asyncio, importlib, os, sys, time
package, path = sys.argv[1:]
bank, api, sqlite = (
    importlib.import_module(f"{package}.{name}")
    for name in ("bank", "runtime", "runtime.sqlite")
)
async def look_up(id):
    if os.fork():
        os._exit(0)
    print("the child lives on", flush=True)
    sys.stdin.read()
    os._exit(0)
rt = api.Runtime(
    handlers=[bank.LookUp.handler(look_up)], store=sqlite.SqliteStore(path)
)
asyncio.run(bank.fetch(rt.for_run(id="r"), id="7"))
"""


async def test_a_forked_child_does_not_keep_its_dead_parents_run(host, store):
    with subprocess.Popen(
        [sys.executable, "-c", ORPHAN, host.desk.name, store.path],
        cwd=host.desk.path.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as parent:
        assert await asyncio.to_thread(parent.stdout.readline)
        parent.wait()
        assert (await store.summary("r")).status == "interrupted"


PRELOADED = """
import asyncio, importlib, os, sys
package, path = sys.argv[1:]
bank, api, sqlite = (
    importlib.import_module(f"{package}.{name}")
    for name in ("bank", "runtime", "runtime.sqlite")
)
store = sqlite.SqliteStore(path)
rt = api.Runtime(handlers=[bank.Note.handler(lambda line: line)], store=store)
async def work():
    await asyncio.gather(*(bank.note_all(rt, lines=["a", "b"]) for _ in range(3)))
    return len(await store.runs(status="done"))
asyncio.run(work())
for _ in range(2):
    if not os.fork():
        asyncio.run(work())
        os._exit(0)
asyncio.run(work())
print(os.wait()[1], os.wait()[1], asyncio.run(work()))
"""


async def test_a_store_that_is_open_at_a_fork_serves_parent_and_children(host):
    assert elsewhere(host, PRELOADED) == ["0", "0", "15"]
