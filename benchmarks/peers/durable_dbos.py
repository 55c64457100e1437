"""DBOS on SQLite. Its synchronous API is the faster one, so that is what runs here."""

import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from dbos import DBOS
from script import FINAL, TOOL_NAMES, summary
from sqlalchemy import Engine, event
from storage import Durable, pragmas


@dataclass
class Finding:
    summary: str
    score: float


@dataclass
class Verdict:
    verdict: str
    score: float


@DBOS.step()
def tool(name: str, query: str, limit: int) -> Finding:
    return Finding(summary(name, query), limit / 10)


@DBOS.step()
def model(findings: list[Finding]) -> str:
    return TOOL_NAMES[len(findings)] if len(findings) < 3 else FINAL


@DBOS.workflow()
def steps(query: str) -> Verdict:
    return Verdict(
        "supported", round(sum(tool(name, query, 3).score for name in TOOL_NAMES), 6)
    )


@DBOS.workflow()
def agent(query: str) -> Verdict:
    """The seven steps of the agent loop, without any agent framework on top."""
    findings: list[Finding] = []
    while (reply := model(findings)) in TOOL_NAMES:
        findings.append(tool(reply, query, 3))
    return Verdict(**json.loads(reply))


@DBOS.step()
async def async_tool(name: str, query: str, limit: int) -> Finding:
    return Finding(summary(name, query), limit / 10)


@DBOS.step()
async def async_model(findings: list[Finding]) -> str:
    return TOOL_NAMES[len(findings)] if len(findings) < 3 else FINAL


@DBOS.workflow()
async def async_agent(query: str) -> Verdict:
    findings: list[Finding] = []
    while (reply := await async_model(findings)) in TOOL_NAMES:
        findings.append(await async_tool(reply, query, 3))
    return Verdict(**json.loads(reply))


@asynccontextmanager
async def durable(
    path: str, shape: str, journal: str | None = None
) -> AsyncIterator[Durable]:
    if journal:  # WAL mode is stored in the file, so DBOS inherits it
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA journal_mode={journal}")

    seen: list[tuple[str, int]] = []
    event.listen(Engine, "connect", lambda db, _: seen.append(pragmas(db)))
    url = f"sqlite:///{path}"
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    workflow, rows = (agent, 7) if shape == "agent" else (steps, 3)

    async def run() -> Verdict:
        return workflow("q")

    try:
        yield Durable(run, seen[-1], "operation_outputs", rows)
    finally:
        DBOS.destroy()
