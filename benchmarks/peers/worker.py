"""Measures one cell and prints it as JSON: `worker.py WORKLOAD PEER [ARGUMENT ...]`.

A peer is a module `peer_NAME` with `scripted(script)` and `http(base_url, api)`, or
`durable_NAME` with `durable(path, shape)`. Imports here count in a cold start.
"""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib import import_module
from time import perf_counter, process_time

from script import Run, Script, check

Metrics = dict[str, float | str]

# Check mode runs each workload briefly, under an audit hook too slow for timing.
CHECK = bool(os.environ.get("BENCH_CHECK"))


def loopback_only(event: str, args: tuple[object, ...]) -> None:
    """Exit at once, before anything is sent, if a peer reaches for another host."""
    match event, args:
        case ("socket.connect" | "socket.sendto", (_, (host, *_))) | (
            "socket.getaddrinfo" | "socket.gethostbyname",
            (host, *_),
        ) if host not in ("127.0.0.1", b"127.0.0.1"):
            print(f"refused: {event} {host!r}", file=sys.stderr, flush=True)
            os._exit(3)


async def sample(run: Run, warmup: int, runs: int) -> tuple[float, float, int]:
    """Median wall and CPU seconds of one run, and how many runs were made in all."""
    if CHECK:
        warmup, runs = 0, 2
    wall, cpu = [], []
    for _ in range(warmup + runs):
        cpu_start, wall_start = process_time(), perf_counter()
        answer = await run()
        wall.append(perf_counter() - wall_start)
        cpu.append(process_time() - cpu_start)
        check(answer)
    return (
        sorted(wall[warmup:])[runs // 2],
        sorted(cpu[warmup:])[runs // 2],
        warmup + runs,
    )


def scripted(peer: str) -> Callable[[Script], Run]:
    build: Callable[[Script], Run] = import_module(f"peer_{peer}").scripted
    return build


def guarded(peer: str) -> Callable[[Script], Run]:
    """A peer that cannot declare a policy does without, which only flatters it."""
    return getattr(import_module(f"peer_{peer}"), "guarded", scripted(peer))


def over_http(peer: str, api: str) -> AbstractAsyncContextManager[Run]:
    opened: AbstractAsyncContextManager[Run]
    opened = import_module(f"peer_{peer}").http(os.environ["BENCH_URL"], api)
    return opened


def bytes_received() -> int:
    """The size of all the request bodies that the stub has had."""
    from urllib.request import urlopen

    with urlopen(f"{os.environ['BENCH_URL']}/bytes") as response:
        return int(response.read())


async def loop(peer: str) -> Metrics:
    wall, _, _ = await sample(scripted(peer)(Script()), 30, 300)
    return {"us_per_run": wall * 1e6}


async def cold(peer: str) -> Metrics:
    check(await scripted(peer)(Script())())
    return {}


async def fanout(peer: str) -> Metrics:
    run = scripted(peer)(Script(latency=0.05))
    check(await run())
    start = perf_counter()
    answers = await asyncio.gather(*(run() for _ in range(10 if CHECK else 1000)))
    elapsed = perf_counter() - start
    for answer in answers:
        check(answer)
    return {"fanout_s": elapsed}


async def long(peer: str) -> Metrics:
    metrics: Metrics = {}
    for turns, warmup, runs in ((20, 3, 25), (200, 1, 5)):
        wall, _, _ = await sample(scripted(peer)(Script(turns)), warmup, runs)
        metrics[f"us_per_turn_{turns}"] = (
            wall * 1e6 / (turns + 1)
        )  # the answer is a turn too
    return metrics


async def policy(peer: str) -> Metrics:
    wall, _, _ = await sample(guarded(peer)(Script()), 30, 300)
    return {"us_per_run": wall * 1e6}


async def reads(peer: str) -> Metrics:
    wall, _, _ = await sample(guarded(peer)(Script(slow=True)), 3, 15)
    return {"ms_per_run": wall * 1e3}


async def http(peer: str, api: str = "chat") -> Metrics:
    async with over_http(peer, api) as run:
        before = bytes_received()
        wall, cpu, runs = await sample(run, 20, 200)
    sent = (bytes_received() - before) / runs
    return {"cpu_ms_per_run": cpu * 1e3, "ms_per_run": wall * 1e3, "bytes": sent}


async def responses(peer: str) -> Metrics:
    return await http(peer, "responses")


async def cold_http(peer: str) -> Metrics:
    async with over_http(peer, "chat") as run:
        check(await run())
    return {}


async def durable(peer: str, *args: str) -> Metrics:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        path = os.path.join(folder, "bench.sqlite")
        async with import_module(f"durable_{peer}").durable(path, *args) as store:
            # Warm up until the WAL is reused: syncing a growing file costs double.
            wall, cpu, runs = await sample(store.run, 250, 200)
            store.check_committed(path, runs)
    return {
        "ms_per_run": wall * 1e3,
        "cpu_ms_per_run": cpu * 1e3,
        "pragmas": store.describe(),
    }


WORKLOADS = {
    w.__name__: w
    for w in (
        loop,
        policy,
        reads,
        cold,
        fanout,
        long,
        http,
        responses,
        cold_http,
        durable,
    )
}

if __name__ == "__main__":
    if CHECK:
        sys.addaudithook(loopback_only)
    print(json.dumps(asyncio.run(WORKLOADS[sys.argv[1]](*sys.argv[2:]))))
