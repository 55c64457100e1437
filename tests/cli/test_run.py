"""`run`: choosing the entry, reading the input, and what goes to which stream."""

import json
import shlex
import sys

import pytest

from tests.cli.operating import APP, Desk, as_input, order
from tests.providers.server import Says, Server
from tests.providers.vendors import Chat

ECHO = ("run", "--entry", "Echo")
PAY = ("run", "--entry", "PayNow", *APP)


def test_standard_output_holds_only_the_result_whatever_the_app_prints(desk):
    ran = desk(*PAY, *as_input(order=order(note="child")))
    assert ran.out == "250\n"
    assert ran.err.splitlines() == ["the app is loading", "paying", "from a child"]
    assert not (desk.folder / ".tbc").exists()


@pytest.mark.parametrize("name", ["Double", "shop.refunds.Double", "double"])
def test_an_entry_goes_by_any_of_its_names(desk, name):
    assert desk("run", "--entry", name, *as_input(cents=4)).json == 8


def test_the_only_strategy_runs_and_its_agent_draws_on_the_input(desk):
    assert desk("run", *APP, *as_input(order=order())).json is None
    assert desk.paid == ["7"]


def test_a_choice_of_entries_is_listed_and_only_the_chosen_is_imported(
    compile_tb, tmp_path
):
    text = 'module {0}\nstrategy Go\n    gives Text\n    do\n        give "{0}"\n'
    desk = Desk(tmp_path).install(compile_tb(text.format("a"), text.format("b")))
    (tmp_path / "desk" / "b.py").write_text("raise SystemExit('b was imported')")
    for arguments in ([], ["--entry", "Go"]):
        listed = desk("run", *arguments, status=2).err
        assert "a.Go (strategy)" in listed and "b.Go (strategy)" in listed
    assert desk("run", "--entry", "a.Go").json == "a"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(desk, encoding):
    given = order(note="café \u201cx\u201d")
    text = json.dumps({"order": given}, indent=2, ensure_ascii=False)
    (desk.folder / "in.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert desk(*ECHO, "--input", "@in.json").json == given


def test_a_result_is_harmless_on_a_terminal_and_needs_no_utf8(desk):
    given = order(note="é \x1b[2J \x9b \u202e")
    text = json.dumps({"order": given})
    for encoding in ("utf-8", "ascii"):
        ran = desk(*ECHO, "--input", "@-", stdin=text, PYTHONIOENCODING=encoding)
        assert ran.json == given
        assert not set(ran.out) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("{\u201corder\u201d: 1}", "line 1, column 2 (a typographic quote"),
        ("{'order': 1}", "a single quote"),
        ('{"order": {"id": "1", "id": "2"}}', "the key 'id' appears twice"),
        ('{"order": NaN}', "NaN is not a number"),
        ('{"order": 1,}', "comma"),
        ("", "it is empty"),
        ("[" * 20000, "nested more than"),
        ("[]", "expected an object with the keys order, got a list"),
        ("in.json", "write @in.json"),
        ("@in.json", "--input @in.json: No such file"),
        ("{}", "order: expected Order, but it is missing"),
        ('{"ordre": {}}', "unknown field 'ordre' (the fields are: order)"),
        (
            '{"order": {"id": "1", "cents": "5"}}',
            "order.cents: expected Int, got the text '5'",
        ),
    ],
    ids=range(13),
)
def test_bad_input_is_refused_with_its_cause(desk, given, cause):
    ran = desk(*ECHO, "--input", given, status=2)
    assert cause in ran.err
    assert ran.out == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "commands:"),
        (["walk"], "invalid choice"),
        (["serve"], "--feature server"),
        (["run", "--entry", "PayNwo"], "Did you mean:\n  shop.refunds.PayNow"),
        (["run", "--app", "app"], "MODULE:NAME"),
        (["run", "--app", "app.py:rt"], "not a file: app:rt"),
        (["run", "--app", "ap:rt"], "No module named 'ap'"),
        (["run", "--app", "app:os"], "gives a module, and must give a Runtime"),
        (["run", "--app", "app:faulty"], "KeyError: 'DATABASE_URL'"),
        (["run", *APP, "--app-dir", "nowhere"], "there is no such folder"),
        (["run", "--model", "gpt"], "openai:NAME or anthropic:NAME"),
        (["run", "--label", "acme"], "KEY=VALUE"),
        (["run", "--trace", "no/such/folder"], "--trace no/such/folder"),
        (["run", *as_input(order=order())], "No --app was given"),
        (["run", *APP], "inputs are keys of --input"),
        (["run", *APP, *as_input(ordre=1)], "its agents can draw on: order"),
        (["run", "--entry", "FourEyes"], "--initiator NAME"),
    ],
)
def test_a_slip_in_the_set_up_says_how_to_mend_it(desk, arguments, cause):
    assert cause in desk(*arguments, status=2).err
    assert desk.paid == []


def test_a_failure_names_its_line_and_cannot_act_on_the_terminal(desk):
    (desk.folder / "broken").touch()
    ran = desk(*PAY, *as_input(order=order()), status=1)
    assert "error: refunds.tb:31: " in ran.err
    assert "the bank said \\x1b[2J" in ran.err
    assert ran.out == ""


def test_code_that_exits_does_not_pass_for_a_finished_run(desk):
    ran = desk(*PAY, *as_input(order=order()), "--app", "app:quitting", status=1)
    assert "raised SystemExit: 0" in ran.err
    assert "SystemExit" in desk("run", "--app", "sys:exit", status=2).err


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_result_that_cannot_be_written_is_an_error(desk):
    ran = desk.paste(f"'{sys.executable}' -m desk runs > /dev/full", status=1)
    assert "cannot write the result: No space left" in ran.err


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a POSIX shell")
def test_closed_standard_streams_lose_nothing(desk):
    words = [sys.executable, "-m", "desk", *PAY, *as_input(order=order()), "--id=r1"]
    desk.paste(f"{shlex.join(words)} <&- >&- 2>&-")
    assert desk("show", "r1").json["result"] == 250
    ran = desk.paste(f"{shlex.join(words)} --input @- <&-", status=2)
    assert "standard input is closed" in ran.err


def test_the_app_is_that_of_the_project_which_builds_the_package(desk):
    settings = desk.folder / "pyproject.toml"
    for output, status in [("other", 2), ("desk", 0)]:
        settings.write_text(f'[tool.tbc]\noutput = "{output}"\napp = "app:rt"', "utf-8")
        desk("run", "--entry=PayNow", *as_input(order=order()), status=status)
    assert desk.paid == ["7"]
    desk("run", "--entry=PayNow", "--id=r1", *as_input(order=order()))
    settings.write_text('[tool.tbc]\noutput = "desk"\napp = "app:faulty"', "utf-8")
    shown = desk("show", "r1")
    assert (shown.json["status"], "DATABASE_URL" in shown.err) == ("done", True)


def test_the_trace_holds_payloads_only_on_request(desk):
    for flags, arguments in (([], None), (["--payloads"], {"order": order(note="")})):
        file = desk.folder / f"trace{len(flags)}.jsonl"
        desk(
            *PAY,
            *as_input(order=order()),
            f"--id={file.stem}",
            f"--trace={file}",
            *flags,
        )
        first = json.loads(file.read_text("utf-8").splitlines()[0])
        assert (first["run_id"], first.get("arguments")) == (file.stem, arguments)


def test_a_model_decides_for_the_agents(desk):
    with Server(Chat()) as server:
        pay = ("a", "Pay", json.dumps({"order": order("31")}))
        server.play(Says(calls=[pay]), Says(calls=[("b", "give", "{}")]))
        model = ("--model", "openai:small:v2", "--base-url", server.url)
        ran = desk("run", *APP, *model, *as_input(wish="refund 31"), "--tree")
    assert desk.paid == ["31"]
    assert "decision: Pay" in ran.err


def test_input_on_the_command_line_is_utf_8_in_an_ascii_locale(desk):
    given = json.dumps({"order": order(note="café")}, ensure_ascii=False)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ran = desk(*ECHO, "--input", given, **ascii_only)
    assert json.loads(ran.out)["note"] == "café"
