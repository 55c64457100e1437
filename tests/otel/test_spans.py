"""Spans, as the real SDK exports them."""

import asyncio
import gc
from contextvars import Context
from pathlib import Path

import pytest
from opentelemetry import context, trace
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from tests.otel.traced import Traced
from tests.packages import compile_tb

desk = compile_tb(Path(__file__).with_name("help.tb"), features=["otel"])
help, runtime, testing = (
    desk.module("help"),
    desk.runtime,
    desk.module("runtime.testing"),
)
spans_module = desk.module("runtime.otel.spans")
SqliteStore = desk.module("runtime.sqlite").SqliteStore
Call, Give, Scripted = testing.Call, testing.Give, testing.Scripted

FIND, PAY = Call("Find", {"name": "private-a"}), Call("Pay", {"name": "private-b"})
APPROVE = runtime.Approve(by="private-person", roles=["finance"])


class TracedHelp(Traced):
    def runtime(self, script=(), find=None, **options):
        async def look(name):
            await asyncio.sleep(0)
            with self.span(f"query {name}"):
                await asyncio.sleep(0)
            return "private-found"

        def pay(name):  # in a thread
            with self.span("transfer"):
                return "private-paid"

        handlers = [
            help.Find.handler(find or look, idempotent=True),
            help.Pay.handler(pay),
        ]
        defaults = {"provider": Scripted(script), "trace": self.sink, "show": len}
        if "store" not in options:
            defaults["human"] = lambda request: APPROVE
        return runtime.Runtime(handlers=handlers, **defaults | options)


@pytest.fixture
def traced():
    return TracedHelp(desk)


SERVE = "invoke_workflow Serve > invoke_agent Clerk"
FETCH = "invoke_workflow Fetch > execute_tool Find"


async def test_spans_nest_under_the_caller_and_above_a_handlers_own(traced):
    with traced.span("caller") as caller:
        await help.serve(traced.runtime([FIND, PAY, Give("ok")]), name="x")
        assert trace.get_current_span() is caller
    assert traced.paths() == [
        f"caller > {SERVE} > chat",
        f"caller > {SERVE} > execute_tool Find > query private-a",
        f"caller > {SERVE} > chat",
        f"caller > {SERVE} > execute_tool Pay > transfer",
        f"caller > {SERVE} > chat",
    ]


async def test_attributes_follow_the_genai_conventions(traced):
    class Acme:
        model = "small"

        async def complete(self, request):
            tokens = {"input": 7, "cache_read": 3, "output": 2}
            return {"text": "ok", "model": "small-2", "tokens": tokens}

    run = traced.runtime(provider=Acme()).for_run()
    await help.serve(run, name="x")
    await help.fetch(run.for_run(), name="x")
    conventional = {
        span.name: {k: v for k, v in span.attributes.items() if k[:3] != "tb."}
        for span in traced.spans
    }
    names = gen_ai_attributes
    operation, provider = names.GEN_AI_OPERATION_NAME, names.GEN_AI_PROVIDER_NAME
    assert conventional["chat small"] == {
        operation: "chat",
        provider: "acme",
        names.GEN_AI_REQUEST_MODEL: "small",
        names.GEN_AI_RESPONSE_MODEL: "small-2",
        names.GEN_AI_RESPONSE_FINISH_REASONS: ("stop",),
        names.GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS: 3,
        names.GEN_AI_USAGE_INPUT_TOKENS: 10,
        names.GEN_AI_USAGE_OUTPUT_TOKENS: 2,
    }
    assert conventional["invoke_agent Clerk"] == {
        operation: "invoke_agent",
        provider: "acme",
        names.GEN_AI_AGENT_NAME: "Clerk",
    }
    assert conventional["invoke_workflow Serve"] == {
        operation: "invoke_workflow",
        names.GEN_AI_WORKFLOW_NAME: "Serve",
    }
    assert conventional["execute_tool Find"] == {
        operation: "execute_tool",
        names.GEN_AI_TOOL_NAME: "Find",
        names.GEN_AI_TOOL_TYPE: "function",
    }
    clients = [span.name for span in traced.spans if span.kind is trace.SpanKind.CLIENT]
    assert clients == ["chat small"]
    agent = traced.named("invoke_agent Clerk").attributes
    assert (agent["tb.run_id"], agent["tb.source"]) == (run.id, "help.tb:31")


async def test_one_span_covers_a_turns_retries(traced):
    busy = testing.Fail("busy", retry_after=2)
    rt = traced.runtime([busy, busy, FIND, Give("ok")], clock=testing.FakeClock())
    await help.serve(rt, name="x")
    retried, plain = (span for span in traced.spans if span.name == "chat")
    assert retried.end_time - retried.start_time == 4e9 and retried.status.is_unset
    assert [event.name for event in retried.events] == ["tb.retry"] * 2
    assert retried.attributes["gen_ai.response.finish_reasons"] == ("tool_call",)
    assert not plain.events and "tb.cost" not in plain.attributes
    assert traced.named("execute_tool Find").attributes["gen_ai.agent.name"] == "Clerk"


async def test_a_turn_that_a_limit_ends_between_attempts_has_its_span(traced):
    limits = runtime.Limits(max_provider_calls=1)
    rt = traced.runtime([testing.Fail("busy", retry_after=0)], limits=limits)
    with pytest.raises(runtime.RunBudgetSpent):
        await help.serve(rt, name="x")
    assert traced.named("chat").attributes["error.type"] == "ProviderError"


async def test_a_failure_is_an_error_and_a_refusal_is_an_event(traced):
    rt = traced.runtime([Call("Wipe"), FIND], find=lambda name: 1 // 0)
    with pytest.raises(runtime.HandlerError):
        await help.serve(rt, name="x")
    failed = [span for span in traced.spans if not span.status.is_ok]
    assert [span.attributes["error.type"] for span in failed] == ["HandlerError"] * 3
    refusal, decision = traced.named("invoke_agent Clerk").events
    assert (refusal.name, refusal.attributes["tb.target"]) == ("tb.refusal", "Wipe")
    assert (decision.name, decision.attributes["tb.target"]) == ("tb.decision", "Find")


@pytest.mark.parametrize("on_runtime", [False, True])
@pytest.mark.parametrize("on_sink", [False, True])
async def test_values_need_both_switches(traced, on_runtime, on_sink):
    def find(name):
        raise OSError("private-error")

    sink = spans_module.Spans(traced.provider, payloads=on_sink)
    script = [Call("Find", {"private-key": 1}), PAY, FIND]
    rt = traced.runtime(script, find, trace=sink, trace_payloads=on_runtime)
    with pytest.raises(runtime.HandlerError):
        await help.serve(rt, name="private-shown")
    text = "".join(span.to_json() for span in traced.spans)
    words = ("shown", "person", "a", "b", "key", "paid", "error")
    found = tuple(word for word in words if f"private-{word}" in text)
    assert found == (() if not on_sink else words if on_runtime else words[:2])


@pytest.mark.parametrize("run_id", [None, "the same"])
async def test_branches_and_concurrent_runs_keep_their_own_parents(traced, run_id):
    rt = traced.runtime(trace_payloads=True)

    async def call(caller):
        with traced.span(caller):
            names = [f"{caller}{n}" for n in range(8)]
            await help.fetch_all(rt.for_run(id=run_id), names=names)

    await asyncio.gather(*map(call, "abc"))
    assert len(traced.spans) == 3 * (2 + 8 * 3)
    assert sorted(traced.paths()) == [
        f"{caller} > invoke_workflow FetchAll > {FETCH} > query {caller}{n}"
        for caller in "abc"
        for n in range(8)
    ]


async def test_a_run_started_by_a_handler_nests_under_its_tool(traced):
    async def find(name):
        return await help.fetch(traced.runtime(), name="inner")

    await help.fetch(traced.runtime(find=find), name="outer")
    assert traced.paths() == [f"{FETCH} > {FETCH} > query inner"]


async def test_a_resumed_run_shows_only_its_new_work(traced, tmp_path):
    script, store = [FIND, PAY, PAY, Give("ok")], SqliteStore(tmp_path / "runs.db")
    async with traced.runtime(script, store=store) as rt:
        with pytest.raises(runtime.Paused) as paused:
            await help.serve(rt.for_run(id="r"), name="x")
        assert all(span.status.is_ok for span in traced.spans)
        assert traced.named("execute_tool Pay").attributes["tb.outcome"] == "paused"
        assert traced.paths()[-1] == f"{SERVE} > execute_tool Pay"

        with pytest.raises(runtime.Paused):
            await rt.resume(help.serve, "r")
        assert traced.paths() == []

        await rt.decide(paused.value.requests[0].id, APPROVE)
        with traced.span("later"), pytest.raises(runtime.Paused):
            await rt.resume(help.serve, "r")
    assert traced.named("invoke_agent Clerk").attributes["tb.resumed"] is True
    assert traced.paths() == [
        f"later > {SERVE} > execute_tool Pay > transfer",
        f"later > {SERVE} > chat",
        f"later > {SERVE} > execute_tool Pay",
    ]


async def test_a_call_made_again_is_the_parent_of_its_handlers_spans(traced, tmp_path):
    began = asyncio.Event()

    async def hang(name):
        began.set()
        await asyncio.Event().wait()

    async with traced.runtime(find=hang, store=SqliteStore(tmp_path / "s.db")) as rt:
        task = asyncio.create_task(help.fetch(rt.for_run(id="r"), name="x"))
        await began.wait()
        task.cancel()
        await asyncio.wait([task])
    assert traced.paths() == [FETCH]
    async with traced.runtime(store=SqliteStore(tmp_path / "s.db")) as rt:
        await rt.resume(help.fetch, "r")
    assert traced.paths() == [f"{FETCH} > query x"]


@pytest.mark.parametrize("one_context", [False, True])
async def test_events_delivered_from_elsewhere_make_the_same_tree(traced, one_context):
    events, before = [], context.get_current()
    await help.fetch_all(traced.runtime(trace=events.append), names=["a", "b", "c"])
    traced.exporter.clear()
    for event in events:
        traced.sink(event) if one_context else Context().run(traced.sink, event)
    assert traced.paths() == [f"invoke_workflow FetchAll > {FETCH}"] * 3
    assert context.get_current() == before

    traced.sink(events[-1])  # as on a worker that took the run over
    assert traced.paths() == ["invoke_workflow FetchAll"]


async def test_nothing_is_kept_however_a_run_ends(traced, monkeypatch):
    def calls_in_memory():
        gc.collect()
        return sum(type(o) is spans_module._OpenCall for o in gc.get_objects())

    async def find(name):
        if name == "hang":
            await asyncio.Event().wait()
        return str(1 // len(name))

    before, rt = calls_in_memory(), traced.runtime(find=find)
    for names in (["a", "b"], ["a", ""], ["hang", "hang"]):
        run = asyncio.wait_for(help.fetch_all(rt, names=names), 0.05)
        await asyncio.gather(run, return_exceptions=True)
    del run
    await asyncio.sleep(0)
    assert calls_in_memory() <= before

    events = []
    monkeypatch.setattr(spans_module, "_MOST_CALLS_INDEXED", 5)
    for _ in range(20):  # runs whose end is reported on another worker
        await help.fetch(traced.runtime(trace=events.append), name="x")
    for event in events:
        if event.kind == "call":
            Context().run(traced.sink, event)
    assert calls_in_memory() <= before + 6
