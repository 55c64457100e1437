"""Spans of runs on a real Temporal server."""

import pytest

from tests.durable.back_ends import Host, bank_package
from tests.otel.traced import Traced
from tests.server.support import until
from tests.temporal.back_end import Temporal

FEATURES = ("otel", "temporal")
READER = [
    "invoke_agent Reader > chat",
    "invoke_agent Reader > execute_tool LookUp",
    "invoke_agent Reader > chat",
]


@pytest.fixture
async def host(request):
    back_end = Temporal(request, bank_package(FEATURES))
    async with back_end.stack:
        yield Host(back_end)


@pytest.fixture
def traced(host):
    return Traced(host.desk)


def outcomes(traced):
    return [span.attributes["tb.outcome"] for span in traced.spans if not span.parent]


async def test_a_workers_sink_makes_one_span_for_each_call(host, traced):
    await host.bank.Reader(await host.runtime(trace=traced.sink)).run(id="7")
    await until(lambda: outcomes(traced) == ["done"])
    assert traced.paths() == READER


async def test_a_callers_sink_nests_the_run_under_the_callers_span(host, traced):
    run = (await host.runtime()).for_run(trace=traced.sink)
    with traced.span("caller"):
        await host.bank.Reader(run).run(id="7")
    assert traced.paths() == [f"caller > {path}" for path in READER]


@pytest.mark.parametrize("cached", [0, 100], ids=["replaying", "cached"])
async def test_a_run_that_leaves_a_workers_cache_has_not_failed(host, traced, cached):
    host.back_end.worker_options = {"max_cached_workflows": cached}
    rt = await host.runtime(trace=traced.sink)
    paused = await host.paused(host.bank.serve(rt, id="7"))
    await host.back_end.stop_workers()
    rt = await host.runtime(trace=traced.sink)
    await rt.decide(paused.requests[0].id, host.approve(paused.requests[0]))
    await rt.resume(host.bank.serve, paused.run_id)
    await until(lambda: "done" in outcomes(traced))
    assert set(outcomes(traced)) == {"paused", "done"}
    assert all(span.status.is_ok for span in traced.spans)
    done = [s.name for s in traced.spans if s.attributes.get("tb.outcome") == "done"]
    assert done == [
        "execute_tool LookUp",
        "execute_tool Pay",
        "invoke_agent Clerk",
        "invoke_agent Manager",
        "invoke_workflow Serve",
    ]
    chats = [path for path in traced.paths() if path.endswith("chat")]
    assert len(chats) == len(host.turns)
    assert all(path.startswith("invoke_workflow Serve > ") for path in chats)
