"""`cases` and `eval`, as a release would use them."""

import json

from tests.cli.operating import Desk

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
