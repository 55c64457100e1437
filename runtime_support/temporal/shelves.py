"""Shares a history or a file among runs that have no session to keep it in.

A host that passes `history` sends the whole conversation with each turn. Runs whose
blobs begin alike, with the same labels and on the same day, put them on one shelf. So a
turn adds only what is new, and no shelf need outlive its day's runs.
"""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from hashlib import sha256

from temporalio.common import RawValue

from ..durable.driver.storage import SECONDS_A_DAY, Blob
from ..durable.encoding import encode
from . import listing, wire
from .log import KeptBlob
from .logs import Logs
from .run_log import MOST_LABEL_BYTES
from .shared_logs import Shelf
from .wire import unpack


async def shelve(
    logs: Logs, labels: Mapping[str, str], blobs: Sequence[Blob]
) -> str | None:
    """The workflow id of the shelf that now has these blobs, if one can take them."""
    if not blobs or wire.size(labels) > MOST_LABEL_BYTES:
        return None
    day, start = time.time() // SECONDS_A_DAY, [blob.digest for blob in blobs[:2]]
    key = sha256(encode([day, sorted(labels.items()), start]).encode()).hexdigest()
    workflow_id = logs.shared_id(wire.SHELF, key[:32])
    shelf = await logs.read(Shelf, workflow_id) or logs.blank(Shelf, workflow_id)
    # Unrelated conversations may begin alike, and every reader holds all of a shelf.
    if shelf.closed or shelf.is_full:
        return None
    kept = await shelf.stow(blobs)

    def plan(log: Shelf) -> list[KeptBlob] | None:
        return [blob for blob in kept if blob.digest not in log.blobs] or None

    await logs.amend(Shelf, workflow_id, plan, wire.SHELF, labels)
    return workflow_id


async def with_labels(logs: Logs, labels: Mapping[str, str]) -> AsyncIterator[str]:
    async for each in logs.server.search(listing.query(logs, types=(wire.SHELF,))):
        memo = await each.memo_value(wire.LISTING, type_hint=RawValue)
        if listing.has_labels(unpack(memo, dict[str, str]), labels):
            yield each.id


async def unused(logs: Logs, now: float) -> set[str]:
    """The open shelves whose day is well over, and whose runs have all closed."""
    old = f"StartTime < {listing.instant(now - SECONDS_A_DAY - 3600)}"
    wanted = listing.query(logs, listing.OPEN, old, types=(wire.SHELF,))
    if found := {each.id async for each in logs.server.search(wanted)}:
        async for run in listing.indexed(logs, listing.OPEN):
            found.discard(run.listing.shelf or "")
    return found
