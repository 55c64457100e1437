"""Health, readiness and metrics."""

import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server.claiming import STORES
from tests.server.support import runtime, until


async def scrape(client):
    families = text_string_to_metric_families((await client.get("/metrics")).data)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


async def probes(client):
    return [(await client.get(path, None)).status for path in ("/healthz", "/readyz")]


@pytest.mark.parametrize("office", STORES, indirect=True)
async def test_metrics_count_what_happened(office):
    async def counted():
        found = await scrape(client)
        return found["tbc_open_requests",] >= 1 and found["tbc_runs", "paused"] >= 1

    async with office.serving() as client:
        assert await probes(client) == [200, 200]
        await client.run(await client.fire("/payonce", {"amount": 1}))
        await client.run(await client.fire("/agents/Clerk", {"message": "hi"}, "cy"))
        await client.run(await client.fire("/settle", {"amount": 1}), "paused")
        await client.get('/no"where')
        await until(counted)
        found = await scrape(client)
        assert (await client.get("/metrics", "ana")).status == 403
    assert found["tbc_store_up",] == 1
    assert found["tbc_attempts_total", "done"] == 2
    assert found["tbc_tool_call_seconds_count", "claims.Pay", "done"] == 1
    assert found["tbc_tool_call_seconds_bucket", "claims.Pay", "done", "+Inf"] == 1
    assert found["tbc_tokens_total", "claims.Clerk", "input"] == 10
    assert found["tbc_http_request_seconds_count", "claims.OnSettle", "202"] == 1
    assert found["tbc_http_request_seconds_count", "none", "404"] == 1


async def test_without_its_store_it_is_alive_but_not_ready(shop, client, monkeypatch):
    async def down(*_):
        raise runtime.StoreError("db.internal is down")

    with monkeypatch.context() as patch:
        patch.setattr(shop.rt.store, "ready", down)
        patch.setattr(shop.rt.store, "counts", down)
        assert await probes(client) == [200, 503]
        assert "db.internal" not in str((await client.get("/readyz", None)).data)
        assert (await scrape(client))["tbc_store_up",] == 0
    assert await probes(client) == [200, 200]
    await shop.app.stop()
    assert await probes(client) == [200, 503]


async def test_a_server_whose_worker_has_died_is_not_healthy(shop, monkeypatch, caplog):
    async def crash(worker):
        await asyncio.sleep(0)
        raise MemoryError

    async with shop.runtime() as rt:
        monkeypatch.setattr(type(rt.store.worker(rt.setup)), "run", crash)
    async with shop.serving() as client:
        await until(lambda: "own work has failed" in caplog.text)
        assert await probes(client) == [503, 503]
