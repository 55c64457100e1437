"""What a `durable_*` module hands to the worker."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from script import Run


class Durable(NamedTuple):
    run: Run
    pragmas: tuple[str, int]  # journal_mode, synchronous
    table: str
    rows_per_run: int

    def check_committed(self, path: str, runs: int) -> None:
        """Every step must be visible to another connection before the peer closes."""
        with closing(sqlite3.connect(path)) as db:
            (rows,) = db.execute(f"SELECT count(*) FROM {self.table}").fetchone()
        assert rows == runs * self.rows_per_run, (rows, runs)

    def describe(self) -> str:
        journal, synchronous = self.pragmas
        return f"{journal}/{('off', 'normal', 'full', 'extra')[synchronous]}"


def pragmas(db: sqlite3.Connection) -> tuple[str, int]:
    [(journal,)] = db.execute("PRAGMA journal_mode")
    [(synchronous,)] = db.execute("PRAGMA synchronous")
    return journal, synchronous
