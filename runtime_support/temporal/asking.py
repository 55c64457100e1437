"""Puts the requests of a paused run to its caller's `human=`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from ..durable.driver.runner import Runner
from ..durable.driver.storage import Rest
from ..durable.records import StoredRun
from ..durable.replaying import Rehearsal
from ..durable.stored_errors import StoredError
from ..errors import AuthorityError, RunConflict
from ..requests import HumanRequest
from ..running.asking import ask_inline
from ..running.frames import Frame
from ..running.judging import Vet
from ..running.lanes import Lane
from ..running.runs import ENTRY_POSITION
from ..running.setup import Setup
from .run_log import RunLog


class InlineAsker:
    """A question stays asked while the run goes on and pauses again."""

    def __init__(
        self,
        runner: Runner,
        setup: Setup,
        find_vet: Callable[[HumanRequest], Awaitable[Vet]],
    ) -> None:
        self._runner = runner
        self._setup = setup
        self._find_vet = find_vet
        self._asking: dict[str, asyncio.Task[None]] = {}

    async def until_news(self, log: RunLog, run: StoredRun) -> None:
        """Return when a request is settled, here or elsewhere."""
        wanted = {request.id: request for request in run.open_requests}
        await self.stop(self._asking.keys() - wanted.keys())
        for request in wanted.values():
            if request.id not in self._asking:
                self._asking[request.id] = asyncio.create_task(self._ask(run, request))
        watching = asyncio.create_task(_until_changed(log, run))
        try:
            waits = [watching, *self._asking.values()]
            done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            watching.cancel()
        self._asking = {i: task for i, task in self._asking.items() if task not in done}
        await asyncio.gather(*done)

    async def stop(self, request_ids: set[str] | None = None) -> None:
        ids = list(self._asking if request_ids is None else request_ids)
        tasks = [self._asking.pop(request_id) for request_id in ids]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _ask(self, run: StoredRun, request: HumanRequest) -> None:
        state = Rehearsal(run, self._setup.config).state
        entry = state.launch.entry
        frame = Frame(state, Lane(state.budget), None, ENTRY_POSITION, entry, {})
        is_typed = request.editable or (request.kind == "ask" and request.schema)
        vet = await self._find_vet(request) if is_typed else None
        try:
            settlement = await ask_inline(frame, request, vet)
        except AuthorityError as error:
            with suppress(RunConflict):  # it is going on, and will be asked about again
                await self._give_up(request, error)
        else:
            await self._runner.inbox.settle(request.id, settlement)

    async def _give_up(self, request: HumanRequest, error: AuthorityError) -> None:
        """The step fails, as it would if the run were in this process."""
        async with await self._runner.claim(request.run_id) as claim:
            loaded = await self._runner.loader.run(request.run_id)
            if request.id in [each.id for each in loaded.run.open_requests]:
                log = claim.committer(self._setup, loaded)
                asked = loaded.run.records[request.position]
                failed = replace(asked, ended=True, error=StoredError.of(error))
                log.pending.records[request.position] = failed
                log.withdrawn.append(request.id)
                await log.rest(Rest("paused", 0))


async def _until_changed(log: RunLog, run: StoredRun) -> None:
    waiting = len(run.open_requests)
    while (len(log.rows), len(log.open_requests())) == (run.commits, waiting):
        await log.advance()
