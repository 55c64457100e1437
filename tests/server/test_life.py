"""Schedules, contexts, mounting and shutting down."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
from fastapi import FastAPI
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.server.support import (
    TRIGGERS,
    desk,
    listening,
    orders,
    runtime,
    testing,
    until,
)

schedules = desk.module("runtime.server.schedules")


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("when", "tick"),
    [
        ("every 30s", "2027-01-01T08:00:30"),
        ("every 15m", "2027-01-01T08:15"),
        ("every hour", "2027-01-01T09:00"),
        ("every day", "2027-01-02T00:00"),
        ("0 8 * * 1-5", "2027-01-04T08:00"),
        ("0 0 29 2 *", "2028-02-29T00:00"),
    ],
)
def test_the_next_tick_is_later_and_in_utc(when, tick):
    assert schedules.tick_after(when, at("2027-01-01T08:00")) == at(tick)


async def test_a_schedule_fires_each_tick_once_within_its_limit(shop, caplog):
    async def fired(count):
        async def listed():
            runs = (await client.get("/runs?status=done")).data
            return len(runs) >= count and [run["id"][-16:] for run in runs]

        return await until(listed)

    options = {"triggers": [TRIGGERS["orders.Morning"]]}
    # Started a little after a tick, as in a deployment, and then restarted.
    shop.clock = testing.FakeClock(at("2027-01-01T08:04"))
    async with shop.serving(**options) as client:
        assert await fired(1) == ["20270101T080000Z"]
    async with shop.serving(**options) as client:
        shop.clock.advance(3600)
        await fired(2)
        shop.clock.advance(3600)
        await until(lambda: "max_runs_per_day is spent" in caplog.text)
        # Monday's first tick is an hour old by now, and is not made up for.
        shop.clock.advance(at("2027-01-04T09:00") - shop.clock.now())
        ticks = await fired(3)
        run = await client.run(f"orders.Morning@{ticks[0]}")
    assert ticks == ["20270104T090000Z", "20270101T090000Z", "20270101T080000Z"]
    assert run["initiator"] == "schedule:orders.Morning"
    assert shop.calls.count(("Charge", "morning")) == 3


async def test_each_attempt_gets_a_context_and_gives_it_back(shop):
    log = []

    async def connect(run):
        log.append("open")
        try:
            yield run.labels["tenant"]
        finally:
            log.append("close")

    shop.on_call = lambda *_: log.append(runtime.current_call().context(str))
    async with shop.serving(context=connect) as client:
        run_id = await client.fire("/refunds", {"order": "7"}, "ana")
        request = await client.request_of(run_id)
        await client.post(f"{request}/approve", {}, "ben")
        await client.run(run_id)
    assert log == ["open", "close", "open", "acme", "close"]


async def test_a_run_that_cannot_start_is_kept_and_blocks_no_other(shop, caplog):
    down = {"acme"}

    def connect(run):
        if run.labels["tenant"] in down:
            raise OSError("the database is down")

    async with shop.serving(context=connect, max_concurrency=1) as client:
        stuck = await client.fire("/orders", {"order": "1"}, "ana")
        await client.run(await client.fire("/orders", {"order": "2"}, "gus"))
        assert "tried again in 1 s: the database is down" in caplog.text
        down.clear()
        shop.clock.advance(1)
        await client.run(stuck)


async def test_a_shutdown_lets_calls_finish_and_begins_no_other(shop):
    shop.open.clear()
    async with shop.serving() as client:
        single = await client.fire("/orders", {"order": "7"})
        batch = await client.fire("/batches", {"orders": list("abcd")})
        await until(lambda: len(shop.calls) == 3)
        stopping = shop.app.stop()
        late = await client.fire("/orders", {"order": "8"})
        assert not stopping.done()
        shop.open.set()
        await stopping
        for run_id in (single, batch):
            await client.run(run_id, "interrupted")
    assert sorted(shop.calls) == [("Charge", order) for order in "7ab"]
    async with shop.serving() as client:
        for run_id in (single, batch, late):
            await client.run(run_id)
    charges = [("Charge", order) for order in "78abcd"]
    assert sorted(shop.calls) == [*charges, ("Ship", "7"), ("Ship", "8")]


async def test_a_shutdown_keeps_the_result_of_a_call_that_a_model_chose(shop):
    model = testing.Scripted(
        [testing.Call("Charge", {"order": "7"}), testing.Give("ok")]
    )
    shop.on_call = lambda *_: shop.app.stop()
    shop.open.clear()
    async with shop.serving(model) as client:
        run_id = await client.fire("/delegated", {"order": "7"})
        await until(lambda: shop.calls)
        await client.run(run_id, "running")
        shop.open.set()
        await client.run(run_id, "interrupted")
    assert len(model.requests) == 1
    async with shop.serving(model) as client:
        assert (await client.run(run_id))["result"] == "ok"
    assert (shop.calls, len(model.requests)) == ([("Charge", "7")], 2)


async def test_a_call_that_outlasts_the_shutdown_is_not_made_again(shop):
    shop.open.clear()
    async with shop.serving(shutdown_seconds=0) as client:
        run_id = await client.fire("/orders", {"order": "7"})
        await until(lambda: shop.calls)
    async with shop.serving() as client:
        run = await client.run(run_id, "unknown")
    assert run["error"]["kind"] == "OutcomeUnknown"
    assert shop.calls == [("Charge", "7")]


async def test_mounted_in_fastapi_it_lives_inside_the_apps_lifespan(shop, caplog):
    @asynccontextmanager
    async def lifespan(app):
        async with rt:
            shop.calls.append("up")
            yield {"shared": 1}
            shop.calls.append("down")

    api, rt = FastAPI(lifespan=lifespan), shop.runtime()
    triggers = [TRIGGERS["orders.Pulse"], TRIGGERS["orders.Orders"]]
    shop.server(rt, triggers=triggers).mount_in(api, "/agents")
    async with listening(api, "/agents") as client:
        await until(lambda: ("Ship", "pulse") in shop.calls)  # with no request
        await client.run(await client.fire("/orders", {"order": "7"}))
        described = (await client.get("/openapi.json")).data
        assert described["servers"] == [{"url": "/agents"}]
        assert (await client.get("/nowhere", None)).status == 401
    assert (shop.calls[0], shop.calls[-1]) == ("up", "down")
    assert "no lifespan" not in caplog.text


async def test_a_plain_mount_takes_the_servers_own_lifespan(shop, caplog):
    async with shop.runtime() as rt:
        app = shop.server(rt, triggers=[TRIGGERS["orders.Pulse"]])
        api = FastAPI(lifespan=app.lifespan)
        api.mount("/agents", app)
        async with listening(api, "/agents") as client:
            await until(lambda: ("Ship", "pulse") in shop.calls)
            assert (await client.get("/runs")).status == 200
    assert "no lifespan" not in caplog.text


async def test_mounted_with_no_lifespan_it_starts_at_the_first_request(shop, caplog):
    async with shop.runtime() as rt:
        api, app = FastAPI(), shop.server(rt)
        api.mount("/agents", app)
        async with listening(api, "/agents") as client:
            await client.run(await client.fire("/orders", {"order": "7"}))
        await app.stop()
    assert caplog.text.count("mount it with server.mount_in") == 1


async def test_a_run_nests_under_the_span_of_its_own_request(shop):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    async def traced(scope, receive, send):
        with provider.get_tracer("web").start_as_current_span(scope["type"]):
            await app(scope, receive, send)

    async with shop.runtime(trace=desk.module("runtime.otel").Spans(provider)) as rt:
        app = shop.server(rt)
        async with listening(traced) as client:
            sent = (client.fire("/orders", {"order": str(n)}) for n in range(5))
            for run_id in await asyncio.gather(*sent):
                await client.run(run_id)
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    roots = [span for span in spans.values() if span.name == "invoke_workflow Fulfil"]
    assert [spans[root.parent.span_id].name for root in roots] == ["http"] * 5
    assert len({root.context.trace_id for root in roots}) == 5


async def test_a_run_that_failed_is_not_tried_again_by_the_next_server(shop):
    turns = []

    def model(request):
        turns.append(request.agent)
        raise runtime.ProviderError("refused")

    async with shop.serving(testing.Scripted(model)) as client:
        await client.run(await client.fire("/delegated", {"order": "7"}), "failed")
    shop.clock.advance(3600)
    async with shop.serving(testing.Scripted(model)) as client:
        await client.run(await client.fire("/orders", {"order": "8"}))
    assert turns == ["Cashier"]


async def test_an_event_outlasts_an_outage_of_the_model(shop):
    def model(request):
        if is_down:
            error = runtime.ProviderError("503", retry_after=0)
            error.unavailable = True
            raise error
        return testing.Give("ok")

    is_down = True
    async with shop.serving(testing.Scripted(model)) as client:
        run_id = await client.fire("/delegated", {"order": "7"})
        await client.run(run_id, "interrupted")
        is_down = False
        shop.clock.advance(60)
        assert (await client.run(run_id))["result"] == "ok"


async def test_a_run_that_its_host_gave_up_on_is_not_revived(shop, client):
    shop.open.clear()
    going = asyncio.create_task(orders.fulfil(shop.rt.for_run(id="r"), order="7"))
    await until(lambda: shop.calls)
    going.cancel()
    await asyncio.wait([going])
    shop.open.set()
    await client.run(await client.fire("/orders", {"order": "8"}))
    assert [call for call in shop.calls if call[1] == "7"] == [("Charge", "7")]


@pytest.mark.parametrize("exit", [SystemExit(2), KeyboardInterrupt("library")])
async def test_an_exit_in_a_task_that_a_handler_started_ends_only_its_run(shop, exit):
    async def leave():
        raise exit

    async def charge(order):
        if order == "bad":
            asyncio.create_task(leave()).cancel()
            await asyncio.gather(leave())
        return order

    handlers = [orders.Charge.handler(charge), orders.Ship.handler(lambda order: order)]
    async with shop.runtime(handlers=handlers) as rt, listening(shop.server(rt)) as web:
        run = await web.run(await web.fire("/orders", {"order": "bad"}), "unknown")
        assert type(exit).__name__ in run["error"]["message"]
        await web.run(await web.fire("/orders", {"order": "good"}))
