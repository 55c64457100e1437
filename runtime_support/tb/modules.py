"""The decorators by which a generated module declares what it holds."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypedDict, TypeVar, Unpack

from ..declared.declarations import (
    MARK,
    AgentDeclaration,
    Function,
    Kind,
    Routine,
    ToolDeclaration,
)
from ..declared.limits import NO_LIMITS, Limits
from ..declared.terms import Terms
from ..running.calls import call
from ..running.frames import Caller, not_a_runtime
from .agents import Agent
from .tools import Tool

if TYPE_CHECKING:
    from ..declared.triggers import Route, Schedule, Trigger

P = ParamSpec("P")
R = TypeVar("R")
Body = TypeVar("Body", bound=Callable[..., Awaitable[object]])
AgentClass = TypeVar("AgentClass", bound=type[Agent[object]])


_AGENT_OPTIONS = (
    *("responsibility", "uses", "callable_by", "memory", "answer_check"),
    *("reads_initiator", "reads_labels", "reads_calls", "reads_results"),
    "limits_of_callees",
)


class Options(TypedDict, total=False):
    memory: Sequence[str]
    callable_by: Sequence[str]
    terms: Terms
    # What its body and terms need, so that a run can see to it before its first effect.
    reads_initiator: bool
    reads_labels: Sequence[str]
    reads_calls: Sequence[str]
    reads_results: Sequence[str]
    limits_of_callees: Limits  # of the other modules whose functions it calls


class RoutineOptions(Options, total=False):
    uses: Sequence[object]
    asks_a_person: bool
    lends: Mapping[object, Sequence[str]]  # locals, to agents without a signature


class Module:
    def __init__(self, name: str, **limits: int) -> None:
        self.name = name
        self.limits = Limits(**limits)

    def _common(
        self, defined: Any, name: str | None, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The fields that every kind of declaration has."""
        fields = dict(options)
        limits = self.limits
        if (more := fields.pop("limits_of_callees", NO_LIMITS)) is not NO_LIMITS:
            limits = limits.lowest(more)
        used = fields.pop("uses", ())
        return fields | {
            "module": self.name,
            "name": name or defined.__name__,
            "defined": defined,
            "limits": limits,
            "used": used,
        }

    def function(
        self, name: str, *, constrained: bool = False, **options: Unpack[Options]
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """`constrained` says that its parameters have constraints to check."""

        def declare(function: Callable[P, R]) -> Callable[P, R]:
            @wraps(function)
            def checking(*args: P.args, **kwargs: P.kwargs) -> R:
                arguments: Any = declaration.checked(kwargs)
                return function(*args, **arguments)

            common = self._common(function, name, options)
            declaration = Function(kind="function", signed=function, **common)
            declared = checking if constrained else function
            setattr(declared, MARK, declaration)
            return declared

        return declare

    def tool(
        self,
        *,
        name: str | None = None,
        requires: Sequence[str] = (),
        secrets: Sequence[str] = (),
        read_only: bool = False,
        **options: Unpack[Options],
    ) -> Callable[[Callable[P, R]], Tool[P, R]]:
        return lambda stub: Tool(
            ToolDeclaration(
                kind="tool",
                signed=stub,
                requires=requires,
                secrets=secrets,
                read_only=read_only,
                **self._common(stub, name, options),
            )
        )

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
        routine = Routine(kind=kind, signed=body, **self._common(body, name, options))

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
        options = {name: getattr(agent, name) for name in _AGENT_OPTIONS}
        declaration = AgentDeclaration(
            kind="agent",
            signed=run,
            terms_under_uses=agent.terms,
            **self._common(agent, agent.name, options),
        )
        setattr(agent, MARK, declaration)
        setattr(run, MARK, declaration)
        return agent

    def trigger(
        self,
        name: str,
        *,
        runs: Callable[..., object],
        on: "Schedule | Route",
        arguments: Mapping[str, object] | None = None,
        max_runs_per_day: int,
        timeout_ms: int,
    ) -> "Trigger":
        from ..declared.triggers import Trigger

        return Trigger(
            name=f"{self.name}.{name}",
            runs=runs,
            on=on,
            arguments=arguments or {},
            max_runs_per_day=max_runs_per_day,
            timeout_ms=timeout_ms,
        )
