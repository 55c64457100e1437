"""A writer that dies between any two of its writes to the server."""

import asyncio
import time
from collections import Counter
from itertools import count

import pytest

from tests.packages import compile_tb
from tests.temporal.histories import eventually

LEDGER = """
    module ledger

    tool Post
        takes name as Text
        gives Text

    tool Reverse
        takes entry as Text

    tool Pay
        takes amount as Int
        check size(calls(Pay)) < 2 else "Twice is enough."

    strategy Settle
        takes id as Text
        uses Post, Reverse
        do
            bind first = Post(f"{id} a")
                undo Reverse(first)
            bind second = Post(f"{id} b")
                undo Reverse(second)
            fail "The bank refused."

    strategy PayOnce
        uses Pay
        do
            Pay(1)
"""
desk = compile_tb(LEDGER, features=["temporal"])
api, ledger = desk.runtime, desk.module("ledger")


@pytest.fixture
def back_end(back_end):
    back_end.desk = desk
    return back_end


def mortal(store, is_fatal):
    """Once a write to a workflow is fatal, that and all the later ones fail."""
    server, dead = store.storage.logs.server, set()
    signal, start = server.signal, server.start

    def live(workflow_id):
        if workflow_id in dead or is_fatal(workflow_id):
            dead.add(workflow_id)
            raise api.StoreError("killed")

    server.signal = lambda to, *rest: live(to.workflow_id) or signal(to, *rest)
    server.start = lambda kind, id, *a, **k: live(id) or start(kind, id, *a, **k)
    return dead


async def test_each_undo_runs_once_wherever_its_worker_is_killed(back_end):
    acts, writes, points = [], Counter(), range(1, 7)
    handlers = [
        ledger.Post.handler(lambda name: acts.append(f"post {name}") or name),
        ledger.Reverse.handler(lambda entry: acts.append(f"reverse {entry}")),
        ledger.Pay.handler(lambda amount: None),
    ]
    caller = api.Runtime(store=back_end.store())
    for point in points:
        await caller.for_run(id=str(point)).start(ledger.settle, id=str(point))

    def is_fatal(workflow_id):
        writes[workflow_id] += 1
        return workflow_id == f"{back_end.queue}/{writes[workflow_id]}"

    dead = mortal(store := back_end.store(), is_fatal)
    await back_end.runtime(handlers=handlers, store=store)
    await eventually(lambda: asyncio.sleep(0, len(dead) == len(points)))
    await back_end.stop_workers()
    assert list((await caller.store.run("3")).owed.values()) != []

    await back_end.runtime(handlers=handlers)

    async def finish(id):
        with pytest.raises(api.BusinessError, match="refused"):
            while True:
                try:
                    await caller.resume(ledger.settle, id)
                except api.OutcomeUnknown:
                    [(at, call)] = (await caller.store.run(id)).unknown_calls.items()
                    await caller.supply(id, at, call.asked.get("name"))
        assert (await caller.store.run(id)).owed == {}
        assert [act for act in acts if f" {id} " in act] == [
            *(f"post {id} {name}" for name in "ab"),
            *(f"reverse {id} {name}" for name in "ba"),
        ]

    await asyncio.gather(*(finish(str(point)) for point in points))


async def test_a_session_keeps_its_cap_when_a_caller_or_a_worker_is_killed(back_end):
    paid, numbers = [], count(1)
    handlers = [ledger.Pay.handler(lambda amount: paid.append(amount))]

    def turn(store):
        run = api.Runtime(store=store).for_run(id=f"r{next(numbers)}", session="s")
        return ledger.pay_once(run)

    # The session has given this run its turn, and the run is not stored.
    mortal(store := back_end.store(), lambda id: id == f"{back_end.queue}/r1")
    with pytest.raises(api.StoreError, match="killed"):
        await turn(store)
    with pytest.raises(api.RunConflict, match="has not ended, r1"):
        await turn(caller := back_end.store())

    # Its end is stored, and the session has not been told.
    writes = count(1)  # to the session: the first has only its blobs

    def is_fatal(workflow_id):
        return workflow_id.startswith("tb.session") and next(writes) == 2

    dead = mortal(store := back_end.store(), is_fatal)
    await back_end.runtime(handlers=handlers, store=store)
    await eventually(lambda: asyncio.sleep(0, dead))
    await back_end.stop_workers()

    await back_end.runtime(handlers=handlers)
    await turn(caller)
    with pytest.raises(api.BusinessError, match="Twice is enough"):
        await turn(caller)
    assert paid == [1, 1]


async def test_a_result_that_needs_parts_or_its_session_outlasts_an_outage(back_end):
    away, store = desk.module("runtime.temporal.connection").Away, back_end.store()
    server = store.storage.logs.server

    def fail_once(name):
        async def call(*arguments, **options):
            if vars(server).pop(name, None):
                raise away("unavailable")
            return await getattr(server, name)(*arguments, **options)

        setattr(server, name, call)

    def post(name):
        if name == "r a":
            fail_once("keep")
        return "x" * 10_000

    handlers = [
        ledger.Post.handler(post),
        ledger.Reverse.handler(lambda entry: None),
        ledger.Pay.handler(lambda amount: fail_once("describe")),
    ]
    await back_end.runtime(handlers=handlers, store=store)
    caller = api.Runtime(store=back_end.store())
    await ledger.pay_once(caller.for_run(session="s"))
    with pytest.raises(api.BusinessError, match="refused"):
        await ledger.settle(caller, id="r")
    assert not {"keep", "describe"} & vars(server).keys()


async def test_a_worker_that_was_taken_for_lost_starts_nothing_more(back_end):
    acts, thawed = [], asyncio.Event()

    async def post(name):
        acts.append(name)
        await thawed.wait()
        return name

    handlers = [ledger.Post.handler(post), ledger.Reverse.handler(lambda entry: None)]
    frozen = api.Runtime(handlers=handlers, store=back_end.store())
    await frozen.for_run(id="r").start(ledger.settle, id="r")
    entry = desk.module("runtime.durable.code").declaration_named("ledger.Settle")
    # An attempt that sends no heartbeats, and that nothing can cancel.
    late = asyncio.create_task(
        frozen.store.runner.resume(frozen.setup, entry, "r", 0, 0)
    )
    await eventually(lambda: asyncio.sleep(0, acts))
    rt = await back_end.runtime(handlers=handlers)
    with pytest.raises(api.OutcomeUnknown):
        await rt.resume(ledger.settle, "r")
    thawed.set()
    with pytest.raises(api.RunConflict, match="taken over"):
        await late
    assert acts == ["r a"]


async def test_a_worker_that_froze_after_a_commit_looks_again_before_it_acts(back_end):
    acts, caller = [], api.Runtime(store=back_end.store())
    await caller.for_run(id="r").start(ledger.pay_once)
    store = back_end.store(lost_after=2)
    log = await store.storage.logs.run("r")

    async def append_and_freeze(*arguments):
        del log.append
        added = await log.append(*arguments)
        time.sleep(1.1)
        await caller.cancel("r")
        return added

    log.append = append_and_freeze
    handlers = [ledger.Pay.handler(lambda amount: acts.append(amount))]
    await back_end.runtime(handlers=handlers, store=store)
    await eventually(lambda: asyncio.sleep(0, log.head.sealed))
    assert (log.head.status, acts) == ("cancelled", [])
