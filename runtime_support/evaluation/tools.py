"""Which handlers an evaluation may run: `read_only` ones, and those that are named."""

import os
from collections.abc import Iterable, Iterator
from typing import NoReturn

from msgspec.structs import replace

from .._sources import SECRETS
from ..declared.declarations import Declaration, ToolDeclaration, declaration_of
from ..declared.reach import reach_of
from ..errors import SetupError
from ..running.setup import Config, Handler
from ..values import Mismatch
from .reading import named


class Tools:
    def __init__(
        self, app: Config, entry: Declaration, allow: Iterable[object]
    ) -> None:
        self._app, self._entry = app, entry
        reached = reach_of(entry).tools
        try:
            self.allowed = {
                named(
                    each if isinstance(each, str) else declaration_of(each).qualified,
                    reached,
                    "tool",
                )
                for each in allow
            }
        except (Mismatch, TypeError) as error:
            raise SetupError(f"allow: {getattr(error, 'problem', error)}") from None
        problems = [
            f"{tool!r} is allowed to run, but the app has no {lacking} for it"
            for tool in reached
            if tool in self.allowed
            for lacking in self._lacks(tool, entry)
        ]
        if self.allowed and entry.callable_by and entry not in app.host_may_call:
            problems.append(
                f"{entry!r} has a `callable_by`, so its tools may act only with "
                f"Runtime(host_may_call=[{entry.python}])"
            )
        if problems:
            raise SetupError(*problems)
        self.live = self.live_under(entry)

    def live_under(self, entry: Declaration) -> set[Declaration]:
        return {
            tool
            for tool in reach_of(entry).tools
            if (tool.read_only or (tool in self.allowed and entry is self._entry))
            and not any(self._lacks(tool, entry))
        }

    def _lacks(self, tool: ToolDeclaration, entry: Declaration) -> Iterator[str]:
        app = self._app
        if tool not in app.handlers:
            yield "handler"
        yield from (f"grant of {n}" for n in tool.requires if n not in app.grants)
        agents = [a for t, a in reach_of(entry).tool_calls if a and t is tool]
        for name in tool.secrets:
            scoped = all(name in app.agent_secrets.get(agent, ()) for agent in agents)
            if not (scoped and app.secrets.get(name)):
                yield f"secret {name}"

    def why_not_run(self, tool: Declaration) -> str:
        assert isinstance(tool, ToolDeclaration)
        fix = "record its result in the case's `tools`"
        if not tool.read_only:
            return (
                f"which is not `read_only`: {fix}, or run it with --allow {tool.name}"
            )
        lacking = " or ".join(self._lacks(tool, self._entry)) or "handler"
        return f"for which the app has no {lacking}: add that, or {fix}"

    def config_for(self, entry: Declaration) -> Config:
        """The app's, with no way to its people, sinks or handlers that may not run.

        A recorded tool needs no grant or secret, and a live one has its own already.
        """
        app, reach, live = self._app, reach_of(entry), self.live_under(entry)
        return replace(
            app,
            handlers={
                tool: app.handlers[tool] if tool in live else _stand_in(tool)
                for tool in reach.tools
            },
            grants=frozenset(name for tool in reach.tools for name in tool.requires),
            secrets={n: app.secrets.get(n) or os.urandom(16).hex() for n in SECRETS},
            agent_secrets=dict.fromkeys(reach.agents, frozenset(SECRETS)),
            human=None,
            keeps_runs=True,
            sinks=(),
            trace_payloads=True,
        )


def _stand_in(tool: ToolDeclaration) -> Handler:
    def never(**_: object) -> NoReturn:
        raise AssertionError(f"an evaluation does not run {tool!r}")

    return Handler(tool, never, timeout=None, idempotent=False, attempts=1)
