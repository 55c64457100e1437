"""tbc: `claims.tb`, shipped as the wheel `desk`, with its guards and budgets on."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, Literal

from desk.claims import Fetch, Finding, Rank, Search, assess
from desk.runtime import Limits, Runtime
from desk.runtime.provider import Provider, Reply, Request, ToolCall
from script import (
    API_KEY,
    FINAL,
    MODEL,
    PROMPT,
    TOOL_NAMES,
    Run,
    Script,
    read_slowly,
    summary,
)

GIVE: ToolCall = {"id": "end", "name": "give", "arguments": f'{{"result":{FINAL}}}'}


@Search.handler
async def search(query: str, limit: int) -> Finding:
    return Finding(summary=summary("search", query), score=limit / 10)


@Fetch.handler
async def fetch(query: str, limit: int) -> Finding:
    return Finding(summary=summary("fetch", query), score=limit / 10)


@Rank.handler
async def rank(query: str, limit: int) -> Finding:
    return Finding(summary=summary("rank", query), score=limit / 10)


class ScriptedModel:
    def __init__(self, script: Script) -> None:
        self.script = script

    async def complete(self, request: Request) -> Reply:
        messages = request.messages
        calls = await self.script.next_calls(len(messages) // 2, messages[-1]["text"])
        choices: list[ToolCall] = [
            {"id": call.id, "name": call.name.title(), "arguments": call.arguments}
            for call in calls
        ]
        return {"calls": choices or [GIVE], "tokens": {"input": 10, "output": 5}}


def runtime(provider: Provider, **options: Any) -> Runtime:
    return Runtime(
        handlers=[search, fetch, rank],
        provider=provider,
        grants=["network"],
        limits=Limits(max_agent_steps=1000),
        **options,
    )


def scripted(script: Script) -> Run:
    rt = runtime(ScriptedModel(script))
    return lambda: assess(rt, prompt=PROMPT)


def guarded(script: Script) -> Run:
    """`guarded.tb`: its tools only read, and each has a pin, a check and a cap."""
    from desk import guarded

    def handler(name: str) -> Callable[..., Awaitable[guarded.Finding]]:
        async def find(query: str, limit: int, tenant: str) -> guarded.Finding:
            if query.startswith("slow"):
                await read_slowly(query)
            return guarded.Finding(summary=summary(name, query), score=limit / 10)

        return find

    tools = (guarded.Search, guarded.Fetch, guarded.Rank)
    rt = Runtime(
        handlers=[
            t.handler(handler(n)) for t, n in zip(tools, TOOL_NAMES, strict=True)
        ],
        provider=ScriptedModel(script),
        grants=["network"],
    )
    labels = {"tenant": "acme"}
    return lambda: guarded.assess(rt.for_run(labels=labels), prompt=PROMPT)


@asynccontextmanager
async def http(base_url: str, api: Literal["chat", "responses"]) -> AsyncIterator[Run]:
    from desk.runtime.providers import OpenAI

    model = OpenAI(MODEL, api=api, base_url=base_url, api_key=API_KEY)
    async with runtime(model) as rt:
        yield lambda: assess(rt, prompt=PROMPT)
