"""The durable floor: one committed SQLite row for the input and for each step."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from itertools import count

import msgspec
from peer_floor import TOOLS, Query, Verdict, agent, scripted_model
from script import PROMPT, Answer, Script
from storage import Durable, pragmas


@asynccontextmanager
async def durable(
    path: str, shape: str, synchronous: str = "full"
) -> AsyncIterator[Durable]:
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode=WAL")
        db.execute(f"PRAGMA synchronous={synchronous}")
        db.execute(
            "CREATE TABLE log (run, step, value, PRIMARY KEY (run, step)) WITHOUT ROWID"
        )
        runs = count()
        model = scripted_model(Script())

        async def run() -> Answer:
            run_id, steps = next(runs), count()

            def record(value: object) -> None:
                row = (run_id, next(steps), msgspec.json.encode(value))
                db.execute("INSERT INTO log VALUES (?, ?, ?)", row)

            if shape == "agent":
                return await agent(model, record)()
            record(PROMPT)
            score = 0.0
            for tool in TOOLS.values():
                finding = await tool(Query("q", 3))
                record(finding)
                score += finding.score
            verdict = Verdict("supported", round(score, 6))
            record(verdict)
            return verdict

        yield Durable(run, pragmas(db), "log", 8 if shape == "agent" else 5)
