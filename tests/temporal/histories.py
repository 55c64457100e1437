"""Looks at runs as Temporal holds them."""

import asyncio
from datetime import UTC, datetime


async def handle_of(back_end, run_id="r"):
    client = await back_end.store().client()
    return client.get_workflow_handle(f"{back_end.queue}/{run_id}")


async def history_bytes(handle):
    history = await handle.fetch_history()
    return b"".join(event.SerializeToString() for event in history.events)


async def workflows(back_end):
    """All that the index has of this test's: its runs, sessions, parts and claims."""
    client = await back_end.store().client()
    since = datetime.fromtimestamp(back_end.began, UTC).isoformat()
    return [each async for each in client.list_workflows(f"StartTime >= '{since}'")]


async def all_bytes(back_end):
    from temporalio.service import RPCError, RPCStatusCode

    client = await back_end.store().client()
    handles = [
        client.get_workflow_handle(each.id, run_id=each.run_id)
        for each in await workflows(back_end)
    ]
    found = []
    for handle in handles:
        try:
            found.append(await history_bytes(handle))
        except RPCError as error:  # the index is a moment behind a deletion
            assert error.status == RPCStatusCode.NOT_FOUND
    return b"".join(found)


async def eventually(condition):
    async with asyncio.timeout(60):
        while not (found := await condition()):
            await asyncio.sleep(0.05)
    return found


def has_status(store, run_id, status):
    async def has():
        return (await store.summary(run_id)).status == status

    return eventually(has)
