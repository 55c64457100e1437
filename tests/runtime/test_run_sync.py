"""Entries called from synchronous code, and a provider for one run."""

import asyncio
import contextvars
import signal
import threading

import pytest

from tests.runtime.support import Give, Scripted, Shop, order, runtime, shop


def test_calls_share_one_loop_and_see_the_callers_context():
    user, seen = contextvars.ContextVar("user"), []

    async def look_up(id):
        seen.append((user.get(), asyncio.get_running_loop()))
        return order(id)

    rt = Shop(look_up=shop.LookUp.handler(look_up)).rt
    for name in ("ann", "bo"):
        user.set(name)
        assert runtime.run_sync(shop.fetch(rt, id="7")) == order()
    assert seen == [("ann", seen[0][1]), ("bo", seen[0][1])]
    with pytest.raises(runtime.InvalidValue):
        runtime.run_sync(shop.fetch(rt, id=7))


async def test_it_works_beside_a_running_loop_and_refuses_to_wait_for_itself():
    assert runtime.run_sync(shop.fetch(Shop().rt, id="7")) == order()

    async def nested():
        runtime.run_sync(shop.fetch(Shop().rt, id="7"))

    with pytest.raises(runtime.SetupError, match="use `await`"):
        runtime.run_sync(nested())


def test_an_interruption_cancels_the_call_and_waits_for_it():
    ended = []

    async def interrupt(id):
        try:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            await asyncio.Event().wait()
        finally:
            ended.append(id)

    rt = Shop(look_up=shop.LookUp.handler(interrupt)).rt
    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            runtime.run_sync(shop.fetch(rt, id="7"))
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert ended == ["7"]


async def test_a_runs_own_provider_serves_that_run_alone():
    rt = Shop([Give("Ours.")]).rt
    tenant = rt.for_run(provider=Scripted([Give("Theirs.")]))
    assert await shop.Chat(tenant).run(message="Hi.") == "Theirs."
    assert await shop.Chat(rt).run(message="Hi.") == "Ours."
