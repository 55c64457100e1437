"""`undo`: the calls that a body owes if it fails.

Each has its position from the moment that it is owed, and runs in a lane of its own.
So it replays the same wherever the failure came, and no halt or budget stops it.
"""

from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import Concatenate, ParamSpec, Self

from ..declared.declarations import declaration_of
from ..errors import OutcomeUnknown, Paused, RunFailed, TbError, UndoFailed
from ..values import work
from .calls import start
from .effects import Owed
from .failures import ends_for_good
from .frames import Caller, RunState, Undo, running
from .lanes import Lane

P = ParamSpec("P")


class undoing:
    """`async with` round a body that has an `undo`."""

    def __init__(self, rt: Caller) -> None:
        self._frame = running(rt)
        self._positions: list[str] = []

    def owe(
        self,
        tool: Callable[Concatenate[Caller, P], Awaitable[object]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Owe this call for the one that the body has just made."""
        body, target = self._frame, declaration_of(tool)
        body.guard_and_trace(target)
        position, undoes = body.next_position(), f"{body.position}.{body.latest_call}"
        self._positions.append(position)
        body.run.owed[position] = Undo(body, target, kwargs, undoes)
        owed = Owed(target.qualified, target.arguments_json(kwargs))
        body.run.effects.owe(position, owed)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        run = self._frame.run
        if error is not None:
            await undo_after(error, run, self._frame.position)
            return
        if late := run.effects.overtime(self._positions):
            await undo_after(late, run, self._frame.position)
            raise late
        for position in self._positions:
            del run.owed[position]
            run.effects.owe(position, None)


async def undo_after(error: BaseException, run: RunState, outer: str) -> None:
    """Run, newest first, all that is owed within `outer`, if the error calls for it.

    That includes what halted and waiting branches owe: they will never go on.
    """
    due = [position for position in run.owed if position.startswith(f"{outer}.")]
    if not (due and isinstance(error, TbError) and ends_for_good(error)):
        return
    if (alarm := run.budget.alarm) and alarm.expired():
        return  # Its cancellation would cut an undo short. The run's end sees to them.
    error.positions = ()  # a retry would go on from work that is no longer there
    failures: dict[str, TbError] = {}
    paused = None
    with run.budget.unalarmed():
        for position in sorted(due, key=_ordinals, reverse=True):
            undo = run.owed.pop(position)
            try:
                await _run(undo, position)
            except (RunFailed, OutcomeUnknown) as failure:
                failures[f"{undo.tool.name} at {position}"] = failure
            except Paused as past_the_records:  # a replay's, and the rest may have some
                paused = past_the_records
    if paused:
        raise paused
    if failures:
        raise _not_undone(error, failures) from error


def _ordinals(position: str) -> list[int]:
    return [int(ordinal) for ordinal in position.split(".")]


async def _run(undo: Undo, position: str) -> None:
    work.begin()  # the failure may have been that all of it was spent
    run, arguments = undo.body.run, undo.tool.within_bounds(undo.arguments)
    lane = Lane(run.budget, position, unlimited=True)
    started = start(undo.body.child_in(lane, undo.tool, arguments))
    # Only now, since the tool's own checks may look for that call in `completed`.
    if run.ledger:
        run.ledger.undo(undo.undoes)
    await started
    run.effects.owe(position, None)


def _not_undone(cause: TbError, failures: dict[str, TbError]) -> TbError:
    named = "; ".join(f"{call}: {error.message}" for call, error in failures.items())
    message = f"an undo failed ({named}) after this failure: {cause.message}"
    unknown = [e for e in failures.values() if isinstance(e, OutcomeUnknown)]
    if not unknown:
        return UndoFailed(message, source=cause.source)
    # An operator can still say how it went, and the run then fails as it would have.
    error = type(unknown[0])(message, source=cause.source)
    error.positions = tuple(p for each in unknown for p in each.positions)
    return error
