"""Shares a history or a file among runs that have no session to keep it in.

A host that passes `history` sends the whole conversation with each turn. Runs whose
blobs begin alike, with the same labels and on the same day, put them on one shelf. So a
turn adds only what is new, and no shelf need outlive its day's runs.
"""

import time
from collections.abc import AsyncIterator, Mapping, Sequence
from hashlib import sha256

from ..durable.driver.storage import SECONDS_A_DAY, Blob
from ..durable.encoding import encode
from . import index, keywords, listing, wire
from .index import AnyKeyword
from .log import KeptBlob
from .logs import Logs
from .run_log import MOST_LABEL_BYTES, Listing
from .shared_logs import Shelf
from .wire import Standing

_SPARE_SECONDS = 3600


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

    found_by = keywords.of_labels(labels, logs.server.hides_payloads)
    standing = Standing(listing=labels, keywords=found_by)
    await logs.amend(Shelf, workflow_id, plan, wire.SHELF, standing)
    return workflow_id


async def with_labels(logs: Logs, labels: Mapping[str, str]) -> AsyncIterator[str]:
    tests = index.own(logs.server, wire.SHELF), *listing.label_tests(labels)
    async for each in index.search(logs.server, *tests):
        if listing.has_labels(await index.listing(each, dict[str, str]), labels):
            yield each.id


async def close_unused(logs: Logs, now: float) -> None:
    """Those whose day is well over, and whose runs have all closed."""
    server, lately = logs.server, now - _SPARE_SECONDS
    old = f"StartTime < {index.instant(lately - SECONDS_A_DAY)}"
    shelves = index.search(server, index.own(server, wire.SHELF), index.OPEN, old)
    if unused := {each.id async for each in shelves}:
        # A run that continues as new while the pages are read shows only as closed.
        in_use = f"({index.OPEN} OR CloseTime > {index.instant(lately)})"
        runs = index.own(server, wire.RUN, wire.HELD_RUN), AnyKeyword(
            [keywords.SHELVED]
        )
        async for each in index.search(server, *runs, in_use):
            unused.discard((await index.listing(each, Listing)).shelf or "")
    for workflow_id in unused:
        if shelf := await logs.read(Shelf, workflow_id):
            await logs.release(shelf)
            await server.terminate(shelf.execution, "its runs have closed")
