"""Pay the invoices in `inbox`, each once two people have approved."""

import argparse
import asyncio
import re
import sys
from base64 import b64decode
from pathlib import Path
from tempfile import TemporaryDirectory

from app import Books, make_runtime
from desk.payables import pay_invoice
from desk.runtime import Approve, BusinessError, File, Paused, Runtime, TbError
from desk.runtime.providers import Provider, Request, named
from desk.runtime.testing import Give, GiveUp, Scripted

INBOX = Path(__file__).with_name("inbox")


def next_move(request: Request) -> Give | GiveUp:
    """Reads the lines of a PDF that holds them as plain text."""
    opening = request.messages[0]
    assert opening["role"] == "user"
    page = b64decode(opening["files"][0]["data"]).decode()
    printed = dict(re.findall(r"\(([\w ]+): (.*)\)", page))
    if "Total" not in printed:
        return GiveUp("this is not an invoice")
    heading = {key.lower(): printed.pop(key) for key in ("Vendor", "Number", "Total")}
    lines = [{"item": item, "amount": amount} for item, amount in printed.items()]
    return Give({**heading, "lines": lines})


def scripted() -> Runtime:
    """For `python -m desk serve --app demo:scripted`."""
    return make_runtime(Scripted(next_move))


async def settle(rt: Runtime, path: Path) -> str:
    scan = File(data=path.read_bytes(), media_type="application/pdf", name=path.name)
    try:
        return await pay_invoice(rt, scan=scan)
    except Paused as paused:
        (request,) = paused.requests
    for person in ("payables-1", "payables-2"):
        await rt.decide(request.id, Approve(by=person, roles=["payables"]))
    return await rt.resume(pay_invoice, request.run_id)


async def main(model: Provider, folder: Path) -> None:
    books = Books()
    async with make_runtime(model, books, folder / "runs.sqlite") as rt:
        for path in sorted(INBOX.iterdir()):
            try:
                print(f"{path.name}: paid, {await settle(rt, path)}")
            except BusinessError as error:
                print(f"{path.name}: {error.message}")
    print(
        "\nLedger:",
        *(f"{name}: {amount}" for name, amount in books.entries),
        sep="\n  ",
    )
    print(
        "Bank:",
        *(f"{to}: {amount}" for to, amount in books.payments.values()),
        sep="\n  ",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="openai:NAME or anthropic:NAME")
    name = parser.parse_args().model
    try:
        with TemporaryDirectory() as scratch:
            model = named(name) if name else Scripted(next_move)
            asyncio.run(main(model, Path(scratch)))
    except TbError as error:
        sys.exit(f"error: {error}")
