"""The floor: the same loop by hand, with asyncio and msgspec and no framework."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from script import API_KEY, FINAL, INSTRUCTIONS, MODEL, PROMPT, Run, Script, summary


class Query(msgspec.Struct, forbid_unknown_fields=True):
    query: str
    limit: int


class Finding(msgspec.Struct):
    summary: str
    score: float


class Verdict(msgspec.Struct, forbid_unknown_fields=True):
    verdict: str
    score: float


Message = dict[str, Any]
Model = Callable[[list[Message]], Awaitable[Message]]


async def search(args: Query) -> Finding:
    """Search for documents."""
    return Finding(summary("search", args.query), args.limit / 10)


async def fetch(args: Query) -> Finding:
    """Fetch a document."""
    return Finding(summary("fetch", args.query), args.limit / 10)


async def rank(args: Query) -> Finding:
    """Rank the documents."""
    return Finding(summary("rank", args.query), args.limit / 10)


TOOLS = {tool.__name__: tool for tool in (search, fetch, rank)}
decode_query = msgspec.json.Decoder(Query).decode
decode_verdict = msgspec.json.Decoder(Verdict).decode


def agent(
    model: Model, record: Callable[[Message], None] = lambda message: None
) -> Run:
    async def run() -> Verdict:
        messages: list[Message] = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": PROMPT},
        ]
        record(messages[-1])
        while True:
            reply = await model(messages)
            messages.append(reply)
            record(reply)
            if not reply.get("tool_calls"):
                return decode_verdict(reply["content"])
            for call in reply["tool_calls"]:
                function = call["function"]
                finding = await TOOLS[function["name"]](
                    decode_query(function["arguments"])
                )
                content = msgspec.json.encode(finding).decode()
                messages.append(
                    {"role": "tool", "tool_call_id": call["id"], "content": content}
                )
                record(messages[-1])

    return run


def scripted_model(script: Script) -> Model:
    async def model(messages: list[Message]) -> Message:
        done = len(messages) // 2 - 1
        if calls := await script.next_calls(done, messages[-1]["content"]):
            wire = [call.wire() for call in calls]
            return {"role": "assistant", "content": None, "tool_calls": wire}
        return {"role": "assistant", "content": FINAL}

    return model


def scripted(script: Script) -> Run:
    return agent(scripted_model(script))


class Choice(msgspec.Struct):
    message: Message


class Completion(msgspec.Struct):
    choices: list[Choice]


def _schema(record: type) -> Any:
    return msgspec.json.schema(record)["$defs"][record.__name__]


@asynccontextmanager
async def http(base_url: str, api: str) -> AsyncIterator[Run]:
    import aiohttp

    assert api == "chat"
    bytes(2**19)  # as tbc's `Pool.session` does
    functions = (
        {"name": name, "description": tool.__doc__, "parameters": _schema(Query)}
        for name, tool in TOOLS.items()
    )
    answer = {"name": "Verdict", "strict": True, "schema": _schema(Verdict)}
    request = {
        "model": MODEL,
        "tools": [{"type": "function", "function": each} for each in functions],
        "response_format": {"type": "json_schema", "json_schema": answer},
    }
    headers = {"authorization": f"Bearer {API_KEY}", "content-type": "application/json"}
    decode = msgspec.json.Decoder(Completion).decode
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:

        async def model(messages: list[Message]) -> Message:
            body = msgspec.json.encode({**request, "messages": messages})
            async with session.post(f"{base_url}/chat/completions", data=body) as reply:
                return decode(await reply.read()).choices[0].message

        yield agent(model)
