"""An agent as generated code and the host see it."""

from collections.abc import Awaitable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from ..declared.declarations import declaration_of
from ..running.calls import call
from ..running.frames import Caller, not_a_runtime

R_co = TypeVar("R_co", covariant=True)


class Agent(Generic[R_co]):
    """The base of every generated agent, by the type of its answer."""

    name: ClassVar[str | None] = None  # the `.tb` name, if the class's has to differ
    responsibility: ClassVar[str]
    uses: ClassVar[Sequence[object]] = ()
    callable_by: ClassVar[Sequence[str]] = ()
    memory: ClassVar[Sequence[str]] = ()

    def __init__(self, rt: Caller, /, **lent: object) -> None:
        """`lent` are locals of the caller, for automatic selection only."""
        if not isinstance(rt, Caller):
            raise not_a_runtime(rt, type(self).__name__)
        self._rt = rt
        self._lent = lent

    def decide(self, /, **inputs: object) -> Awaitable[R_co]:
        # The answer is checked against `gives` where the model gives it.
        answer: Awaitable[Any] = call(
            self._rt, declaration_of(self), inputs, self._lent
        )
        return answer
