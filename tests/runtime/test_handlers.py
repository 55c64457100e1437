"""Handlers: threads, timeouts, results, and what they may know of their call."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.support import (
    LOOK_UP,
    ORDER,
    Give,
    Shop,
    line_of,
    order,
    runtime,
    shop,
)


def with_look_up(function, script=None, **options):
    return Shop(script, look_up=shop.LookUp.handler(function, **options))


async def test_plain_handlers_run_in_as_many_threads_as_max_concurrency_allows():
    together, lock = threading.Barrier(20, timeout=60), threading.Lock()
    running = most = 0

    def look_up(id):
        nonlocal running, most
        with lock:
            running += 1
            most = max(most, running)
        together.wait()
        with lock:
            running -= 1
        return order(id)

    ids = [str(n) for n in range(60)]
    orders = await shop.fetch_all(with_look_up(look_up).rt, ids=ids)
    assert ([order.id for order in orders], most) == (ids, 20)


@pytest.mark.parametrize("result", [ORDER, None, "7"])
async def test_a_result_of_another_type_is_a_handler_failure(result):
    with pytest.raises(runtime.HandlerError, match="expected Order") as caught:
        await shop.fetch(with_look_up(lambda id: result).rt, id="7")
    assert caught.value.source == line_of("        LookUp")


@pytest.mark.parametrize(
    "error",
    [
        KeyError("k"),
        StopIteration(),
        TimeoutError(),
        asyncio.CancelledError(),
        runtime.InvalidValue("bad"),
        runtime.Stopped(),
        runtime.Paused("other"),
        runtime.CapabilityNotAllowed("no"),
    ],
    ids=lambda error: type(error).__name__,
)
async def test_any_other_exception_is_a_handler_failure(error):
    def look_up(id):
        raise error

    with pytest.raises(runtime.HandlerError, match=type(error).__name__):
        await shop.fetch_all(with_look_up(look_up, timeout=60).rt, ids=["7"])


async def test_a_hosts_own_business_error_arrives_as_it_is():
    class SoldOut(runtime.BusinessError):
        pass

    def look_up(id):
        raise SoldOut("none left")

    with pytest.raises(SoldOut, match=r"shop\.tb:\d+: none left"):
        await shop.fetch(with_look_up(look_up).rt, id="7")


async def test_a_tenants_identity_reaches_handlers_and_not_the_model():
    request_id, database, seen = contextvars.ContextVar("id"), {"db": 1}, []

    def look_up(id):
        call = runtime.current_call()
        seen.extend([call.run_id, call.initiator, call.labels, call.agent])
        seen.extend([call.context(dict), request_id.get()])
        return order()

    s = with_look_up(look_up, [LOOK_UP, Give(ORDER)])
    labels = {"tenant": "acme"}
    run = s.rt.for_run(id="r1", initiator="user-9", labels=labels, context=database)
    request_id.set("req-1")
    await shop.serve(run, id="7")
    assert seen == ["r1", "user-9", labels, "Clerk", database, "req-1"]
    assert not any(word in repr(s.model.requests) for word in ("acme", "user-9", "db"))
    with pytest.raises(runtime.SetupError, match="only inside"):
        runtime.current_call()


async def test_a_missing_context_is_the_hosts_fault():
    s = with_look_up(lambda id: runtime.current_call().context(dict))
    with pytest.raises(runtime.SetupError, match=r"for_run\(context="):
        await shop.fetch(s.rt, id="7")


async def test_an_idempotency_key_belongs_to_one_call_of_one_run():
    keys = []
    s = with_look_up(
        lambda id: keys.append(runtime.current_call().idempotency_key) or order()
    )
    unnamed = s.rt.for_run()
    for run in (s.rt, s.rt, unnamed, unnamed):
        await shop.fetch_all(run, ids=["7", "7"])
    assert len(set(keys)) == 8
    for id in "778":
        await shop.fetch(s.rt.for_run(id="named"), id=id)
    assert keys[-3] == keys[-2] != keys[-1]


def test_one_runtime_serves_threads_and_successive_event_loops():
    rt = with_look_up(order).rt
    with ThreadPoolExecutor(4) as pool:
        ids = [str(n) for n in range(20)]
        found = pool.map(lambda id: asyncio.run(shop.fetch(rt, id=id)).id, ids)
        assert list(found) == ids


async def test_a_bound_function_can_still_be_called():
    @shop.LookUp.handler
    async def look_up(id):
        return order(id)

    assert await look_up("8") == order("8")
