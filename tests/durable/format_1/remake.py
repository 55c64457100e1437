"""Makes `runs.db` and `done.json`: `python -m tests.durable.format_1.remake`.

Every later version must open those files. Once format 1 is released, never run this.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from tests.packages import compile_tb

HERE = Path(__file__).parent


def handlers(orders, acts, faults=None):
    async def ship(order):
        if faults and order.id in faults:
            raise faults[order.id]
        acts.append(order.id)
        return 1

    return [orders.Ship.handler(ship)]


async def remake():
    desk = compile_tb(HERE / "orders.tb")
    orders, api = desk.module("orders"), desk.runtime
    testing = desk.module("runtime.testing")

    def model(request):
        order = {"id": request.inputs["id"], "due": "2027-01-31"}
        first = len(request.messages) == 1
        return testing.Call("Ship", {"order": order}) if first else "shipped"

    (HERE / "runs.db").unlink(missing_ok=True)
    store = desk.module("runtime.sqlite").SqliteStore(HERE / "runs.db")
    faults = {"failed": OSError("no van"), "unknown": api.OutcomeUnknown("no reply")}
    async with api.Runtime(
        handlers=handlers(orders, [], faults),
        provider=testing.Scripted(model, tokens={"input": 10, "output": 2}),
        store=store,
        show=lambda _: None,
        clock=testing.FakeClock(1_800_000_000),
    ) as rt:
        for id in ("done", "paused", "failed", "unknown"):
            run = rt.for_run(id=id, initiator="ivy", labels={"tenant": "acme"})
            with suppress(api.Paused):
                await orders.fulfil(run, ids=[id] if id in faults else ["a", "b"])
            if id != "paused":
                for request in await rt.requests(run_id=id):
                    await rt.decide(request.id, api.Approve(by="ann", comment="fine"))
                with suppress(api.HandlerError, api.OutcomeUnknown):
                    await rt.resume(orders.fulfil, id)
        await store.export("done", HERE / "done.json")
    (HERE / "runs.db-locks").unlink()


if __name__ == "__main__":
    asyncio.run(remake())
