"""Pausing, and the commands that operate on stored runs, pasted as they are printed."""

import sys

import pytest

from tests.cli.operating import APP, HERE, SOURCE, Desk, as_input, order
from tests.warm import warm

GATED = ("run", "--entry", "PayIfApproved", *as_input(order=order()))
PAY = ("run", "--entry", "PayNow", *APP, *as_input(order=order()), "--store=runs.db")
ROLE = ("--role", "head of finance")


@pytest.mark.parametrize("run_id", ["r1", "-it's $(a) `b` #c"])
def test_the_printed_commands_approve_and_continue(desk, run_id):
    paused = desk(*GATED, *APP, f"--id={run_id}", "--store", "my runs.db", status=3)
    (request,) = paused.json["requests"]
    assert (paused.json["run_id"], request["context"]["cents"]) == (run_id, 250)
    assert '"cents": 250' in paused.err
    assert desk.paste(*paused.offered("approve")).json["by"] == "ada"
    assert desk.paid == []
    for _ in range(2):
        assert desk.paste(*paused.offered("resume")).json == 250
    assert desk.paid == ["7"]


def test_a_rejection_stops_the_run(desk):
    paused = desk(*GATED, *APP, status=3)
    desk.paste(f"{paused.offered('reject')[0]} --comment=late")
    assert "rejected: late" in desk.paste(*paused.offered("resume"), status=4).err
    assert desk.paid == []


def test_a_question_is_answered_by_argument_or_standard_input(desk):
    paused = desk("run", "--entry", "Greet", status=3)
    (answer,) = paused.offered("answer")
    assert "no answer was given" in desk.paste(answer, status=2).err
    request_id = paused.json["requests"][0]["id"]
    assert "`answer`" in desk("approve", request_id, status=1).err
    desk.paste(answer, stdin="Grace\r\n")
    resumed = desk.paste(*paused.offered("resume"))
    assert (resumed.json, resumed.err) == ("Hello, Grace", "noted Grace\n")

    desk("run", "--entry", "Greet", "--id", "again", status=3)
    assert "requests are: again:0.1" in desk("answer", "again", "x", status=2).err
    answered = desk("answer", "again:0.1", "Edsger")
    assert desk.paste(*answered.offered("resume")).json == "Hello, Edsger"


def test_a_decision_by_the_wrong_role_or_person_is_refused(desk):
    desk(*GATED, *APP, "--id=r1", status=3)
    assert "does not have the role" in desk("approve", "r1:0.1", status=1).err
    desk("run", "--entry=FourEyes", "--initiator=ada", "--id=r2", status=3)
    assert "someone else" in desk("approve", "r2:0.1", status=1).err
    desk("approve", "r2:0.1", "--by", "grace")
    desk("reject", "r2:0.1", "--by", "edsger", status=1)
    (decision,) = desk("show", "r2").json["decisions"]
    assert decision["settlement"]["by"] == "grace"


def test_runs_are_listed_shown_cancelled_and_pruned(desk):
    assert desk("runs").json == []
    assert not (desk.folder / ".tbc").exists()
    for tenant in ("acme", "zeta"):
        desk(*GATED, *APP, "--id", tenant, "--label", f"tenant={tenant}", status=3)
    assert [run["id"] for run in desk("runs").json] == ["zeta", "acme"]
    (listed,) = desk("runs", "--label", "tenant=acme").json
    assert (listed["status"], listed["requests"]) == ("paused", ["acme:0.1"])
    shown = desk("show", "acme", "--events").json
    assert shown["arguments"] == {"order": order(note="")}
    assert shown["requests"][0]["role"] == "head of finance"
    assert shown["events"][0]["kind"] == "call"

    assert desk("cancel", "acme").json["status"] == "cancelled"
    desk("resume", "acme", *APP, status=4)
    assert desk("prune", "--older-than", "1h").json == {"pruned": 0}
    assert desk("prune", "--older-than", "0s").json == {"pruned": 1}
    assert "acme" in desk("show", "acme", status=2).err
    assert [run["id"] for run in desk("runs").json] == ["zeta"]


def test_a_failed_call_is_retried_as_advised(desk):
    (desk.folder / "broken").touch()
    failed = desk(*PAY, status=1)
    (desk.folder / "broken").unlink()
    assert desk.paste(failed.offered("resume")[-1]).json == 250
    assert desk.paid == ["7", "7"]


def test_an_unknown_outcome_is_supplied_as_advised(desk):
    (desk.folder / "lost").touch()
    failed = desk(*PAY, "--id=r1", status=1)
    (call,) = desk("show", "r1", "--store=runs.db").json["unfinished_calls"]
    assert (call["position"], call["tool"]) == ("0.1", "shop.refunds.Pay")
    (desk.folder / "result.json").write_text('"lots"')
    assert "expected Int" in desk.paste(*failed.offered("supply"), status=2).err
    (desk.folder / "result.json").write_text("99")
    desk.paste(*failed.offered("supply"))
    assert desk.paste(failed.offered("resume")[0]).json == 99
    assert desk.paid == ["7"]


def test_a_deploy_is_checked_and_a_run_goes_back_only_when_told(desk, shop, compile_tb):
    paused = desk(*GATED, *APP, "--id=r1", status=3)
    desk.install(compile_tb(SOURCE.replace("context as order", "context as order.id")))
    (obstacle,) = desk("check-deploy", status=1).json
    assert (obstacle["run_id"], "context" in obstacle["reason"]) == ("r1", True)
    desk("replay", "r1", status=1)
    assert desk.paste(*paused.offered("resume"), status=1).offered("cancel")

    desk.install(compile_tb(SOURCE.replace("give paid\n", "give paid + 1\n", 2)))
    changed = "shop.refunds.PayIfApproved changed"
    assert desk("show", "r1").json["code_changes"] == [changed]
    assert desk("check-deploy").json == []
    desk.paste(*paused.offered("resume"), status=3)
    desk("approve", "r1:0.1", *ROLE)

    desk.install(shop)
    assert changed in desk("replay", "r1", status=1).err
    refused = desk.paste(*paused.offered("resume"), status=1)
    assert desk.paid == []
    assert desk.paste(*refused.offered("resume")).json == 250


def test_an_exported_run_replays_without_the_app(desk, compile_tb):
    desk(*PAY, "--id=r1")
    exported = desk("export", "r1", "--store=runs.db").out
    desk("export", "r1", "--store=runs.db", "-o", "saved.json")
    (desk.folder / "piped.json").write_text(exported, "utf-8")
    for run in ("r1", "saved.json", "piped.json"):
        assert desk("replay", run, "--store=runs.db").json["result"] == 250
    assert desk("show", "saved.json").json["result"] == 250
    assert "there is no file r2" in desk("replay", "r2", status=2).err
    other = SOURCE.replace("order as order", "order as copy order { cents as 1 }", 1)
    desk.install(compile_tb(other))
    assert "0.1" in desk("replay", "saved.json", status=1).err
    assert desk.paid == ["7"]


def test_the_apps_own_store_and_human_are_kept(desk):
    assert desk(*GATED, "--app", "app:lenient").json == 250
    paused = desk(*GATED, "--app", "app:with_own_store", status=3)
    desk.paste(*paused.offered("approve"))
    assert desk.paste(*paused.offered("resume")).json == 250
    assert (desk.folder / "own.db").exists()
    assert not (desk.folder / ".tbc").exists()


def test_the_commands_that_tbc_run_prints_work_from_a_subfolder(tmp_path):
    project = tmp_path / "my project"
    (project / "notes").mkdir(parents=True)
    (project / "shop.tb").write_text(SOURCE, "utf-8")
    (project / "app.py").write_bytes((HERE / "shop_app.py").read_bytes())
    (project / "pyproject.toml").write_text(
        '[tool.tbc]\nsources = ["shop.tb"]\napp = "app:rt"\n'
    )
    desk = Desk(warm(project) / "notes")
    paused = desk.start([sys.executable, "-m", "tbc", *GATED], status=3)
    desk.paste(*paused.offered("approve"))
    assert desk.paste(*paused.offered("resume")).json == 250
    assert (project / ".tbc" / "runs.sqlite").exists()
