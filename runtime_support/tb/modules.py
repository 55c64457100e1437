"""The decorators by which a generated module declares what it holds."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypedDict, TypeVar, Unpack

from ..declared.declarations import (
    MARK,
    AgentDeclaration,
    Function,
    Kind,
    Routine,
    ToolDeclaration,
)
from ..declared.limits import NO_LIMITS, Limits
from ..declared.terms import Gate
from ..declared.triggers import Route, Schedule, Trigger
from ..running.calls import call
from ..running.control import depth_guarded
from ..running.frames import Caller, not_a_runtime
from .agents import Agent
from .tools import Tool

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
                kind="function",
                module=self.name,
                name=name,
                defined=function,
                signed=function,
                limits=self._within(limits),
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
        read_only: bool = False,
        approval: Gate | None = None,
    ) -> Callable[[Callable[P, R]], Tool[P, R]]:
        def declare(stub: Callable[P, R]) -> Tool[P, R]:
            tool = ToolDeclaration(
                kind="tool",
                module=self.name,
                name=name or stub.__name__,
                defined=stub,
                signed=stub,
                limits=self.limits,
                memory=frozenset(memory),
                requires=requires,
                secrets=secrets,
                read_only=read_only,
                gate=approval,
                asks_a_person=approval is not None,
                reads_initiator=approval is not None and approval.checks_initiator,
            )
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
            kind=kind,
            module=self.name,
            name=name,
            defined=body,
            signed=body,
            limits=self._within(options.get("limits", NO_LIMITS)),
            used=options.get("uses", ()),
            memory=frozenset(options.get("memory", ())),
            asks_a_person=options.get("waits", False),
            reads_initiator=options.get("checks_initiator", False),
            lent=options.get("lends", {}),
        )

        @wraps(body)
        async def called(rt: Caller, **arguments: object) -> object:
            if not isinstance(rt, Caller):
                raise not_a_runtime(rt, routine.python)
            return await call(rt, routine, arguments)

        setattr(called, MARK, routine)
        same_signature: Any = called
        guarded: Body = same_signature
        return guarded

    def agent(self, agent: AgentClass) -> AgentClass:
        run = vars(agent)["run"]
        declaration = AgentDeclaration(
            kind="agent",
            module=self.name,
            name=agent.name or agent.__name__,
            defined=agent,
            signed=run,
            limits=self.limits,
            used=agent.uses,
            memory=frozenset(agent.memory),
            callable_by=agent.callable_by,
            responsibility=agent.responsibility,
        )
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
