"""A strategy as an MCP tool: its schemas, its run, and what a client is told of it."""

from __future__ import annotations

import logging
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeAlias, cast

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ..cli.exits import contain_exits
from ..cli.output import TOLD_TO_CALLERS
from ..declared.declarations import Declaration
from ..errors import (
    OutcomeUnknown,
    Paused,
    SetupError,
    TbError,
)
from ..hosting import checks
from ..hosting.runtime import Run, Runtime
from ..running.callables import as_async
from ..running.preflight import plan_for
from ..sources import PACKAGE
from ..values import Mismatch, decode_reply
from .tools import result_of, tool_for

ForCall: TypeAlias = Callable[
    [Runtime, ServerRequestContext[object]], Runtime | Awaitable[Runtime]
]

_log = logging.getLogger(__name__)


def mcp_server(
    rt: Runtime,
    strategies: Iterable[object],
    *,
    name: str = PACKAGE,
    for_call: ForCall | None = None,
) -> Server[object]:
    """A server with one tool for each strategy, and no way to reach anything else.

    `for_call` may give `rt.for_run(initiator=..., labels=...)`, from the request's
    authentication. What `rt` lacks for these strategies is a `SetupError` now.
    """
    served: dict[str, Declaration] = {}
    for each in strategies:
        strategy = checks.declared("mcp_server", each, "strategy")
        if (other := served.setdefault(strategy.name, strategy)) is not strategy:
            raise SetupError(f"{other!r} and {strategy!r} would be one tool: serve one")
    if not served:
        raise SetupError("mcp_server: choose at least one strategy")
    plans = [plan_for(rt.setup.config, strategy) for strategy in served.values()]
    if problems := [problem for plan in plans for problem in plan.problems]:
        raise SetupError(*dict.fromkeys(problems))
    listing = [tool_for(strategy) for strategy in served.values()]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listing)

    async def call_tool(
        context: ServerRequestContext[object], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (strategy := served.get(call.name)) is None:
            return _refusal(
                f"There is no such tool. The tools are: {', '.join(served)}"
            )
        try:
            arguments = decode_reply(strategy.parameters, call.arguments or {})
            _refuse_rounded(call.arguments, strategy.arguments_json(arguments))
        except Mismatch as mismatch:
            return _refusal(f"Nothing ran. {mismatch.invalid().message}")
        try:
            given = await as_async(for_call)(rt, context) if for_call else rt
            if not isinstance(given, Runtime):
                raise SetupError(
                    f"for_call gave a {type(given).__name__}, not a Runtime"
                )
        except (Exception, SystemExit):
            _log.exception("for_call failed")
            return _refusal("Nothing ran. The server's log says why.")
        is_own = isinstance(given, Run) and given is not rt and given.is_named
        run = cast(Run, given) if is_own else given.for_run()
        contain_exits()
        try:
            return result_of(strategy, await run.call(strategy, arguments))
        except TbError as error:
            result = _refusal(_explain(error, run.id))
            if not _is_final(error):  # for a client that would otherwise fall back
                result.meta = {"tbc/outcome": "unknown"}
            return result

    return Server(name, on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio(server: Server[object]) -> None:
    """Serve until the client leaves. What handlers print goes to standard error."""
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _refusal(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _refuse_rounded(given: object, read: object) -> None:
    """The SDK makes a float of each number, which may lose a long Decimal's digits."""
    if isinstance(given, dict) and isinstance(read, dict):
        for key in given.keys() & read.keys():
            _refuse_rounded(given[key], read[key])
    elif isinstance(given, list) and isinstance(read, list):
        for pair in zip(given, read, strict=False):
            _refuse_rounded(*pair)
    elif isinstance(given, float) and isinstance(read, str):
        surely_kept = float(f"{given:.{sys.float_info.dig}g}")
        if surely_kept != given:
            raise Mismatch(f"a Decimal as long as {read} must be sent as text")


def _is_final(error: TbError) -> bool:
    return isinstance(error, TOLD_TO_CALLERS) and not isinstance(error, OutcomeUnknown)


def _explain(error: TbError, run_id: str) -> str:
    """Other failures can hold the host's internals, so they go only to its log."""
    if isinstance(error, Paused):
        return (
            f"Run {run_id} is waiting for a person, and is finished outside MCP. "
            "Do not call again: that would start another run."
        )
    if _is_final(error):
        return error.message
    _log.error("run %s failed: %s", run_id, error, exc_info=error)
    if isinstance(error, OutcomeUnknown):
        return f"Run {run_id} was cut short, and may have acted. Do not call again."
    return f"Run {run_id} failed ({type(error).__name__}). The server's log says why."
