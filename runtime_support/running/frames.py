"""The call tree of a run. Every call passes the guards here, whoever chose it."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping
from typing import TYPE_CHECKING

from .. import events
from ..errors import AuthorityError, BudgetExceeded, CapabilityNotAllowed, SetupError
from ..limits import MAX_CALL_DEPTH
from ..sources import PACKAGE

if TYPE_CHECKING:
    from ..declared.agents import AgentDeclaration
    from ..declared.declarations import Arguments, Declaration
    from .lanes import Lane
    from .runs import RunState

NOTHING_LENT: Mapping[str, object] = {}


class Caller:
    """Who is making a call: the host through a `Runtime`, or a call under way."""

    __slots__ = ()

    def _call(
        self,
        target: Declaration,
        arguments: Arguments,
        lent: Mapping[str, object] = NOTHING_LENT,
    ) -> Awaitable[object]:
        raise NotImplementedError


def not_a_runtime(given: object, callee: str) -> SetupError:
    return SetupError(
        f"the first argument of {callee} must be a Runtime from {PACKAGE}.runtime, "
        f"not {given!r}"
    )


class Frame(Caller):
    """One call under way: what generated code knows as `rt`.

    Its position is its parent's, a dot, and an ordinal that counts the parent's calls
    and effects in program order. The entry's is "0".
    """

    __slots__ = (
        "agent",
        "arguments",
        "declaration",
        "depth",
        "lane",
        "lent",
        "ordinal",
        "parent",
        "position",
        "run",
    )

    def __init__(
        self,
        run: RunState,
        lane: Lane,
        parent: Frame | None,
        position: str,
        declaration: Declaration,
        arguments: Arguments,
        lent: Mapping[str, object] = NOTHING_LENT,
    ) -> None:
        self.run = run
        self.lane = lane
        self.parent = parent
        self.position = position
        self.declaration = declaration
        self.arguments = arguments
        self.lent = lent
        self.ordinal = 0
        self.depth: int = parent.depth + 1 if parent else 1
        # The innermost agent: this one, or the nearest above.
        self.agent: AgentDeclaration | None = parent.agent if parent else None

    def next_position(self) -> str:
        self.ordinal += 1
        return f"{self.position}.{self.ordinal}"

    def spend(self, unit: int) -> None:
        if limit := self.lane.reserve(unit):
            error = self.run.budget.spent(limit)
            raise self.exceeded(error, limit)

    def exceeded(self, error: BudgetExceeded, limit: str) -> BudgetExceeded:
        if tracer := self.run.tracer:
            tracer.emit(events.BudgetSpent, self, limit=limit)
        return error

    def guard(self, target: Declaration) -> None:
        """Raise unless this frame's declaration may run `target`."""
        if target not in self.declaration.uses:
            raise CapabilityNotAllowed(
                f"{self.declaration!r} may not run {target!r}: it is not in its `uses`"
            )
        target.admit(self)

    def _call(
        self,
        target: Declaration,
        arguments: Arguments,
        lent: Mapping[str, object] = NOTHING_LENT,
    ) -> Awaitable[object]:
        self.guard_and_trace(target)
        return self.enter(target, arguments, lent)

    def guard_and_trace(self, target: Declaration) -> None:
        try:
            self.guard(target)
        except AuthorityError as error:
            if tracer := self.run.tracer:
                tracer.emit(
                    events.Refusal, self, target=target.name, reason=error.message
                )
            raise

    def enter(
        self,
        target: Declaration,
        arguments: Arguments,
        lent: Mapping[str, object] = NOTHING_LENT,
    ) -> Awaitable[object]:
        """Start a call that has passed `guard`."""
        position = self.next_position()
        return Frame(
            self.run, self.lane, self, position, target, arguments, lent
        ).start()

    def start(self) -> Awaitable[object]:
        target = self.declaration
        if self.depth > MAX_CALL_DEPTH and target.kind not in ("tool", "function"):
            message = f"{target!r} would be more than {MAX_CALL_DEPTH} calls deep"
            raise self.exceeded(BudgetExceeded(message), "depth")
        for unit in target.units:
            self.spend(unit)
        tracer = self.run.tracer
        return tracer.call(self) if tracer else target.perform(self)


def running(rt: Caller) -> Frame:
    """The frame behind `rt`, which in a body is never the host's runtime."""
    assert isinstance(rt, Frame)
    return rt
