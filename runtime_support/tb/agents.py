"""An agent as generated code and the host see it."""

from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from ..declared.declarations import AgentDeclaration
from ..declared.limits import NO_LIMITS, Limits
from ..declared.terms import Term, Terms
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
    terms: ClassVar[Mapping[Any, Terms]] = {}  # by what they stand under in `uses`
    answer_check: ClassVar[Term | None] = None
    # What those terms and that check read, so that a run can see to it beforehand.
    reads_initiator: ClassVar[bool] = False
    reads_labels: ClassVar[Sequence[str]] = ()
    reads_calls: ClassVar[Sequence[str]] = ()
    reads_results: ClassVar[Sequence[str]] = ()
    limits_of_callees: ClassVar[Limits] = NO_LIMITS
    __tb__: ClassVar[AgentDeclaration]  # its `MARK`

    def __init__(self, rt: Caller, /, **lent: object) -> None:
        """`lent` are locals of the caller, for automatic selection only."""
        if not isinstance(rt, Caller):
            raise not_a_runtime(rt, type(self).__name__)
        self._rt = rt
        self._lent = lent

    def decide(self, /, **inputs: object) -> Awaitable[R_co]:
        # The answer is checked against `gives` where the model gives it.
        answer: Awaitable[Any] = call(self._rt, self.__tb__, inputs, self._lent)
        return answer
