"""Opening a connection to an MCP server, over stdio or HTTP.

The importer lists a server's tools through this, and its handlers get a copy of it.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

import httpx2
import mcp
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client

# A caller's list, for the HTTP replies to its own messages. The SDK keeps their
# statuses to itself, and only those tell whether a failed call may have acted.
replies: ContextVar[list[httpx2.Response]] = ContextVar("replies")


class Connection(NamedTuple):
    client: mcp.Client
    output: object = None  # of a program

    @property
    def has_exited(self) -> bool:
        """The SDK would tell only by failing a call, as it does one that was sent."""
        output = self.output
        return (
            isinstance(output, MemoryObjectReceiveStream)
            and not output.statistics().open_send_streams
        )


@asynccontextmanager
async def connect(
    server: str | Sequence[str],
    credentials: Mapping[str, str],
    timeout: float,
    max_event_bytes: int,
) -> AsyncIterator[Connection]:
    """`server` is a URL and `credentials` headers, or a command and its environment."""
    output: object = None
    transport: Transport
    async with AsyncExitStack() as stack:
        if isinstance(server, str):
            # The SDK follows a redirect only within the server's origin.
            http = httpx2.AsyncClient(
                headers=credentials, timeout=None, event_hooks={"response": [_keep]}
            )
            transport = streamable_http_client(
                server,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=max_event_bytes,
                keep_open_on_network_error=True,
            )
        else:
            # The program inherits only a few harmless variables, such as PATH.
            program = mcp.StdioServerParameters(
                command=server[0], args=list(server[1:]), env=dict(credentials)
            )
            started = mcp.stdio_client(program, sys.__stderr__ or sys.stderr)
            streams = await stack.enter_async_context(started)
            transport, output = nullcontext(streams), streams[0]
        # Results are checked against the reviewed `.tb` types, not today's schema.
        client = mcp.Client(transport, validate_tool_results=False)
        async with asyncio.timeout(timeout):
            await stack.enter_async_context(client)
        yield Connection(client, output)


async def _keep(response: httpx2.Response) -> None:
    replies.get([]).append(response)


def root_cause(error: BaseException) -> str:
    """What went wrong, from under the SDK's task groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (
        "it timed out" if isinstance(error, TimeoutError) else str(error) or repr(error)
    )
