"""Real runs for the page to draw, on a clock that moves only when told."""

import contextlib
from functools import cache
from pathlib import Path

from tests.packages import compile_tb

MARKUP = "</script><!--<img src=x onerror=document.title=1>{{ 7 * 7 }}"
SHOP = f"""\
module shop

type Order
    id is Text
    card is Text hidden

tool LookUp
    description "{MARKUP}"
    takes customer as Text
    gives Order
    read_only

tool Pay
    description "Pay."
    takes cents as Int
    requires external_api
    check cents < 900 else "That is too much."
    human.approve
        with role as "finance"

tool Rate
    takes sku as Int
    gives Int
    read_only

tool Note

agent Clerk
    gives Text
    responsibility "Help."
    uses LookUp
        with customer as label("customer")
    uses Pay
    callable_by strategy Serve

strategy Serve
    uses Clerk
    do
        show
            with message as "{MARKUP}"
        Clerk()

skill Price
    takes sku as Int
    gives Int
    uses Rate
    do
        bind rate = Rate(sku)
        check rate > 0 else f"Item {{text(sku)}} is free."
        give rate

strategy Quote
    takes skus as List of Int
    uses Price
    do
        parallel Price
            each sku in skus
            with sku as sku
            max_concurrency 1
            max_items 5000
            into prices

skill Careful
    uses Price, Note
    do
        Price(0)
    on failure business
        fallback Note

strategy Settle
    uses Careful, Pay
    do
        Careful()
        Pay(5)

never Order.card reaches model
never LookUp reaches Rate
"""
package = cache(lambda: compile_tb(SHOP, features=["postgres"]))


class Shop:
    """Each call of a tool takes two seconds. `Rate` raises for what is `down`."""

    def __init__(self, moves=lambda fake: [], dsn=None):
        desk = package()
        self.code, self.rt = code, rt = desk.module("shop"), desk.runtime
        fake = desk.module("runtime.testing")
        self.clock, self.down = fake.FakeClock(), set()
        Path(".tbc").mkdir(exist_ok=True)
        self.store = desk.module("runtime.sqlite").SqliteStore(".tbc/runs.sqlite")
        if dsn:
            self.store = desk.module("runtime.postgres").PostgresStore(dsn)

        def taking_time(tool, result):
            async def handle(**arguments):
                self.clock.advance(2)
                return result(**arguments)

            return tool.handler(handle)

        def rate(sku):
            if sku in self.down:
                raise RuntimeError("the rates are down")
            return sku

        order = code.Order(id="a customer's order", card="4242")
        self.runtime = rt.Runtime(
            handlers=[
                taking_time(code.LookUp, lambda customer: order),
                taking_time(code.Pay, lambda cents: None),
                taking_time(code.Note, lambda: None),
                taking_time(code.Rate, rate),
            ],
            provider=fake.Scripted(moves(fake), tokens={"input": 100, "output": 10}),
            grants=["external_api"],
            store=self.store,
            clock=self.clock,
            show=lambda text: None,
            trace_payloads=True,
        )

    async def __aenter__(self):
        await self.runtime.__aenter__()
        return self

    async def __aexit__(self, *error):
        await self.runtime.__aexit__(*error)

    async def start(self, entry, **arguments):
        """As the run `r`, until it ends or pauses."""
        host = self.runtime.for_run(id="r", labels={"customer": "c"})
        with contextlib.suppress(self.rt.RunFailed, self.rt.Paused):
            await getattr(self.code, entry)(host, **arguments)

    async def approve(self, **fields):
        (request,) = (await self.store.run("r")).open_requests
        await self.runtime.decide(
            request.id, self.rt.Approve(roles=["finance"], **fields)
        )


async def served():
    """A whole run of the agent, with a refusal and an approval."""

    def moves(fake):
        pay = fake.Call("Pay", {"cents": 5})
        return [fake.Call("LookUp"), fake.Call(MARKUP), pay, fake.Give("Paid.")]

    async with Shop(moves) as shop:
        await shop.start("serve")
        shop.clock.advance(90)
        await shop.approve(by=MARKUP)
        await shop.runtime.resume(shop.code.serve, "r")
        await shop.store.export("r", "r.json")
