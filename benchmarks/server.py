"""The server and the OpenTelemetry sink, each on a small and a large input.

`python -m desk serve` runs as a process of its own, with its store on disk. CPU time is
that process's; wall time also holds the client, which shares the machine.
"""

import asyncio
import hmac
import json
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp
from opentelemetry.sdk.trace import TracerProvider
from support import built, desk, print_table

SECRET = "a secret only for this benchmark"
SECONDS_AT_MOST = 300
LIMITS = """
    limits
        max_runs_per_day as 1000000
        timeout_ms as 60000
"""
SOURCE = """module load

tool Note
    description "Note a text."
    takes text as Text

strategy NoteAll
    takes texts as List of Text
    uses Note
    do
        for text in texts
            Note
                with text as text

strategy Take
    takes texts as List of Text
    gives Int
    do
        give size(texts)

strategy Approve
    takes texts as List of Text
    do
        human.approve
            with context as texts
            into approval
"""
RUNS = {"Notes": "NoteAll", "Takes": "Take", "Hook": "Take", "Approvals": "Approve"}
MANY_TRIGGERS = [f"Other{number}" for number in range(200)]
APP = """
import sys, threading, time
from desk.load import Note
from desk.runtime import Runtime

@Note.handler(idempotent=True)
async def note(text):
    pass

def tell_cpu_time():
    for _ in sys.stdin:
        print(time.process_time(), flush=True)

threading.Thread(target=tell_cpu_time, daemon=True).start()
rt = Runtime(handlers=[note])
"""
ACCESS = """
principal = [{ id = "load", token_env = "SECRET" }]
webhook = [{ trigger = "Hook", secret_env = "SECRET" }]
"""

rows: list[list[str]] = []


def add_row(what: str, size: str, cpu: float, wall: float) -> None:
    rows.append([what, size, f"{cpu * 1000:,.2f}", f"{wall * 1000:,.2f}"])


class Client:
    def __init__(self, process: Any, session: aiohttp.ClientSession) -> None:
        self.process = process
        self.session = session

    async def cpu_seconds(self) -> float:
        self.process.stdin.write(b"\n")
        return float(await self.process.stdout.readline())

    async def get(self, path: str) -> bytes:
        async with self.session.get(path) as response:
            return await response.read()

    async def post(self, path: str, body: bytes) -> str:
        signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        headers = {"X-Hub-Signature-256": signature}
        async with self.session.post(path, data=body, headers=headers) as response:
            return str((await response.json())["run_id"])

    async def drained(self) -> None:
        while True:
            statuses = ("accepted", "interrupted", "running")
            left = [await self.get(f"/runs?status={s}&limit=1") for s in statuses]
            if left == [b"[]"] * len(statuses):
                return
            await asyncio.sleep(0.005)

    @asynccontextmanager
    async def timed(self, what: str, size: str, count: int = 1) -> AsyncIterator[None]:
        cpu, wall = await self.cpu_seconds(), time.perf_counter()
        yield
        wall = time.perf_counter() - wall
        add_row(what, size, (await self.cpu_seconds() - cpu) / count, wall / count)

    async def mean(
        self, what: str, size: str, count: int, do: Callable[[], Awaitable[object]]
    ) -> None:
        async with self.timed(what, size, count):
            for _ in range(count):
                await do()
            await self.drained()


@asynccontextmanager
async def serving(folder: Path, triggers: list[str]) -> AsyncIterator[Client]:
    pipe = asyncio.subprocess.PIPE
    process: Any = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "desk", "serve", "--app=app:rt", "--port=0"),
        *("--access=access.toml", *(f"--trigger={name}" for name in triggers)),
        cwd=folder,
        env=os.environ | {"SECRET": SECRET},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
    )
    try:
        url = (await process.stderr.readline()).split()[-1].decode()
        headers = {"Authorization": f"Bearer {SECRET}"}
        async with aiohttp.ClientSession(
            url,
            headers=headers | {"Content-Type": "application/json"},
            connector=aiohttp.TCPConnector(limit=0),
            raise_for_status=True,
        ) as session:
            yield Client(process, session)
    finally:
        process.kill()
        await process.wait()


def texts(count: int) -> bytes:
    """A body of about 100 bytes a text, and unlike any other."""
    return json.dumps({"texts": [os.urandom(48).hex()] * count}).encode()


async def one_at_a_time(client: Client) -> None:
    await client.post("/Takes", texts(1))  # warms up
    for what, path in (("An event, stored and run", "/Takes"), ("A webhook", "/Hook")):
        for size, items, count in (("100 B", 1, 200), ("1 MB", 10_000, 10)):
            await client.mean(
                what, size, count, lambda p=path, n=items: client.post(p, texts(n))
            )
    for calls in (4, 4999):
        run = f"/runs/{await client.post('/Notes', texts(calls))}"
        await client.drained()
        size = f"{2 * calls + 2:,} events"
        for what, path in (("Read", run), ("Stream", f"{run}/events")):
            await client.mean(f"{what} a run", size, 10, lambda p=path: client.get(p))


async def many_at_once(client: Client) -> None:
    for count in (10, 1000):
        size = f"{count:,} at once"
        async with client.timed("Events with a tool call, to the last end", size):
            await asyncio.gather(
                *(client.post("/Notes", texts(1)) for _ in range(count))
            )
            await client.drained()
        await asyncio.gather(
            *(client.post("/Approvals", texts(1)) for _ in range(count))
        )
        await client.drained()
        first_ten = partial(client.get, "/requests?limit=10")
        await client.mean("List ten requests", f"{count:,} open", 10, first_ten)
        inbox = "/requests?limit=1000"
        paths = [
            f"/requests/{r['id']}/approve" for r in json.loads(await client.get(inbox))
        ]
        async with client.timed("Decisions, to the last end", size):
            await asyncio.gather(*(client.post(path, b"{}") for path in paths))
            while await client.get("/runs?status=paused&limit=1") != b"[]":
                await asyncio.sleep(0.005)
            await client.drained()


async def killed_midway(folder: Path) -> None:
    accepted: list[str] = []

    async def send() -> None:
        with suppress(aiohttp.ClientError):
            accepted.append(await client.post("/Notes", texts(1)))

    async with serving(folder, list(RUNS)) as client:
        sending = asyncio.gather(*(send() for _ in range(1000)))
        while len(accepted) < 500:
            await asyncio.sleep(0.001)
    await sending
    began = time.perf_counter()
    async with serving(folder, list(RUNS)) as client:
        await client.drained()
        took = await client.cpu_seconds(), time.perf_counter() - began
        runs = [json.loads(await client.get(f"/runs/{id}")) for id in accepted]
    done = sum(run["status"] == "done" for run in runs)
    size = f"{len(accepted):,} of 1,000 accepted, {done:,} done"
    add_row("Start after a kill, to the last end", size, *took)


async def spans() -> None:
    load, runtime = desk("load"), desk("runtime")

    async def note(text: str) -> None:
        pass

    sinks = {
        "a sink that does nothing": lambda event: None,
        "`Spans`, no exporter": desk("runtime.otel").Spans(TracerProvider()),
    }
    for calls, count in ((10, 200), (10_000, 3)):
        for name, sink in sinks.items():
            rt = runtime.Runtime(handlers=[load.Note.handler(note)], trace=sink)
            cpu, wall = time.process_time(), time.perf_counter()
            for _ in range(count):
                await load.note_all(rt, texts=["a"] * calls)
            cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
            size = f"{calls:,} tool calls"
            add_row(f"A run in memory with {name}", size, cpu / count, wall / count)


async def measure(folder: Path) -> None:
    (folder / "app.py").write_text(APP, "utf-8")
    (folder / "access.toml").write_text(ACCESS, "utf-8")
    async with asyncio.timeout(SECONDS_AT_MOST):
        for triggers in (list(RUNS), [*RUNS, *MANY_TRIGGERS]):
            began, size = time.perf_counter(), f"{len(triggers)} triggers"
            async with serving(folder, triggers) as client:
                await client.get("/runs")
                took = await client.cpu_seconds(), time.perf_counter() - began
                add_row("Start, to the first reply", size, *took)
                async with client.timed("The first /openapi.json", size):
                    await client.get("/openapi.json")
        async with serving(folder, list(RUNS)) as client:
            await one_at_a_time(client)
            await many_at_once(client)
        await killed_midway(folder)
        await spans()


def main() -> None:
    if os.name == "posix":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, most))
    triggers = "".join(
        f'\ntrigger {name}\n    on request POST "/{name}"\n'
        f"    runs strategy {runs}{LIMITS}"
        for name, runs in (RUNS | dict.fromkeys(MANY_TRIGGERS, "Take")).items()
    )
    with TemporaryDirectory() as sources:
        source = Path(sources, "load.tb")
        source.write_text(SOURCE + triggers, "utf-8")
        with built(source, "--feature=server", "--feature=otel") as folder:
            asyncio.run(measure(folder))
    print_table(["What", "Input", "CPU ms", "Wall ms"], rows)


if __name__ == "__main__":
    main()
