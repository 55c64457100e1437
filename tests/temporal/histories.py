"""Looks at a run as Temporal holds it."""

import asyncio


async def handle_of(back_end, run_id="r"):
    client = await back_end.store().client()
    return client.get_workflow_handle(f"{back_end.queue}/{run_id}")


async def history_bytes(back_end, run_id="r"):
    history = await (await handle_of(back_end, run_id)).fetch_history()
    return b"".join(event.SerializeToString() for event in history.events)


async def eventually(condition):
    async with asyncio.timeout(120):
        while not (found := await condition()):
            await asyncio.sleep(0.05)
    return found
