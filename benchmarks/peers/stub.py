"""A loopback chat-completions server that plays the script. It prints its port."""

import asyncio
import json
from contextlib import closing, suppress
from typing import Any

from script import FINAL, TOOL_NAMES, Call, Script


async def complete(request: dict[str, Any]) -> dict[str, Any]:
    names = {
        tool["function"]["name"].lower(): tool["function"]["name"]
        for tool in request["tools"]
    }
    assert names.keys() >= set(TOOL_NAMES), request
    assert (
        "give" in names or request["response_format"]["type"] == "json_schema"
    ), request
    messages = request["messages"]
    done = sum(message["role"] == "tool" for message in messages)
    message: dict[str, Any] = {"role": "assistant", "content": FINAL}
    call = await Script().next_call(done, messages[-1]["content"])
    if not call and "give" in names:
        call = Call("call_give", "give", f'{{"result":{FINAL}}}')
    if call:
        call = call._replace(name=names[call.name])
        message |= {"content": None, "tool_calls": [call.wire()]}
    finish = "tool_calls" if call else "stop"
    return {
        "id": f"chatcmpl-{done}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15},
    }


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            assert head.startswith(b"post /v1/chat/completions "), head
            length = int(head.split(b"content-length:")[1].split()[0])
            reply = await complete(json.loads(await reader.readexactly(length)))
            body = json.dumps(reply).encode()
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
