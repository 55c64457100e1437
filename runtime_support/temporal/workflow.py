"""The workflow that holds one log, keeps its timer, and hands out its attempts.

It runs none of a package's code, so a worker of any build can replay it. A change to
the commands that it issues needs a new workflow type.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple, NoReturn

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError

from ..running.secrecy import Secrets
from . import keywords, wire
from .wire import Archive, Ending, Entry, Start, pack, size, unpack

HOST = "tb.host"
# A run has its own limit on time. Temporal just requires one.
_NO_TIMEOUT = timedelta(days=3650)
_UNTIL_IT_WORKS = RetryPolicy(timedelta(seconds=0.1), 2, timedelta(seconds=30))


class Host(NamedTuple):
    """What a worker lends to its workflows."""

    lost_after: float
    secrets: Callable[[], Secrets]


def _host() -> Host:
    host: Host = workflow.extern_functions()[HOST]()
    return host


@workflow.defn(dynamic=True, sandboxed=False)
class LogWorkflow:
    @workflow.init
    def __init__(self, arguments: Sequence[RawValue]) -> None:
        # The task of a run in format 1 fails here, until a worker has converted it.
        start = unpack(arguments[0], Start)
        self._limits = start.limits
        self._standing = start.standing
        self._listing = start.standing.listing
        self._keywords = start.standing.keywords
        self._archives = start.archives
        self._entries = start.entries
        self._has_grown = False  # or continuing would gain nothing

    @property
    def _archived(self) -> int:
        return self._archives[-1].end if self._archives else 0

    @workflow.signal(name=wire.APPEND)
    def append(self, packed: RawValue) -> None:
        entry = unpack(packed, Entry)
        if entry.number != self._archived + len(self._entries):
            return
        self._entries.append(entry)
        self._has_grown = True
        self._standing = entry.standing
        if entry.standing.listing not in (None, self._listing):
            self._listing = entry.standing.listing
            workflow.upsert_memo({wire.LISTING: pack(self._listing)})
        if self._keywords and entry.standing.keywords not in (None, self._keywords):
            self._keywords = entry.standing.keywords
            update = keywords.ATTRIBUTE.value_set(self._keywords or [])
            workflow.upsert_search_attributes([update])

    @workflow.query(name=wire.FIND_SECRET)
    def find_secret(self, packed: RawValue) -> RawValue:
        """Only a worker has the secrets, and a query leaves nothing in the history."""
        return pack(_host().secrets().found_in(unpack(packed, object)) or "")

    @workflow.run
    async def run(self, arguments: Sequence[RawValue]) -> RawValue:
        while True:
            await self._until_needed()
            if self._must_continue():
                await self._continue_as_new()
            elif self._is_due() and (ending := await self._attempt()):
                if ending.failed_with:
                    raise ApplicationError("the run failed", type=ending.failed_with)
                return pack(ending.result)

    async def _until_needed(self) -> None:
        wake = self._standing.wake
        if not self._is_due():
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._standing.wake != wake or self._must_continue(),
                    timeout=wake and max(wake - workflow.time(), 0.001),
                )

    def _is_due(self) -> bool:
        wake = self._standing.wake
        return wake is not None and wake <= workflow.time()

    def _type(self) -> str:
        now = workflow.info().workflow_type
        if self._standing.held:
            return wire.HELD_RUN
        return wire.RUN if now == wire.HELD_RUN else now

    def _must_continue(self) -> bool:
        info = workflow.info()
        held = info.get_current_history_length(), info.get_current_history_size()
        is_long = info.is_continue_as_new_suggested() or self._limits.is_long(*held)
        return (is_long and self._has_grown) or self._type() != info.workflow_type

    async def _continue_as_new(self) -> NoReturn:
        while (
            len(self._entries) > 1 and size(self._entries) > self._limits.inline_bytes
        ):
            archive = unpack(await self._activity(wire.ARCHIVE), Archive)
            del self._entries[: archive.end - self._archived]
            self._archives.append(archive)
        standing = wire.Standing(
            self._standing.wake, self._standing.held, self._listing, self._keywords
        )
        kind: Any = self._type()  # the SDK takes a name too, though its hints do not
        workflow.continue_as_new(
            pack(Start(self._limits, standing, self._archives, self._entries)),
            workflow=kind,
            memo={wire.LISTING: pack(self._listing)},
            search_attributes=keywords.attributes(self._keywords),
        )

    async def _attempt(self) -> Ending | None:
        kind: Any = Ending | None
        ending: Ending | None = unpack(await self._activity(wire.ATTEMPT), kind)
        self._has_grown = True  # even if it wrote nothing
        return ending

    async def _activity(self, name: str) -> RawValue:
        result: RawValue = await workflow.execute_activity(
            name,
            result_type=RawValue,
            start_to_close_timeout=_NO_TIMEOUT,
            heartbeat_timeout=timedelta(seconds=_host().lost_after),
            retry_policy=_UNTIL_IT_WORKS,
        )
        return result
