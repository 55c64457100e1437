"""Tools: the declarations through which a run acts, and how a host binds them."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from ..errors import CapabilityNotAllowed, SecretNotAllowed, SetupError
from ..running.budget import TOOL_CALL
from ..running.callables import as_async
from ..running.waits import Gate, pass_gate
from .declarations import MARK, Declaration

if TYPE_CHECKING:
    from ..running.frames import Caller, Frame

P = ParamSpec("P")
R = TypeVar("R")


class ToolDeclaration(Declaration):
    kind = "tool"
    requires: Sequence[str] = ()
    secrets: Sequence[str] = ()
    gate: Gate | None = None

    def admit(self, caller: Frame) -> None:
        agent = caller.agent
        for scope in sorted(self.memory) if self.memory else ():
            for holder in (caller.declaration, agent):
                if holder and scope not in holder.memory:
                    raise CapabilityNotAllowed(
                        f"{self!r} needs `memory {scope}`, which {holder!r} lacks"
                    )
        for secret in self.secrets:
            if agent and secret not in caller.run.settings.agent_secrets.get(agent, ()):
                raise SecretNotAllowed(
                    f"{self!r} needs the secret {secret}, which is not scoped to "
                    f"{agent!r}"
                )

    def perform(self, frame: Frame) -> Awaitable[object]:
        if self.gate:
            return self._perform_if_approved(frame, self.gate)
        return self._act(frame)

    async def _perform_if_approved(self, frame: Frame, gate: Gate) -> object:
        await pass_gate(frame, gate)
        return await self._act(frame)

    def _act(self, frame: Frame) -> Awaitable[object]:
        frame.spend(TOOL_CALL)
        return frame.run.effects.tool(frame)


class Handler:
    """A tool bound to the host's code, ready for `Runtime(handlers=[...])`."""

    def __init__(
        self,
        tool: ToolDeclaration,
        function: Callable[..., object],
        *,
        timeout: float | None,
        idempotent: bool,
    ) -> None:
        names = [slot.python for slot in tool.parameters.slots]
        try:
            inspect.signature(function).bind(**dict.fromkeys(names))
        except (TypeError, ValueError) as error:
            raise SetupError(
                f"a handler for {tool!r} must take ({', '.join(names)}) by name: "
                f"{error}",
                source=tool.source,
            ) from None
        if timeout is not None and not timeout > 0:
            raise SetupError(f"the timeout of {tool!r} must be positive, in seconds")
        self.tool = tool
        self._function = function
        self.invoke = as_async(function)
        self.timeout = timeout
        self.idempotent = idempotent

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        """The function as it was written, outside any run, as a unit test wants it."""
        return self._function(*args, **kwargs)


class Tool(Generic[P, R]):
    """A tool as generated code and the host see it."""

    def __init__(self, declaration: ToolDeclaration) -> None:
        self._declaration = declaration
        update_wrapper(self, declaration.signed)
        setattr(self, MARK, declaration)

    def __repr__(self) -> str:
        return f"<{self._declaration!r}>"

    def __call__(
        self, rt: Caller, /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[R]:
        if not hasattr(rt, "_call"):
            raise SetupError(
                f"only a run calls {self._declaration!r}; in a test, call its "
                "handler instead"
            )
        # The result is checked against the tool's type where it leaves the handler.
        result: Awaitable[Any] = rt._call(self._declaration, kwargs)
        return result

    @overload
    def handler(
        self,
        function: Callable[P, R | Awaitable[R]],
        /,
        *,
        timeout: float | None = None,
        idempotent: bool = False,
    ) -> Handler: ...

    @overload
    def handler(
        self, /, *, timeout: float | None = None, idempotent: bool = False
    ) -> Callable[[Callable[P, R | Awaitable[R]]], Handler]: ...

    def handler(
        self,
        function: Callable[P, R | Awaitable[R]] | None = None,
        /,
        *,
        timeout: float | None = None,
        idempotent: bool = False,
    ) -> Handler | Callable[[Callable[P, R | Awaitable[R]]], Handler]:
        """Bind the tool to a function. A plain `def` runs in a thread.

        `timeout` is in seconds. `idempotent` promises that a call which was cut short
        can safely run again with the same `current_call().idempotency_key`.
        """
        bind = partial(
            Handler, self._declaration, timeout=timeout, idempotent=idempotent
        )
        return bind if function is None else bind(function)
