"""Runs a stored run again on today's code, with no model, handlers or people.

async def test_last_tuesdays_refund():
    await replay("tests/runs/refund.json")
"""

from __future__ import annotations

import os

import msgspec
from msgspec.structs import replace

from ..declared.reach import reach_of
from ..errors import Paused, RunBudgetSpent, TbError
from ..running.budget import Budget
from ..running.runs import ENTRY_POSITION, Attempt
from ..running.setup import Config, Launch, Setup
from ..stored_errors import StoredError
from ..values.json_form import to_json
from .encoding import decode, same
from .pins import declaration_named
from .playback import Playback, quote
from .records import Status, StoredRun


class Replayed(msgspec.Struct, frozen=True):
    run_id: str
    status: Status  # of the stored run
    effects: int  # how many were played back
    result: object  # of the entry's type, if the run was done
    changes: list[str]  # how the code differs from the run's


async def replay(run: StoredRun | str | os.PathLike[str]) -> Replayed:
    """Raise `Diverged` at the first thing that the code does otherwise than the run.

    `run` is an exported file, or what `store.run(id)` gives.
    """
    if isinstance(run, str | os.PathLike):
        run = StoredRun.load(run)
    else:  # it may come from the store of another build
        run = decode(run.to_text(), StoredRun)
    agents = reach_of(declaration_named(run.entry)).agents
    launch = run.pin.launch(frozenset(agent.qualified for agent in agents))
    result = await rehearse(Setup(Config()), launch, run)
    return Replayed(run.id, run.status, len(run.records), result, run.pin.changes())


async def rehearse(setup: Setup, launch: Launch, run: StoredRun) -> object:
    """Play all of a run's records and, if it had ended, expect the same end."""
    playback = Playback(setup.config.clock, run)
    limits = replace(launch.limits, max_run_ms=None)
    budget = Budget(limits, setup.config.clock, run.usage, run.credits)
    quiet = setup.untraced()
    state = Attempt(quiet, replace(launch, limits=limits), playback, budget)
    result = data = kind = None
    try:
        data = to_json(result := await state.drive())
        kind, ending = "done", f"gives {quote(data)}"
    except Paused:
        ending = "goes on to something new"
    except TbError as error:
        kind = StoredError.of(error).kind
        ending = f"ends in {kind} ({error})"
    playback.check_all_played(ending)
    if run.status == "done" and not (kind == "done" and same(data, run.result)):
        how = f"the run gave {quote(run.result)}, but the code {ending}"
        raise playback.diverged(ENTRY_POSITION, how)
    then = run.error if run.status in ("failed", "stopped") else None
    if then and then.kind != kind and not _timed_out(then):
        how = f"the run ended in {then.kind} ({then.message}), but the code {ending}"
        raise playback.diverged(ENTRY_POSITION, how)
    return result


def _timed_out(error: StoredError) -> bool:
    return error.kind == RunBudgetSpent.__name__ and "max_run_ms" in error.message
