"""`cases` and `eval`, as a release would use them."""

import json

import pytest

from tests.cli.operating import Desk
from tests.providers.server import Http, Says, Server
from tests.providers.vendors import Chat

APP = """
import os
from desk.runtime import Runtime
from desk.runtime.testing import Fail, Scripted

def reply(request):
    said = os.environ.get("SAY", request.inputs["message"])
    return Fail() if said == "down" else said

def is_quiet(result):
    print("a scorer may print")
    return result.islower()

rt = Runtime(provider=Scripted(reply))
"""


async def test_from_stored_runs_to_a_verdict(shop):
    desk = Desk(shop.folder).install(shop.package)
    (desk.folder / "app.py").write_text(APP)
    store = shop.package.module("runtime.sqlite").SqliteStore(desk.folder / "runs.db")
    async with shop.app(shop.echo(), store=store) as rt:
        for number in range(6):
            await shop.tb.careful(rt.for_run(session="chat"), message=f"m{number}")
    assert len(desk("cases", "--store=runs.db", "--session=chat").json["turns"]) == 6
    desk("cases", "--store=runs.db", "-o", "cases.jsonl")

    command = "eval", "cases.jsonl", "--entry=Careful", "--app=app:rt"
    command += "--scorer=app:is_quiet", "--repeat=2"
    assert desk(*command, status=3, SAY="down").json["pass_rate"] is None
    good = desk(*command, "-o", "good.json")
    assert "12/12 trials" in good.err and good.json["models"][0]["pass_k"]["2"] == 1
    assert good.json == json.loads((desk.folder / "good.json").read_text())
    bad = desk(*command, "--against=good.json", status=1, SAY="no")
    assert "Worse, by more than noise" in bad.err
    opening = bad.offered("show")[0].split()[3:]
    assert desk(*opening).json["result"] == "no"
    assert not (desk.folder / ".tbc" / "runs.sqlite").exists()


async def test_a_cancelled_turn_parts_its_session(shop):
    desk = Desk(shop.folder).install(shop.package)
    store = shop.package.module("runtime.sqlite").SqliteStore(desk.folder / "runs.db")
    async with shop.app(shop.echo(), store=store) as rt:
        for run_id in "abcde":
            run = rt.for_run(id=run_id, session="chat")
            if run_id == "c":
                await rt.cancel(await run.start(shop.tb.careful, message="m"))
            else:
                await shop.tb.careful(run, message="m")
    desk("cases", "--store=runs.db", "--session=chat", "-o", "cases.jsonl")
    cases = map(json.loads, (desk.folder / "cases.jsonl").read_text().splitlines())
    assert [(case["id"], len(case["turns"])) for case in cases] == [
        ("chat", 2),
        ("d", 2),
    ]


CONTEXT_APP = """
from datetime import UTC, datetime
from decimal import Decimal
from desk.runtime import Runtime, current_call
from desk.shop import FindOrder, Order

def orders(run):
    return {"tenant": run.labels["tenant"]}

@FindOrder.handler
def find(id):
    tenant = current_call().context(dict)["tenant"]
    return Order(id=f"{tenant}-{id}", paid=Decimal(1), placed=datetime.now(UTC))

rt = Runtime(handlers=[find], grants=["network"])
"""


def test_models_stand_side_by_side_each_with_its_price(shop):
    desk = Desk(shop.folder).install(shop.package)
    (desk.folder / "app.py").write_text(CONTEXT_APP)
    case = {"input": {"message": "Hi."}, "expect": {"result": {"kind": "refund"}}}
    (desk.folder / "cases.jsonl").write_text(json.dumps(case))
    with Server(Chat()) as server:
        for kind in ("refund", "question"):
            answer = json.dumps({"result": {"kind": kind, "amount": "5", "reply": ""}})
            calls = ("f", "FindOrder", '{"id": "7"}'), ("g", "give", answer)
            server.play(*(Says(calls=[call]) for call in calls))
        report = desk(
            *("eval", "cases.jsonl", "--entry=Clerk", "--app=app:rt"),
            *("--model=openai:a", "--price=1,2", "--model=openai:b", "--price=10,20"),
            *("--base-url", server.url, "--concurrency=1", "--max-cost=1"),
            *("--context=app:orders", "--label=tenant=acme"),
        ).json
    assert [sent.body["model"] for sent in server.received] == ["a", "a", "b", "b"]
    assert "acme-7" in server.received[-1].body["messages"][-1]["content"]
    first, second = report["models"]
    assert (first["model"], first["pass_rate"], second["pass_rate"]) == (
        "openai:a",
        1,
        0,
    )
    cost = (first["input_tokens"] + 2 * first["output_tokens"]) / 1e6
    assert cost and (first["cost"], second["cost"]) == pytest.approx((cost, 10 * cost))


async def test_replies_under_other_settings_are_not_gone_on_from(shop):
    async def folder(temperature):
        server.play(Http(400))
        model = OpenAI("m", base_url=server.url, settings={"temperature": temperature})
        cases = [{"input": {"message": "Hi."}}]
        return (await shop.evaluate("Echo", cases, Fallback(model), resume=True)).folder

    providers = shop.package.module("runtime.providers")
    OpenAI, Fallback = providers.OpenAI, providers.Fallback
    with Server(Chat()) as server:
        assert await folder(0) == await folder(0) != await folder(1)
