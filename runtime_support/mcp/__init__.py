"""Serves chosen strategies as MCP tools.

    server = mcp_server(rt, [refund, track_order])
    await serve_stdio(server)

Each call is an ordinary run of `rt`, under its grants, guards and budgets.
"""

from ..errors import SetupError

try:
    from .server import mcp_server, serve_stdio
except ImportError as error:
    raise SetupError(
        "the `mcp` feature needs the MCP SDK: pip install 'mcp>=2.4'"
    ) from error

__all__ = ["mcp_server", "serve_stdio"]
