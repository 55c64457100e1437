"""Runs a stored run again on today's code, with no model, handlers or people.

async def test_last_tuesdays_refund():
    await replay("tests/runs/refund.json")
"""

import os
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from ..declared.declarations import Declaration
from ..declared.reach import reach_of
from ..errors import CodeChanged, Paused, RunBudgetSpent, TbError
from ..requests import HumanRequest, Settlement
from ..running.budget import Budget
from ..running.frames import Frame
from ..running.judging import Vet
from ..running.lanes import Halted
from ..running.runs import ENTRY_POSITION, Attempt
from ..running.setup import Config, Launch, Setup
from . import recovery
from .code import declaration_named
from .comparing import difference, quote
from .encoding import decode
from .playback import Playback
from .records import Status, StoredEffect, StoredRun
from .stored_errors import StoredError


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
    result = await Rehearsal(run).verify()
    return Replayed(run.id, run.status, len(run.records), result, run.pin.changes())


class Rehearsal(Playback):
    """One play of a run's records. `state` and `vets` then say where it got to."""

    def __init__(
        self, run: StoredRun, config: Config | None = None, launch: Launch | None = None
    ) -> None:
        """Raises `CodeChanged` if the run could not even begin on this code."""
        config = config or Config()
        super().__init__(config.clock, run)
        if launch is None:
            agents = reach_of(declaration_named(run.entry)).agents
            launch = run.pin.launch(frozenset(agent.qualified for agent in agents))
        limits = replace(launch.limits, max_run_ms=None)
        budget = Budget(limits, config.clock, run.usage, run.credits)
        quiet = Setup(config).untraced()
        self.state = Attempt(quiet, replace(launch, limits=limits), self, budget)
        self.vets: dict[str, Vet | None] = {}  # of the open requests, by position

    def past_the_records(self) -> TbError:
        # What a run undid when its time was up has records too.
        run = self._run
        if run.error and _ran_out_of_time(run):
            return run.error.revive()
        return super().past_the_records()

    async def new_human(
        self, frame: Frame, request: HumanRequest, vet: Vet | None, asked: StoredEffect
    ) -> Settlement:
        self.vets[request.position] = vet
        raise self.past_the_records()

    async def play(self) -> None:
        """Go as far as the records and the code agree."""
        with suppress(TbError, Halted):
            await self.state.drive()

    async def verify(self) -> object:
        """Play all of the records and, if the run had ended, expect the same end."""
        run, result, data, kind = self._run, None, None, None
        try:
            result = await self.state.drive()
            data = self.state.launch.entry.result.encode(result)
            kind, ending = "done", f"gives {quote(data)}"
        except (Paused, Halted):  # a halted branch has come to its last record
            ending = "goes on to something new"
        except TbError as error:
            kind = StoredError.of(error).kind
            ending = f"ends in {kind} ({error})"
        self.check_all_played(ending)
        if run.status == "done":
            if kind != "done":
                how = f"the run gave {quote(run.result)}, but the code {ending}"
                raise self.diverged(ENTRY_POSITION, how)
            if other := difference({"result": run.result}, {"result": data}):
                raise self.diverged(ENTRY_POSITION, f"its {other}")
        then = run.error if run.status in ("failed", "stopped") else None
        if then and then.kind != kind and not _ran_out_of_time(run):
            how = f"the run ended in {then.kind} ({then.message})"
            raise self.diverged(ENTRY_POSITION, f"{how}, but the code {ending}")
        return result


def _ran_out_of_time(run: StoredRun) -> bool:
    if not (run.status == "failed" and run.error and run.error.is_a(RunBudgetSpent)):
        return False
    return any(e.kind == "budget" and e.limit == "max_run_ms" for e in run.events)


async def show_progress(setup: Setup, run: StoredRun) -> None:
    """Let the host read `usage` and `messages` of a run that is not being driven."""
    if watcher := setup.options.watcher:
        with suppress(CodeChanged):
            rehearsal = Rehearsal(run, setup.config)
            if rehearsal.state.launch.with_model:
                await rehearsal.play()
            rehearsal.state.budget = Budget(run.pin.limits, rehearsal.clock, run.usage)
            rehearsal.state.show_to(watcher)


async def repeat(setup: Setup, entry: Declaration, run: StoredRun) -> object:
    """The outcome of a run that has ended, whatever has changed since."""
    await show_progress(setup, run)
    return recovery.outcome_of(run, entry)
