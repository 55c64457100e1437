"""The decorators by which a generated module declares what it holds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack

from ..limits import NO_LIMITS, Limits
from ..running.control import depth_guarded
from ..running.frames import Caller, not_a_runtime
from ..running.waits import Gate
from .agents import Agent, AgentDeclaration
from .declarations import MARK, Function, Kind, Routine
from .tools import Tool, ToolDeclaration
from .triggers import Route, Schedule, Trigger

P = ParamSpec("P")
R = TypeVar("R")
Body = TypeVar("Body", bound=Callable[..., Awaitable[object]])
AgentClass = TypeVar("AgentClass", bound=type[Agent[object]])


class RoutineOptions(TypedDict, total=False):
    uses: Sequence[object]
    memory: Sequence[str]
    waits: bool  # the body itself asks a person
    checks_initiator: bool
    lends: Mapping[object, Sequence[str]]  # locals, to agents without a signature
    limits: Limits  # those of other modules, whose functions the body calls


class Module:
    def __init__(self, name: str, **limits: int) -> None:
        self.name = name
        self.limits = Limits(**limits)

    def function(
        self, name: str, *, recursive: bool = False, limits: Limits = NO_LIMITS
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        def declare(function: Callable[P, R]) -> Callable[P, R]:
            if recursive:
                function = depth_guarded(function)
            declaration = Function(
                self.name, name, function, function, limits=self._within(limits)
            )
            setattr(function, MARK, declaration)
            return function

        return declare

    def tool(
        self,
        *,
        name: str | None = None,
        requires: Sequence[str] = (),
        secrets: Sequence[str] = (),
        memory: Sequence[str] = (),
        approval: Gate | None = None,
    ) -> Callable[[Callable[P, R]], Tool[P, R]]:
        def declare(stub: Callable[P, R]) -> Tool[P, R]:
            tool = ToolDeclaration(
                self.name,
                name or stub.__name__,
                stub,
                stub,
                memory=memory,
                limits=self.limits,
            )
            tool.requires, tool.secrets = tuple(requires), tuple(secrets)
            if approval is not None:
                tool.gate, tool.waits = approval, True
                tool.checks_initiator = approval.checks_initiator
            return Tool(tool)

        return declare

    def skill(
        self, name: str, **options: Unpack[RoutineOptions]
    ) -> Callable[[Body], Body]:
        return lambda body: self._routine("skill", name, body, options)

    def strategy(
        self, name: str, **options: Unpack[RoutineOptions]
    ) -> Callable[[Body], Body]:
        return lambda body: self._routine("strategy", name, body, options)

    def _routine(
        self, kind: Kind, name: str, body: Body, options: RoutineOptions
    ) -> Body:
        routine = Routine(
            self.name,
            name,
            body,
            body,
            uses=options.get("uses", ()),
            memory=options.get("memory", ()),
            limits=self._within(options.get("limits", NO_LIMITS)),
        )
        routine.kind = kind
        routine.waits = options.get("waits", False)
        routine.checks_initiator = options.get("checks_initiator", False)
        routine.lends = tuple(options.get("lends", {}).items())

        @wraps(body)
        async def call(rt: Caller, **arguments: object) -> object:
            if not isinstance(rt, Caller):
                raise not_a_runtime(rt, routine.python)
            return await rt._call(routine, arguments)

        setattr(call, MARK, routine)
        same_signature: Any = call
        guarded: Body = same_signature
        return guarded

    def agent(self, agent: AgentClass) -> AgentClass:
        run = vars(agent)["run"]
        declaration = AgentDeclaration(
            self.name,
            agent.name or agent.__name__,
            agent,
            run,
            uses=agent.uses,
            memory=agent.memory,
            limits=self.limits,
        )
        declaration.responsibility = agent.responsibility
        declaration.callable_by = agent.callable_by
        setattr(agent, MARK, declaration)
        setattr(run, MARK, declaration)
        return agent

    def trigger(
        self,
        name: str,
        *,
        runs: Callable[..., object],
        on: Schedule | Route,
        arguments: Mapping[str, object] | None = None,
        max_runs_per_day: int,
        timeout_ms: int,
    ) -> Trigger:
        return Trigger(
            name=f"{self.name}.{name}",
            runs=runs,
            on=on,
            arguments=arguments or {},
            max_runs_per_day=max_runs_per_day,
            timeout_ms=timeout_ms,
        )

    def _within(self, limits: Limits) -> Limits:
        return self.limits if limits is NO_LIMITS else self.limits.lowest(limits)
