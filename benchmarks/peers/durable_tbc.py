"""tbc on its SQLite store, which is always in WAL mode with synchronous FULL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from desk.claims import assess
from desk.runtime.sqlite import SqliteStore
from peer_tbc import ScriptedModel, runtime
from script import PROMPT, Script
from storage import Durable

COMMITS_A_RUN = 8
WAL_FULL = ("wal", 2)


@asynccontextmanager
async def durable(path: str, shape: str) -> AsyncIterator[Durable]:
    async with runtime(ScriptedModel(Script()), store=SqliteStore(path)) as rt:
        yield Durable(
            lambda: assess(rt, prompt=PROMPT), WAL_FULL, "journal", COMMITS_A_RUN
        )
