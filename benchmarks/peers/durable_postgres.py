"""Measures one peer on PostgreSQL: `durable_postgres.py PEER DSN`.

Each makes the agent loop's seven steps, and has each on disk before the next begins.
"""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import count
from time import perf_counter
from typing import NamedTuple

import psycopg
from script import PROMPT, Answer, Run, Script, check
from worker import sample

AT_ONCE, ROUNDS = 100, 8


class Peer(NamedTuple):
    alone: Run
    among_others: list[Run]  # each way that it can make runs at once
    table: str
    rows_per_run: int


@asynccontextmanager
async def floor(dsn: str) -> AsyncIterator[Peer]:
    import msgspec
    from peer_floor import agent, scripted_model

    with psycopg.connect(dsn, autocommit=True) as db:
        db.execute("CREATE TABLE log (n bigint PRIMARY KEY, value text)")
        rows, model = count(), scripted_model(Script())

        def record(value: object) -> None:
            text = msgspec.json.encode(value).decode()
            db.execute("INSERT INTO log VALUES (%s, %s)", [next(rows), text])

        yield Peer(agent(model, record), [], "log", 8)


@asynccontextmanager
async def tbc(dsn: str) -> AsyncIterator[Peer]:
    from desk.claims import assess
    from desk.runtime.postgres import PostgresStore
    from peer_tbc import ScriptedModel, runtime

    async with runtime(ScriptedModel(Script()), store=PostgresStore(dsn)) as rt:

        async def run() -> Answer:
            return await assess(rt, prompt=PROMPT)

        yield Peer(run, [run], "tbc_journal", 8)


@asynccontextmanager
async def dbos(dsn: str) -> AsyncIterator[Peer]:
    from dbos import DBOS
    from durable_dbos import agent, async_agent

    DBOS(config={"name": "bench", "system_database_url": dsn, "log_level": "ERROR"})
    DBOS.launch()
    loop = asyncio.get_running_loop()

    async def here() -> Answer:
        return agent("q")

    with ThreadPoolExecutor(AT_ONCE) as threads:
        ways: list[Run] = [
            lambda: loop.run_in_executor(threads, agent, "q"),
            lambda: async_agent("q"),
        ]
        try:
            yield Peer(here, ways, "dbos.operation_outputs", 7)
        finally:
            DBOS.destroy()


async def runs_a_second(run: Run) -> float:
    async def in_a_row(runs: int) -> None:
        for _ in range(runs):
            check(await run())

    await asyncio.gather(*(in_a_row(1) for _ in range(AT_ONCE)))
    start = perf_counter()
    await asyncio.gather(*(in_a_row(ROUNDS) for _ in range(AT_ONCE)))
    return AT_ONCE * ROUNDS / (perf_counter() - start)


async def measure(name: str, dsn: str) -> dict[str, float | None]:
    async with {"floor": floor, "tbc": tbc, "dbos": dbos}[name](dsn) as peer:
        wall, cpu, runs = await sample(peer.alone, 100, 300)
        rates = [await runs_a_second(way) for way in peer.among_others]
        runs += len(rates) * AT_ONCE * (ROUNDS + 1)
        with psycopg.connect(dsn) as db:
            [(rows,)] = db.execute(f"SELECT count(*) FROM {peer.table}")
            settings = db.execute(
                "SELECT current_setting('fsync'), current_setting('synchronous_commit')"
            ).fetchone()
        assert (rows, settings) == (runs * peer.rows_per_run, ("on", "on"))
    return {"ms": wall * 1e3, "cpu_ms": cpu * 1e3, "rate": max(rates, default=None)}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(*sys.argv[1:]))))
