"""An MCP server on the SDK. Run as a program, it serves over stdio."""

import os
from typing import Annotated, Literal

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("notes", log_level="CRITICAL")
READ_ONLY = ToolAnnotations(read_only_hint=True)
notes = []


class Note(BaseModel):
    title: str = Field(alias="Note-Title", max_length=20, description="Its heading.")
    state: Literal["to-do", "done"]
    replies: list["Note"] = []


class Page(BaseModel):
    notes: list[Note]


@server.tool(name="notes.add")
def add(note: Note, copies: Annotated[int, Field(ge=1, le=3)] = 1) -> int:
    """Keep a note.

    Gives how many there are.
    """
    notes.extend([note] * copies)
    return len(notes)


@server.tool(annotations=READ_ONLY)
def page() -> Page:
    return Page(notes=notes)


@server.tool(structured_output=False)
def draw(size: int) -> list:
    return ["x" * size, Image(data=b"PNG", format="png")]


@server.tool()
def refuse() -> str:
    raise ToolError(f"no such note; the key was {os.environ.get('NOTES_KEY')}")


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")[::-1]


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name][::-1]


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool(annotations=READ_ONLY)
async def hang() -> str:
    await anyio.sleep_forever()


if __name__ == "__main__":
    os.environ["OWN_PID"] = str(os.getpid())
    server.run()
