"""Imports a folder of documents into SQLite, and says why it skipped any."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from desk.invoices import Invoice, Outcome, ReadDocument, SaveInvoice, import_all
from desk.runtime import BusinessError, Limits, Runtime, current_call
from desk.runtime.providers import Provider


class Job(NamedTuple):
    inbox: Path
    db: sqlite3.Connection


@ReadDocument.handler
def read_document(file: str) -> str:
    try:
        return (current_call().context(Job).inbox / file).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise BusinessError("the file is not UTF-8 text") from None


@SaveInvoice.handler
async def save_invoice(invoice: Invoice) -> None:
    row = invoice.number, invoice.issued.isoformat(), invoice.total_cents
    try:
        with current_call().context(Job).db as db:
            db.execute("INSERT INTO invoices VALUES (?, ?, ?)", row)
    except sqlite3.IntegrityError:
        raise BusinessError(f"invoice {invoice.number} is already there") from None


async def import_inbox(
    job: Job, model: Provider, limits: Limits | None = None
) -> Sequence[Outcome]:
    job.db.execute("CREATE TABLE IF NOT EXISTS invoices (number UNIQUE, issued, cents)")
    async with Runtime(
        handlers=[read_document, save_invoice],
        provider=model,
        grants=["filesystem_read", "filesystem_write"],
        limits=limits,
    ) as rt:
        files = sorted(file.name for file in job.inbox.iterdir() if file.is_file())
        return await import_all(rt.for_run(context=job), files=files)
