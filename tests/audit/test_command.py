"""`tbc audit` as a reviewer runs it, in a real git repository."""

import json
import subprocess
import textwrap
from pathlib import Path

import pytest

from tbc.commands import main
from tests.components import program

DESK = Path(__file__).with_name("desk.tb").read_text("utf-8")
REVIEW = DESK[DESK.index("            human.review") : DESK.index("        Pay\n")]
EARLY_PAY = "        Pay\n            with cents as 1\n        Clerk\n"
LATE_PAY = "on expired\n    Pay\n        with cents as 1\n    stop\n"
SPARE = 'agent Spare\n    responsibility "r"\n    callable_by strategy Sweep\n'


def git(*arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    command = [program("git", "apt-get install git"), *who, *arguments]
    return subprocess.run(command, check=True, capture_output=True).stdout


def write(text, name="desk.tb"):
    Path("agents", name).write_text(text, "utf-8")


def commit():
    git("add", "-A")
    git("commit", "--allow-empty", "--no-gpg-sign", "-m", "change")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agents").mkdir()
    write(DESK)
    git("init")
    commit()


@pytest.fixture
def audit(capsys):
    def run(*arguments):
        return main(["audit", "agents", *arguments]), *capsys.readouterr()

    return run


def changes(audit):
    status, out, _ = audit("--against", "HEAD", "--format", "json")
    found = json.loads(out)
    assert found["widened"] == (status == 1)
    return {(change["effect"], change["what"]) for change in found["changes"]}


def test_table(audit):
    status, out, _ = audit()
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert (
        "LookUp no network, memory_read - Ledger read Refund > Clerk > LookUp" in rows
    )
    assert 'Erase yes: "privacy", each call - - - Clerk > Erase' in rows
    assert "on: request POST /refund" in rows


def test_json(audit):
    entries = json.loads(audit("--format", "json")[1])["entries"]
    assert [e["kind"] for e in entries] == ["agent", "strategy", "strategy", "trigger"]
    trigger = entries[-1]
    assert trigger["secrets"] == ["BANK_KEY"]
    assert trigger["limits"] == dict(
        max_steps=50, max_provider_calls=1000, max_runs_per_day=20, timeout_ms=9000
    )
    pay = trigger["tools"][-1]
    assert pay["path"] == ["desk.Asked", "desk.Refund", "desk.Pay"]
    ((terms,),) = pay["approvals"]
    assert (pay["approved"], terms["role"], terms["timeout_ms"]) == (
        True,
        "manager",
        60000,
    )


def test_mermaid(audit):
    lines = [line.strip() for line in audit("--format", "mermaid")[1].splitlines()]
    assert lines[0] == "flowchart LR"
    assert {'n2[["tool desk.Pay"]]', 'n3{{"secret BANK_KEY"}}'} < set(lines)
    assert 'n7 ==>|"approved"| n2' in lines


def test_text_cannot_steer_a_terminal(audit):
    write(DESK.replace('"privacy"', '"\u202eyes"'))
    for arguments in ([], ["--against", "HEAD"]):
        assert r"\u202eyes" in audit(*arguments)[1]


@pytest.mark.parametrize(
    ("old", "new", "what", "undoing_narrows"),
    [
        ("    uses Erase\n", "    uses Erase\n    uses Mail\n", "tool", True),
        ("requires network,", "requires process, network,", "label", False),
        ("secrets BANK_KEY", "secrets BANK_KEY, ROOT_KEY", "secret", False),
        ("    uses Pay\n", "    uses Pay\n    memory Ledger write\n", "scope", True),
        (
            "by strategy Refund",
            "by strategy Refund\n    callable_by agent x.Y",
            "caller",
            True,
        ),
        ("trigger Asked", SPARE + "trigger Asked", "entry", True),
        ("max_steps as 50", "max_steps as 51", "limit", True),
        ("limits run\n    max_steps as 50", "", "limit", True),
        ("steps as 50", "steps as 50\n    max_provider_calls as 1001", "limit", False),
        ("per_day as 20", "per_day as 21", "limit", True),
        ("timeout_ms as 9000", "timeout_ms as 9001", "limit", True),
        ("max_items 10", "max_items 11", "limit", True),
        ('"/refund"', '"/open"', "trigger", False),
        ('as "north"', "as payload.desk", "trigger", True),
        ('    human.approve\n        with role as "privacy"', "", "approval", True),
        ('\n        with role as "privacy"', "", "approval", True),
        ('"manager"', '"intern"', "approval", False),
        ('"initiator_and_previous"', '"previous"', "approval", True),
        ("timeout_ms as 60000", "timeout_ms as 60001", "approval", True),
        ("            with timeout_ms as 60000\n", "", "approval", True),
        ("        Clerk\n", EARLY_PAY, "code", False),
        (
            "into first\n",
            "into first\n" + textwrap.indent(LATE_PAY, " " * 12),
            "code",
            True,
        ),
        (REVIEW, "", "approval", True),
        ("cents > 100", "cents > 900", "approval", False),
        ("cents > 5000", "cents > 9000", "code", False),
    ],
)
def test_widening(audit, old, new, what, undoing_narrows):
    assert DESK.count(old) == 1
    write(DESK.replace(old, new))
    assert changes(audit) == {("widened", what)}
    commit()
    write(DESK)
    assert any(effect == "widened" for effect, _ in changes(audit)) != undoing_narrows


def test_an_agent_that_loses_its_last_caller_opens_to_python(audit):
    write(DESK + SPARE)
    commit()
    write(DESK + SPARE.replace("    callable_by strategy Sweep\n", ""))
    status, out, _ = audit("--against", "HEAD")
    assert status == 1
    assert "agent desk.Spare has the new caller Python" in out


def test_a_finding_names_its_line_in_either_version(audit):
    write(
        DESK.replace("cents > 5000", "cents > 9000").replace(
            "    max_steps as 50", "    max_tokens as 9"
        )
    )
    rows = [
        " ".join(line.split()) for line in audit("--against", "HEAD")[1].splitlines()
    ]
    assert rows == [
        "widened limit HEAD:agents/desk.tb:4 agent desk.Clerk "
        "no longer has max_steps, which was 50",
        "widened code agents/desk.tb:14 function desk.RoleFor "
        "has `if cents > 9000` in place of `if cents > 5000`",
        "narrowed limit agents/desk.tb:4 agent desk.Clerk now has max_tokens 9",
    ]


def test_what_leaves_authority_alone(audit):
    Path("agents/desk.tb").unlink()
    text = DESK.replace("who", "approver").replace("as Boss", 'as "manager"')
    write("# Moved.\n" + text.replace("Help the", "Serve the"), "moved.tb")
    before = git("status", "--porcelain")
    assert audit("--against", "HEAD") == (
        0,
        "",
        "Authority has not changed since HEAD.\n",
    )
    assert git("status", "--porcelain") == before


def test_files_are_found_at_the_commit_as_on_disk(audit, monkeypatch):
    write("not a module", ".backup.tb")
    write("module other\nstrategy Other\n    do\n        stop\n", "é [1].tb")
    commit()
    assert changes(audit) == set()
    monkeypatch.chdir("agents")
    assert main(["audit", ".", "--against", "HEAD"]) == 0
    assert main(["audit", "é [1].tb", "--against", "HEAD"]) == 0
    assert main(["audit", "é [1].tb", "--against", "HEAD~1"]) == 1


@pytest.mark.parametrize("ref", ["nowhere", "--output=x", "", "^HEAD", "HEAD:agents"])
def test_a_ref_is_a_commit_and_never_an_option(audit, ref):
    status, _, err = audit(f"--against={ref}")
    assert status == 2
    assert "is not a commit" in err
    assert not git("status", "--porcelain")


def test_errors_on_either_side_are_never_a_pass(audit):
    write(DESK.replace("    uses Pay\n", ""))
    assert audit()[:2] == (1, "")
    commit()
    write(DESK)
    status, _, err = audit("--against", "HEAD")
    assert status == 2
    assert "HEAD:agents/desk.tb" in err
