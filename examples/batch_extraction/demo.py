"""Import the documents in `inbox`."""

import argparse
import asyncio
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from app import Job, import_inbox
from desk.runtime import TbError
from desk.runtime.providers import Request, named
from desk.runtime.testing import Give, GiveUp, Scripted

INBOX = Path(__file__).with_name("inbox")
INVOICE = re.compile(r"No\. (\d+)\nDate: (\S+)\n.*Total: (\d+)\.(\d\d)", re.DOTALL)


def next_move(request: Request) -> Give | GiveUp:
    if not (found := INVOICE.search(str(request.inputs["document"]))):
        return GiveUp("this is not an invoice")
    number, issued, units, cents = found.groups()
    return Give({"number": number, "issued": issued, "total_cents": int(units + cents)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="openai:NAME or anthropic:NAME")
    name = parser.parse_args().model
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            model = named(name) if name else Scripted(next_move)
            outcomes = asyncio.run(import_inbox(Job(INBOX, db), model))
        except TbError as error:
            sys.exit(f"error: {error}")
        for outcome in outcomes:
            print(f"{outcome.file}: {outcome.problem or 'imported'}")
        print(f"\nResult: {db.execute('SELECT * FROM invoices').fetchall()}")
