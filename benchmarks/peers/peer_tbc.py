"""tbc: `claims.tb`, shipped as the wheel `desk`, with its guards and budgets on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from desk.claims import Fetch, Finding, Rank, Search, assess
from desk.runtime import Limits, Runtime
from desk.runtime.provider import Provider, Reply, Request, ToolCall
from script import API_KEY, FINAL, MODEL, PROMPT, Run, Script, summary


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
        call = await self.script.next_call(len(messages) // 2, messages[-1]["text"])
        choice: ToolCall = (
            {"id": call.id, "name": call.name.title(), "arguments": call.arguments}
            if call
            else {"id": "end", "name": "give", "arguments": f'{{"result":{FINAL}}}'}
        )
        return {"calls": [choice], "tokens": {"input": 10, "output": 5}}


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


@asynccontextmanager
async def http(base_url: str) -> AsyncIterator[Run]:
    from desk.runtime.providers import OpenAI

    async with runtime(OpenAI(MODEL, base_url=base_url, api_key=API_KEY)) as rt:
        yield lambda: assess(rt, prompt=PROMPT)
