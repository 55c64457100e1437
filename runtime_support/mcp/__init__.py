"""Serves chosen strategies as MCP tools.

    server = mcp_server(rt, [refund, track_order])
    await serve_stdio(server)

Each call is an ordinary run of `rt`, under its grants, guards and budgets.
"""

from .server import mcp_server, serve_stdio

__all__ = ["mcp_server", "serve_stdio"]
