"""A tool as generated code calls it, and as a host binds it."""

from collections.abc import Awaitable, Callable
from functools import partial, update_wrapper
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar, overload

from ..declared.declarations import MARK, ToolDeclaration
from ..declared.limits import DEFAULT_ATTEMPTS
from ..errors import SetupError
from ..running.calls import call
from ..running.frames import Caller
from ..running.setup import Handler

P = ParamSpec("P")
R = TypeVar("R")


def handled_by_host() -> NoReturn:
    """A tool's body. Calling the tool runs its handler, and never this."""
    raise SetupError("a tool has no code of its own: bind it with @ItsName.handler")


class Tool(Generic[P, R]):
    def __init__(self, declaration: ToolDeclaration) -> None:
        self._declaration = declaration
        update_wrapper(self, declaration.signed)
        setattr(self, MARK, declaration)

    def __repr__(self) -> str:
        return f"<{self._declaration!r}>"

    def __call__(
        self, rt: Caller, /, *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[R]:
        if not isinstance(rt, Caller):
            raise SetupError(
                f"only a run calls {self._declaration!r}; in a test, call its "
                "handler instead"
            )
        # The result is checked against the tool's type where it leaves the handler.
        result: Awaitable[Any] = call(rt, self._declaration, kwargs)
        return result

    @overload
    def handler(
        self,
        function: Callable[P, R | Awaitable[R]],
        /,
        *,
        timeout: float | None = None,
        idempotent: bool = False,
        attempts: int = DEFAULT_ATTEMPTS,
    ) -> Handler: ...

    @overload
    def handler(
        self,
        /,
        *,
        timeout: float | None = None,
        idempotent: bool = False,
        attempts: int = DEFAULT_ATTEMPTS,
    ) -> Callable[[Callable[P, R | Awaitable[R]]], Handler]: ...

    def handler(
        self,
        function: Callable[P, R | Awaitable[R]] | None = None,
        /,
        *,
        timeout: float | None = None,
        idempotent: bool = False,
        attempts: int = DEFAULT_ATTEMPTS,
    ) -> Handler | Callable[[Callable[P, R | Awaitable[R]]], Handler]:
        """Bind the tool to a function. A plain `def` runs in a thread.

        `timeout` is in seconds, for each of the `attempts`. `idempotent` promises that
        a call which was cut short can safely run again with the same
        `current_call().idempotency_key`.
        """
        bind = partial(
            Handler,
            self._declaration,
            timeout=timeout,
            idempotent=idempotent,
            attempts=attempts,
        )
        return bind if function is None else bind(function)
