"""Random faults, halts, decisions, retries and cancels, against one session's cap."""

import asyncio
import random
from collections import Counter

import pytest

from tests.packages import compile_tb

desk = compile_tb("""
    module m
    tool Post
        takes id as Int
    tool Reverse
        takes id as Int, when as Timestamp
    tool Pay
        takes id as Int, cents as Int
        check sum([c.cents for c in calls(Pay)]) + cents <= 100 else "Over the cap."
        human.approve when cents > 25
    skill Declined
        gives Boolean
        do
            give false
    skill Settle
        takes id as Int, cents as Int
        gives Boolean
        uses Post, Reverse, Pay, Declined
        do
            if cents > 15
                Post(id)
                    undo Reverse(id, now())
            Pay(id, cents)
            give true
        on failure business
            fallback Declined
    type Bill
        id is Int
        cents is Int
    strategy SettleAll
        takes bills as List of Bill
        uses Settle
        do
            parallel Settle
                each bill in bills
                with id as bill.id
                with cents as bill.cents
                max_concurrency 4
                max_items 9
                into settled
    """)
m, api, testing = desk.module("m"), desk.runtime, desk.module("runtime.testing")


class Bank:
    def __init__(self, rng):
        self.rng = rng
        self.paid, self.posted, self.reversed = [], Counter(), Counter()

    async def dawdle(self):
        await asyncio.sleep(self.rng.choice([0, 0, 0.001, 0.004]))

    async def post(self, id):
        await self.dawdle()
        self.posted[id] += 1

    async def reverse(self, id, when):
        self.reversed[id] += 1

    async def pay(self, id, cents):
        await self.dawdle()
        fate = self.rng.randrange(10)
        if fate < 3:
            raise (api.BusinessError, api.Unavailable, OSError)[fate]("no")
        self.paid.append((id, cents))
        if fate == 3:
            raise OSError("the reply was lost")

    def has_paid(self, id):
        return id in dict(self.paid)


async def operate(rt, bank, run_id, going):
    """Take a run to its end, as approvers and a truthful operator would."""
    rng = bank.rng
    while True:
        retry = False
        try:
            return await going
        except api.Paused as paused:
            if rng.random() < 0.1:
                return await rt.cancel(run_id)
            response = api.Approve if rng.random() < 0.8 else api.Reject
            await rt.decide(rng.choice(paused.requests).id, response(by="ann"))
        except api.OutcomeUnknown:
            for position, call in (await rt.store.run(run_id)).unknown_calls.items():
                if bank.has_paid(call.asked["id"]):
                    await rt.supply(run_id, position, None)
                else:
                    retry = True
        except (api.RunFailed, api.Stopped) as error:
            if not (retry := bool(error.positions)):
                return None
        going = rt.resume(m.settle_all, run_id, retry=retry)


@pytest.mark.parametrize("seed", range(12))
async def test_nothing_is_paid_twice_past_the_cap_or_without_its_entry(seed, tmp_path):
    rng = random.Random(seed)
    bank, store = Bank(rng), desk.module("runtime.sqlite").SqliteStore(tmp_path / "db")
    handlers = [
        m.Post.handler(bank.post),
        m.Reverse.handler(bank.reverse),
        m.Pay.handler(bank.pay, attempts=1),
    ]
    async with api.Runtime(handlers=handlers, store=store) as rt:
        for turn in range(2):
            ids = range(turn * 5, turn * 5 + 5)
            bills = [m.Bill(id=id, cents=rng.randint(5, 32)) for id in ids]
            run = rt.for_run(id=f"r{turn}", session="s")
            await operate(rt, bank, run.id, m.settle_all(run, bills=bills))
            stored = await store.run(run.id)
            await testing.replay(stored)
            owed = Counter(owed.arguments["id"] for owed in stored.owed.values())
            assert not owed or stored.status == "cancelled"
            for id in (id for id in ids if bank.posted[id]):
                kept = bank.has_paid(id) + bank.reversed[id] + owed[id]
                assert (bank.posted[id], kept) == (1, 1)
    assert len(dict(bank.paid)) == len(bank.paid)
    assert sum(dict(bank.paid).values()) <= 100
