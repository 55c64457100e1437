"""Data too large for a history, kept in workflows that are started and never run.

A part is such a workflow's input. It stays open as long as its owner does, since the
server deletes only what has closed, and then has the same retention.
"""

from collections.abc import Iterable
from functools import partial
from hashlib import sha256
from itertools import starmap

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue, WorkflowIDReusePolicy

from ..errors import StoreError
from . import index, wire
from .connection import Connection, Execution, several_at_once
from .wire import Parted


class Incomplete(StoreError):
    """A part has been deleted."""


def queue_of(owner: str) -> str:
    """Nobody polls this queue. It is what the index finds an owner's parts by."""
    return f"{wire.PART}:{sha256(owner.encode()).hexdigest()[:32]}"


class Parts:
    """Those of one workflow, their `owner`."""

    def __init__(self, server: Connection, owner: str) -> None:
        self._server = server
        self._owner = owner
        self._put_here: set[Parted] = set()
        self._queue = queue_of(owner)

    def ids(self, named: Iterable[Parted]) -> list[str]:
        return [f"{self._queue}:{p.name}:{n}" for p in named for n in range(p.parts)]

    async def put(self, data: bytes, most: int) -> Parted:
        """Keep the data, once however often it is put, in parts of `most` bytes."""
        digest = sha256(f"{self._owner} {most} ".encode() + data).hexdigest()[:32]
        parted = Parted(digest, -(-len(data) // most))
        self._put_here.add(parted)

        async def put_one(number: int, part_id: str) -> None:
            piece = data[number * most : (number + 1) * most]
            keep = partial(
                self._server.keep,
                wire.PART,
                part_id,
                RawValue(Payload(metadata={"encoding": b"binary/plain"}, data=piece)),
                task_queue=self._queue,
                # One that has closed was an earlier owner's, and is about to go.
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE,
            )
            await self._server.patiently(keep)

        await several_at_once(starmap(put_one, enumerate(self.ids([parted]))))
        return parted

    async def get(self, parted: Parted) -> bytes:
        return b"".join(await several_at_once(map(self._get_one, self.ids([parted]))))

    async def _get_one(self, part_id: str) -> bytes:
        if piece := await self._server.kept(part_id):
            return piece.payload.data
        raise Incomplete(f"{part_id}, a part of {self._owner}, has been deleted")

    async def discard_all_but(self, named: set[Parted]) -> None:
        """Those put for an entry that can never be added: nothing would close them."""
        for part_id in self.ids(self._put_here - named):
            await self._server.delete(Execution(part_id))

    async def all_ids(self, named: Iterable[Parted]) -> set[str]:
        """The index can be behind, and a log does not name a part that a kill left."""
        listed = await index.executions(self._server, "TaskQueue", [self._queue])
        return {each.workflow_id for each in listed}.union(self.ids(named))
