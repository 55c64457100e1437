"""A loopback server that plays the script in both of OpenAI's formats.

It prints its port, and at `/v1/bytes` tells how much it has been sent.
"""

import asyncio
import json
from contextlib import closing, suppress
from typing import Any

from script import FINAL, TOOL_NAMES, Call, Script

Body = dict[str, Any]
body_sizes: list[int] = []


async def next_call(
    tools: list[Body], format: Body, results: list[object]
) -> Call | None:
    """None if the answer is due as text."""
    names = {tool["name"].lower(): tool["name"] for tool in tools}
    assert names.keys() >= set(TOOL_NAMES), tools
    assert "give" in names or format["type"] == "json_schema", format
    for call in await Script().next_calls(len(results), results[-1:]):
        return call._replace(name=names[call.name])
    return (
        Call("call_give", "give", f'{{"result":{FINAL}}}') if "give" in names else None
    )


async def complete(request: Body) -> Body:
    tools = [tool["function"] for tool in request["tools"]]
    results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
    message: Body = {"role": "assistant", "content": FINAL}
    if call := await next_call(tools, request.get("response_format", {}), results):
        message |= {"content": None, "tool_calls": [call.wire()]}
    finish = "tool_calls" if call else "stop"
    return {
        "id": f"chatcmpl-{len(results)}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


async def respond(request: Body) -> Body:
    format = request.get("text", {}).get("format", {})
    results = [item["output"] for item in request["input"] if "output" in item]
    text = {"type": "output_text", "text": FINAL, "annotations": []}
    item: Body = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "content": [text],
    }
    if call := await next_call(request["tools"], format, results):
        item = {"type": "function_call", "id": f"fc_{len(results)}", "call_id": call.id}
        item |= {"name": call.name, "arguments": call.arguments}
    return {
        "id": f"resp_{len(results)}",
        "object": "response",
        "created_at": 1_700_000_000,
        "model": request["model"],
        "status": "completed",
        "output": [item | {"status": "completed"}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 10,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 5,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 15,
        },
    }


async def answer(head: bytes, reader: asyncio.StreamReader) -> object:
    path = head.split()[1]
    if path == b"/v1/bytes":
        return sum(body_sizes)
    body_sizes.append(int(head.split(b"content-length:")[1].split()[0]))
    request = json.loads(await reader.readexactly(body_sizes[-1]))
    return await {b"/v1/chat/completions": complete, b"/v1/responses": respond}[path](
        request
    )


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = json.dumps(await answer(head, reader)).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                b"content-length: %d\r\n\r\n%b" % (len(body), body)
            )


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
