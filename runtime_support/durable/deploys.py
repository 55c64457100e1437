"""Which code may continue a run that other code began."""

from collections.abc import Sequence
from copy import deepcopy

import msgspec
from msgspec.structs import replace

from ..declared.reach import reach_of
from ..errors import CodeChanged, UnknownRun
from ..running.budget import TOOL_CALL
from ..running.setup import Config, Launch
from . import earlier_calls, recovery
from .code import build_id
from .records import OPEN, StoredRun
from .replaying import Rehearsal
from .store import Store

_MOST_CHANGES_SHOWN = 10
_PAGE = 200


async def fit(
    run: StoredRun,
    builds: Sequence[str],
    *,
    accept_changes: bool = False,
    config: Config | None = None,
    launch: Launch | None = None,
) -> None:
    """Raise `CodeChanged` unless this code may go on with the run.

    `builds` are the store's, in order of first use, at least as far as this one.
    """
    if not (changes := run.pin.changes()):
        return
    if is_from_a_later_build(run, builds) and not accept_changes:
        shown = changes[:_MOST_CHANGES_SHOWN]
        if more := len(changes) - len(shown):
            shown.append(f"and {more} more")
        raise CodeChanged(
            f"run {run.id} is on a later build than this one: {', '.join(shown)}. "
            "Resume it on that code, or with accept_changes=True (--accept-changes)"
        )
    run = replace(_with_calls_to_repeat(run), status="running")
    rehearsal = Rehearsal(run, config, launch)
    await rehearsal.verify()
    earlier_calls.check_types(run, reach_of(rehearsal.state.launch.entry))


def _with_calls_to_repeat(run: StoredRun) -> StoredRun:
    """A retry voids an unknown call's record, but must make that very call again."""
    calls, credits = run.calls_to_repeat, deepcopy(run.credits)
    for call in calls.values():
        credits[call.lane][TOOL_CALL] += 1
    return replace(run, records=run.records | calls, credits=credits)


def is_from_a_later_build(run: StoredRun, builds: Sequence[str]) -> bool:
    """Earlier code could skip a gate that the run has yet to reach."""
    if run.build is None or build_id() not in builds:
        return False
    return run.build not in builds[: builds.index(build_id()) + 1]


class Obstacle(msgspec.Struct, frozen=True):
    run_id: str
    entry: str
    reason: str


async def check_deploy(store: Store) -> list[Obstacle]:
    """The open runs that this code could not continue. It changes nothing."""
    builds, obstacles = await store.builds(), {}
    for status in OPEN:
        before = None
        while page := await store.runs(status=status, limit=_PAGE, before=before):
            for listed in page:
                try:
                    run = await store.run(listed.id, events=False)
                    again = recovery.failed_effects(run, retry=False)
                    run.apply(recovery.retrying(run, again))
                    await fit(run, builds)
                except CodeChanged as error:
                    obstacles[run.id] = Obstacle(run.id, run.entry, str(error))
                except UnknownRun:  # erased just now
                    continue
            before = page[-1].id
    return list(obstacles.values())
