"""Two replicas of the server on one task queue."""

import asyncio

from tests.packages import compile_tb
from tests.server.support import listening, token
from tests.temporal.histories import eventually

SHOP = """
    module shop

    tool Charge
        takes order as Text
        gives Text
        human.approve

    strategy Sell
        takes order as Text
        gives Text
        uses Charge
        do
            give Charge(order)

    trigger Orders
        on request POST "/orders"
        runs strategy Sell
        limits
            max_runs_per_day as 3
            timeout_ms as 600000
"""


async def test_events_are_counted_decided_and_driven_once(back_end):
    back_end.desk = desk = compile_tb(SHOP, features=["server", "temporal"])
    api, http, charged = desk.runtime, desk.module("runtime.server"), []

    def charge(order):
        charged.append((order, api.current_call().context(str)))
        return order

    def replica():
        handlers = [desk.module("shop").Charge.handler(charge)]
        tokens = http.Tokens({token("operator"): http.Principal("operator")})
        rt = api.Runtime(handlers=handlers, store=back_end.store())
        return listening(
            http.Server(rt, authenticate=tokens, context=lambda r: r.entry)
        )

    async with replica() as one, replica() as other:
        replies = await asyncio.gather(
            *(
                client.post("/orders", {"order": order}, key=order)
                for order in "abcd"
                for client in (one, other)
            )
        )
        assert sorted(r.status for r in replies) == [200] * 3 + [202] * 3 + [429] * 2

        async def all_asked():
            requests = (await one.get("/requests")).data
            return len(requests) == 3 and requests

        first, *_ = requests = await eventually(all_asked)
        assert (await other.get("/requests?limit=1")).data == [first]
        store = back_end.store()
        notices = [await store.take_notices(0, hide_for=9, limit=2) for _ in range(3)]
        assert sorted(r.id for each in notices for r in each) == sorted(
            r["id"] for r in requests
        )
        assert (await other.post(f"/requests/{first['id']}/approve", {})).status == 200
        order = (await one.run(first["run_id"]))["result"]
        assert (
            "event: return" in (await one.get(f"/runs/{first['run_id']}/events")).data
        )
    assert charged == [(order, "shop.Sell")]
