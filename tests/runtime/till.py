"""The compiled `till.tb`, which has a cap and an undo, and a host for it."""

import asyncio
from pathlib import Path

from tests.packages import compile_tb

desk = compile_tb(Path(__file__).with_name("till.tb"))
m, runtime, testing = desk.module("m"), desk.runtime, desk.module("runtime.testing")
SqliteStore = desk.module("runtime.sqlite").SqliteStore


class Till:
    """`before` maps a call, such as "Pay 5", to what it raises or awaits."""

    def __init__(self, store=None):
        self.store, self.done, self.before = store, [], {}

    async def _do(self, call, result=None):
        if isinstance(hook := self.before.get(call), Exception):
            raise hook
        await (hook() if hook else asyncio.sleep(0))
        self.done.append(call)
        return result

    def run(self, script=(), *, id=None, session=None, customer="C1", **options):
        self.model, do = testing.Scripted(script), self._do

        async def pay(cents):
            return await do(f"Pay {cents}", "paid")

        async def step(name):
            return await do(f"Step {name}", name)

        async def reverse(name, when):
            await do(f"Reverse {name}")

        async def look(name):
            await do(f"Look {name}")

        rt = runtime.Runtime(
            handlers=[
                m.Pay.handler(pay, attempts=1),
                m.Step.handler(step, attempts=1),
                m.Reverse.handler(reverse),
                m.Look.handler(look),
                m.Mine.handler(lambda customer: None),
            ],
            provider=self.model,
            store=self.store,
            host_may_call=[m.Clerk],
            **{"human": lambda request: runtime.Approve(by="ann")} | options,
        )
        return rt.for_run(id=id, session=session, labels={"customer": customer})
