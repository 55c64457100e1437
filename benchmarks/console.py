"""The console's inbox with ten open requests, and with 10,000.

Requests go straight to the ASGI app, so the times are the server's and the store's own.
"Few are theirs" is a person whose ten requests are the newest of them all.
"""

import argparse
import asyncio
import json
import statistics
import time
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

from support import built, desk, print_table

SOURCE = """module claims

tool Pay
    takes employee as Text, amount as Decimal, team as Text
    human.approve
        with role as team

strategy Claim
    takes employee as Text, amount as Decimal, team as Text
    uses Pay
    do
        Pay(employee, amount, team)
"""
FEW, REPEATS, AT_ONCE = 10, 200, 50


def token(role: str) -> str:
    return f"only for this benchmark: {role}"


async def open_requests(rt: Any, team: str, count: int) -> None:
    claims, runtime = desk("claims"), desk("runtime")

    async def claim(number: int) -> None:
        with suppress(runtime.Paused):
            await claims.claim(
                rt, employee=f"Person {number}", amount=Decimal(number), team=team
            )

    for first in range(0, count, AT_ONCE):
        await asyncio.gather(*map(claim, range(first, min(first + AT_ONCE, count))))


async def get(app: Any, role: str, route: str, **query: str) -> Any:
    sent: list[Any] = []

    async def send(message: Any) -> None:
        sent.append(message)

    scope = {
        "type": "http",
        "method": "GET",
        "path": f"/console/api/{route}",
        "query_string": urlencode(query).encode(),
        "headers": [(b"authorization", f"Bearer {token(role)}".encode())],
    }
    await app(scope, None, send)
    assert sent[0]["status"] == 200, sent
    return json.loads(sent[1]["body"])


async def timed(app: Any, role: str, route: str, **query: str) -> str:
    seconds, cpu = [], time.process_time()
    for _ in range(REPEATS):
        began = time.perf_counter()
        await get(app, role, route, **query)
        seconds.append(time.perf_counter() - began)
    cpu = (time.process_time() - cpu) / REPEATS
    return f"{statistics.median(seconds) * 1000:.2f} ms ({cpu * 1000:.2f} of CPU)"


async def measure(folder: Path, count: int) -> list[str]:
    served, pay = desk("runtime.server"), desk("claims").Pay
    people = {token(r): served.Principal(r, [r]) for r in ("finance", "legal")}
    store = desk("runtime.sqlite").SqliteStore(folder / f"{count}.db")
    handlers = [pay.handler(lambda employee, amount, team: None)]
    async with desk("runtime").Runtime(handlers=handlers, store=store) as rt:
        await open_requests(rt, "finance", count - FEW)
        await open_requests(rt, "legal", FEW)
        waiting = await store.requests(time.time())
        assert len(waiting) == count
        app = served.Server(rt, authenticate=served.Tokens(people))
        async with app.lifespan():
            row = [
                f"{count:,}",
                await timed(app, "legal", "inbox"),
                await timed(app, "legal", "request", id=waiting[-1].id),
            ]
            if count == FEW:
                return [*row, "", ""]
            return [
                *row,
                await timed(app, "finance", "inbox"),
                await timed(app, "finance", "inbox", after=waiting[-50].id),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000, help="at least 100")
    counts = sorted({FEW, 100, parser.parse_args().requests})
    with TemporaryDirectory() as sources:
        (source := Path(sources) / "claims.tb").write_text(SOURCE, "utf-8")
        with built(source, features=["server"]) as folder:
            print_table(
                ["Open", "Few are theirs", "One request", "First page", "A late page"],
                (asyncio.run(measure(folder, count)) for count in counts),
            )


if __name__ == "__main__":
    main()
