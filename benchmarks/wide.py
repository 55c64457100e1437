"""The support library on a small and a large input of each kind."""

import asyncio
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from support import HERE, built, desk, print_table

Work = Callable[[], Awaitable[object]]
MENUS = (3, 100)
_numbers = count()


def menu_source(tools: int) -> str:
    declared = "".join(
        f'tool T{n}\n    description "Tool {n}."\n    takes n as Int\n    gives Int\n'
        for n in range(tools)
    )
    uses = "".join(f"    uses T{n}\n" for n in range(tools))
    agent = "agent Worker\n    takes tool as Text, turns as Int, n as Int\n"
    agent += '    gives Int\n    responsibility "Go."\n'
    return f"module menu{tools}\n{declared}{agent}{uses}"


class Model:
    """Calls the tool that its inputs name, `turns` times, and then answers."""

    async def complete(self, request: Any) -> dict[str, object]:
        inputs, done = request.inputs, request.memo.get("done", 0)
        request.memo["done"] = done + 1
        name, key = (
            (inputs["tool"], "n") if done < inputs["turns"] else ("give", "result")
        )
        arguments = f'{{"{key}":{inputs["n"]}}}'
        return {"calls": [{"id": f"c{done}", "name": name, "arguments": arguments}]}


async def echo(n: int) -> int:
    return n


def runtime(echo: Callable[[int], object] = echo, **options: Any) -> Any:
    wide, rt = desk("wide"), desk("runtime")
    rows = [wide.Row(id=n, name=f"row number {n:>15}") for n in range(20_000)]

    async def page(n: int) -> str:
        return "x" * n

    async def some_rows(n: int) -> object:
        return rows[:n]

    return rt.Runtime(
        handlers=[
            wide.Echo.handler(echo),
            wide.Page.handler(page),
            wide.Rows.handler(some_rows),
        ],
        provider=Model(),
        grants=["secret_read"],
        secrets={"KEY": "benchmark-key"},
        agent_secrets={wide.Worker: ["KEY"]},
        limits=rt.Limits(max_agent_steps=10_000, max_provider_calls=10_000),
        **options,
    )


def agent(
    rt: Any, tool: str = "Echo", turns: int = 3, n: int = 1, at: str = "wide"
) -> Work:
    async def work() -> None:
        assert await desk(at).Worker(rt).run(tool=tool, turns=turns, n=n) == n

    return work


def with_menu(tools: int) -> Work:
    menu = desk(f"menu{tools}")
    handlers = [getattr(menu, f"T{n}").handler(echo) for n in range(tools)]
    rt = desk("runtime").Runtime(handlers=handlers, provider=Model())
    return agent(rt, "T2", at=f"menu{tools}")


def fan_out(rt: Any, items: int) -> Work:
    async def work() -> None:
        assert await desk("wide").fan_out(rt, ns=range(items)) == tuple(range(items))

    return work


def at_once(one: Work, runs: int) -> Work:
    return lambda: asyncio.gather(*(one() for _ in range(runs)))


async def milliseconds(work: Work) -> str:
    """The median of the runs that fit in a second, after one to warm up."""
    await work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        start = perf_counter()
        await work()
        times.append(perf_counter() - start)
    return f"{float(f'{median(times) * 1e3:.3g}'):,g}"


def store(folder: Path) -> Any:
    return desk("runtime.sqlite").SqliteStore(folder / f"{next(_numbers)}.sqlite")


def approving(rt: Any, approvals: int) -> Work:
    api, entry = desk("runtime"), desk("wide").approvals

    async def work() -> None:
        run = rt.for_run()
        going = entry(run, ns=range(approvals))
        while True:
            try:
                await going
                return
            except api.Paused as paused:
                await rt.decide(paused.requests[0].id, api.Approve(by="ann"))
                going = rt.resume(entry, run.id)

    return work


async def chatting(rt: Any, turns: int) -> Work:
    class Model:
        async def complete(self, request: Any) -> dict[str, str]:
            return {"text": "a" * 800}

    session = f"chat {turns}"

    async def turn() -> None:
        run = rt.for_run(session=session, provider=Model())
        await desk("wide").Chat(run).run(message="q" * 200)

    for _ in range(turns):
        await turn()
    return turn


async def inbox(folder: Path, requests: int) -> Work:
    rt, entry = runtime(store=store(folder)), desk("wide").approvals
    waiting = (entry(rt, ns=[0]) for _ in range(requests))
    await asyncio.gather(*waiting, return_exceptions=True)

    async def work() -> None:
        assert len(await rt.requests(limit=10)) == 10

    return work


async def resuming(rt: Any, steps: int) -> Work:
    run, entry = rt.for_run(), desk("wide").steps
    with suppress(desk("runtime").Paused):
        await entry(run, ns=range(steps))

    async def work() -> None:
        with suppress(desk("runtime").Paused):
            # A runtime of another configuration cannot go on from memory.
            await rt.changed().resume(entry, run.id)
            raise AssertionError("the run must replay up to its approval")

    return work


async def listing(folder: Path, runs: int) -> Work:
    kept = store(folder)
    rt = runtime(store=kept)
    for _ in range(runs // 1000):
        await at_once(agent(rt, turns=0), 1000)()

    async def work() -> None:
        assert len(await kept.runs()) == runs

    return work


async def over_http(url: str, runs: int) -> Work:
    import peer_tbc

    model = desk("runtime.providers").OpenAI("stub", base_url=url, api_key="unused")
    rt = peer_tbc.runtime(model)
    return at_once(lambda: desk("claims").assess(rt, prompt="Assess."), runs)


async def cases(folder: Path, url: str) -> AsyncIterator[list[str]]:
    plain, threaded = runtime(), runtime(lambda n: n)
    traced = runtime(trace=lambda event: None)
    written = runtime(trace=desk("runtime.sinks").JsonLines(folder / "trace.jsonl"))
    durable = runtime(store=store(folder))
    table: list[tuple[str, Callable[[int], Work | Awaitable[Work]], int, int]] = [
        ("Agent run, by turns", lambda n: agent(plain, turns=n), 3, 5000),
        ("… with a trace sink", lambda n: agent(traced, turns=n), 3, 5000),
        ("… traced to JSON Lines", lambda n: agent(written, turns=n), 3, 5000),
        ("… on SQLite", lambda n: agent(durable, turns=n), 3, 5000),
        ("Agent run, by tools offered", with_menu, *MENUS),
        ("Three Text results, by bytes", partial(agent, plain, "Page", 3), 1000, 10**6),
        (
            "Three results, by 50-byte rows",
            partial(agent, plain, "Rows", 3),
            20,
            20_000,
        ),
        ("`parallel`, by items", partial(fan_out, plain), 100, 10_000),
        ("… with a plain `def` handler", partial(fan_out, threaded), 100, 10_000),
        ("… on SQLite", partial(fan_out, durable), 100, 10_000),
        ("Runs at once over HTTP", partial(over_http, url), 10, 1000),
        ("Runs at once on SQLite", partial(at_once, agent(durable)), 10, 1000),
        ("Resume, by steps done", partial(resuming, durable), 50, 5000),
        ("One run, by approvals", partial(approving, durable), 50, 500),
        ("A turn of a session, by turns before", partial(chatting, durable), 1, 2000),
        ("A page of the inbox, by open requests", partial(inbox, folder), 10, 10_000),
        ("List a store, by runs", partial(listing, folder), 1000, 100_000),
    ]
    for title, prepare, *sizes in table:
        if all(word in title for word in sys.argv[1:]):
            row = [title]
            for size in sizes:
                work = prepare(size)
                ready = await work if isinstance(work, Awaitable) else work
                row += [f"{size:,}", await milliseconds(ready)]
            yield row


async def measure(folder: Path, url: str) -> list[list[str]]:
    return [row async for row in cases(folder, url)]


def main() -> None:
    peers = HERE / "peers"
    sys.path.append(str(peers))
    serve = [sys.executable, str(peers / "stub.py")]
    with TemporaryDirectory() as menus:
        for tools in MENUS:
            Path(menus, f"menu{tools}.tb").write_text(menu_source(tools), "utf-8")
        with (
            built(HERE / "wide.tb", peers / "claims.tb", Path(menus)) as folder,
            subprocess.Popen(serve, stdout=subprocess.PIPE) as stub,
        ):
            try:
                assert stub.stdout
                url = f"http://127.0.0.1:{int(stub.stdout.readline())}/v1"
                rows = asyncio.run(measure(folder, url))
            finally:
                stub.terminate()
    print_table(["Workload", "Small", "ms", "Large", "ms"], rows)


if __name__ == "__main__":
    main()
