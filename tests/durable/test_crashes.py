"""Real processes, killed."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.durable.back_ends import bank_package
from tests.postgres import server as postgres

ROOT = Path(__file__).parents[2]

HOLDER = """
import asyncio, importlib, sys
package, path = sys.argv[1:]
bank, api, sqlite = (
    importlib.import_module(f"{package}.{name}")
    for name in ("bank", "runtime", "runtime.sqlite")
)
async def look_up(id):
    print("in the handler", flush=True)
    await asyncio.sleep(600)
rt = api.Runtime(
    handlers=[bank.LookUp.handler(look_up)], store=sqlite.SqliteStore(path)
)
asyncio.run(bank.fetch(rt.for_run(id="r"), id="7"))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("store", "scenario", "kills"),
    [
        ("sqlite", "PayDay", 100),
        ("sqlite", "IdempotentPayDay", 100),
        *((store, "Undo", 18) for store in ("sqlite", "postgres")),
        *((store, "Cap", 14) for store in ("sqlite", "postgres")),
    ],
)
def test_a_kill_at_any_write_repeats_and_loses_nothing(
    tmp_path, store, scenario, kills
):
    arguments = [bank_package().path, tmp_path, scenario]
    if store == "postgres":
        package, dsn = bank_package(("postgres",)), postgres.shared().new_dsn()
        arguments = [package.path, tmp_path, scenario, dsn]
    done = subprocess.run(
        [sys.executable, "-m", "tests.durable.crashing", *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["kills"] >= kills


async def test_one_process_drives_a_run_and_its_death_frees_it(host, store):
    owner = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", HOLDER, host.desk.name, store.path),
        cwd=host.desk.path.parent,
        stdout=subprocess.PIPE,
    )
    try:
        assert await owner.stdout.readline()
        assert (await store.summary("r")).status == "running"
        assert await store.due(0) == []
        with pytest.raises(host.api.RunConflict, match="running now"):
            await host.resume(host.bank.fetch, retry=True)
    finally:
        owner.kill()
        await owner.communicate()
    assert [run.status for run in await store.due(0)] == ["interrupted"]
    assert [run.id for run in await store.runs(status="interrupted")] == ["r"]
    with pytest.raises(host.api.OutcomeUnknown, match=r"bank\.LookUp at 0\.1"):
        await host.resume(host.bank.fetch)
    assert (await store.summary("r")).status == "unknown"
    assert (await store.due(0), host.calls) == ([], [])
    host.handler_options = {"idempotent": True}
    assert (await host.resume(host.bank.fetch)).id == "7"
    assert host.run.usage.tool_calls == 1
