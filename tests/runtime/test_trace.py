"""Events and the ready-made sinks."""

import io
import json
import os
import re

import pytest

from tests.runtime.support import (
    LOOK_UP,
    ORDER,
    Call,
    Give,
    Shop,
    desk,
    line_of,
    order,
    runtime,
    shop,
)

sinks = desk.module("runtime.sinks")


async def test_events_are_ordered_and_placed_in_the_tree_and_the_source():
    s = Shop([Call("Wipe"), LOOK_UP, Give(ORDER)])
    run = s.rt.for_run()
    await shop.serve(run, id="7")
    agent, tool = line_of("agent Clerk"), line_of("tool LookUp")
    strategy, call = line_of("strategy Serve"), line_of("        Clerk")
    assert [(e.kind, e.position, e.name, e.source) for e in s.events] == [
        ("call", "0", "shop.Serve", strategy),
        ("call", "0.1", "shop.Clerk", call),
        ("turn", "0.1.1", "shop.Clerk", agent),
        ("refusal", "0.1.1.1", "shop.Clerk", agent),
        ("turn", "0.1.2", "shop.Clerk", agent),
        ("decision", "0.1.2.1", "shop.Clerk", agent),
        ("call", "0.1.3", "shop.LookUp", tool),
        ("return", "0.1.3", "shop.LookUp", tool),
        ("turn", "0.1.4", "shop.Clerk", agent),
        ("decision", "0.1.4.1", "shop.Clerk", agent),
        ("return", "0.1", "shop.Clerk", call),
        ("return", "0", "shop.Serve", strategy),
    ]
    assert [event.sequence for event in s.events] == list(range(1, 13))
    assert {event.run_id for event in s.events} == {run.id}


@pytest.mark.parametrize("payloads", [False, True])
async def test_values_appear_only_on_request_at_any_depth(payloads):
    def look_up(id):
        raise OSError("private-error")

    moves = [
        Call("Clerk", {"id": "private-argument"}),
        Give({"id": "private-refused", "cents": 1}),
        Give({**ORDER, "tags": ["private-result"]}),
        Call("Clerk", {"id": "7"}),
        LOOK_UP,
    ]
    s = Shop(moves, look_up=shop.LookUp.handler(look_up), trace_payloads=payloads)
    with pytest.raises(runtime.HandlerError):
        await shop.Manager(s.rt).run(id="7")
    found = set(re.findall(r"private-(\w+)", repr(s.events)))
    assert found == ({"argument", "refused", "result", "error"} if payloads else set())


async def test_a_failing_sink_fails_neither_the_run_nor_other_sinks(caplog):
    s, events = Shop([Give(ORDER)], trace=lambda event: 1 // 0), []
    assert await shop.serve(s.rt.for_run(trace=events.append), id="7") == order()
    assert events[-1].outcome == "done"
    assert [record.message for record in caplog.records] == ["a trace sink failed"]


async def test_json_lines(tmp_path):
    path = tmp_path / "trace.jsonl"
    with sinks.JsonLines(path) as sink:
        s = Shop([LOOK_UP, Give(ORDER)])
        await shop.serve(s.rt.for_run(trace=sink), id="7")
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert [line["kind"] for line in lines] == [event.kind for event in s.events]
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


async def test_the_tree_indents_marks_branches_and_keeps_a_models_text_inert():
    out = io.StringIO()
    s = Shop([Call("\x1b[2J\nX"), LOOK_UP, Give(ORDER)], trace=sinks.Tree(out))
    await shop.serve_all(s.rt, ids=["7"])
    assert re.sub(r" in \d+ ms|shop.tb:\d+", "", out.getvalue()).split(" \n")[:-1] == [
        "strategy ServeAll ",
        "|  agent Clerk  [0]",
        r"|  |  refusal: \x1b[2J\nX, because it is not in the `uses` of Clerk  [0]",
        "|  |  decision: LookUp  [0]",
        "|  |  tool LookUp  [0]",
        "|  |  LookUp done  [0]",
        "|  |  decision: give  [0]",
        "|  Clerk done  [0]",
        "ServeAll done ",
    ]


async def test_each_sink_of_a_list_gets_every_event():
    first, second = [], []
    s = Shop([Give(ORDER)], trace=[first.append, second.append])
    await shop.serve(s.rt, id="7")
    assert first == second and [e.kind for e in first][-1] == "return"
