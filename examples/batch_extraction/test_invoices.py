import asyncio
import sqlite3
from contextlib import closing

import pytest
from app import Job, import_inbox
from demo import INBOX, next_move
from desk.runtime import BudgetExceeded, Limits
from desk.runtime.testing import Scripted


@pytest.fixture
def job():
    with closing(sqlite3.connect(":memory:")) as db:
        yield Job(INBOX, db)


def test_bad_documents_are_skipped_with_their_reasons(job):
    a, b, bad_date, memo = asyncio.run(import_inbox(job, Scripted(next_move)))
    assert (a.problem, b.problem) == (None, None)
    assert "result.issued: expected a Date" in bad_date.problem
    assert memo.problem.endswith("this is not an invoice")
    saved = job.db.execute("SELECT * FROM invoices ORDER BY number").fetchall()
    assert saved == [("1001", "2026-11-02", 40800), ("1002", "2026-11-09", 5900)]


def test_a_spent_budget_is_not_tolerated(job):
    limits = Limits(max_provider_calls=2)
    with pytest.raises(BudgetExceeded):
        asyncio.run(import_inbox(job, Scripted(next_move), limits))
