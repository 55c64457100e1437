"""Business types, policy, sessions and each store, with commands in this process."""

import asyncio
import io
import json
import shlex
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tbc.build.features import FEATURES
from tests.cli.operating import Finished, as_input
from tests.components import free_port
from tests.postgres import server as postgres
from tests.server.claiming import (
    CLAIM,
    CLAIM_AS_WRITTEN,
    STORES,
    Office,
    address_of,
    desk,
    store_at,
)
from tests.server.support import until

main = desk.module("runtime.cli").main
APP = ("--app", "claims_app:rt")
FINANCE = ("--role", "finance")
NEEDED = {"title": "a.txt", "count": 1}


@pytest.fixture
def office(tmp_path, monkeypatch):
    office = Office(None)
    monkeypatch.setitem(sys.modules, "claims_app", SimpleNamespace(rt=office.runtime))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.chdir(tmp_path)
    return office


@pytest.fixture
def command(office, capfd, monkeypatch):
    def command(*words, status=0, stdin=""):
        piped = None if stdin is None else io.TextIOWrapper(io.BytesIO(stdin.encode()))
        monkeypatch.setattr(sys, "stdin", piped)
        finished = Finished(main(words), *capfd.readouterr())
        assert finished.status == status, finished.err
        return finished

    return command


def test_an_id_is_one_run_with_no_store_named(command, office):
    for _ in range(2):
        paid = command("run", *APP, "--entry=PayOnce", "--id=r1", *as_input(amount="5"))
        assert paid.json == "paid 5"
    other = command(
        "run", *APP, "--entry=PayOnce", "--id=r1", *as_input(amount=6), status=1
    )
    assert "differs in its arguments" in other.err
    assert office.paid == ["5"]


def test_no_output_file_replaces_a_store(command):
    run = ("run", *APP, "--entry=PayOnce", "--id=r1", *as_input(amount="5"))
    command(*run)
    for words in (["export", "r1", "-o"], [*run, "--trace"]):
        assert "is a database" in command(*words, ".tbc/runs.sqlite", status=2).err
    assert command("show", "r1").json["status"] == "done"


def test_a_session_by_its_callers_name_is_not_passed_over_in_silence(command):
    command("run", *APP, "--entry=PayOnce", "--session=s4@b4", *as_input(amount="5"))
    for words in (["erase", "--session=s4"], ["session", "s4"]):
        assert "\n  s4@b4 " in command(*words, status=2).err
    assert "Nothing matched" in command("erase", "--session=s5").err


def test_the_packages_that_a_feature_lacks_are_named(command, monkeypatch):
    for feature, needs in desk.module("runtime.cli.features").NEEDS.items():
        assert set(needs.values()) == {r.partition(">")[0] for r in FEATURES[feature]}
    for name in ("cronsim", "python_multipart"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "pip install cronsim python-multipart" in command("serve", status=2).err


def test_a_context_that_cannot_be_loaded_is_explained(command):
    Path("unloadable.py").write_text("{}['DSN']", "utf-8")
    said = command("worker", *APP, "--context=unloadable:context", status=2).err
    assert "unloadable.py:1: KeyError: 'DSN'" in said


def test_a_supplied_file_may_be_its_path(compile_tb, office, capfd):
    package = compile_tb("""
        module m
        tool Print
            gives File
        strategy Label
            gives Text
            uses Print
            do
                bind label = Print()
                give label.media_type
        """)
    jam = package.module("m").Print.handler(lambda: 1 / 0)
    sys.modules["claims_app"].rt = package.runtime.Runtime(handlers=[jam])
    main = package.module("runtime.cli").main
    Path("label.pdf").write_bytes(b"%PDF")
    assert main(["run", *APP, "--id=r1"]) == 1
    assert main(["supply", "r1", "0.1", '--result="label.pdf"']) == 0
    assert main(["resume", "r1", *APP]) == 0
    assert capfd.readouterr().out.endswith('"application/pdf"\n')


def test_a_strategy_that_an_agent_uses_is_not_the_obvious_entry(compile_tb):
    package = compile_tb("""
        module m
        strategy Read
            description "Reads."
            gives Text
            do
                give "a"
        agent Assistant
            takes message as Text
            gives Text
            responsibility "Help."
            uses Read
        """)
    assert package.module("runtime.cli.entries").obvious_entry().name == "Assistant"


@pytest.mark.parametrize(
    "store",
    [
        "mysql://ana:hunter2@localhost/runs",
        "postgresql+psycopg://ana:hunter2@localhost/runs",
        "postgresql:/ana:hunter2@localhost/runs",
        " postgresql://ana:hunter2@localhost/runs",
        "jdbc:postgresql://localhost/runs?password=hunter2",
        "host=localhost password=hunter2",
        "ana:hunter2@localhost",
        "sqlite:///runs.db",
        "temporal://ana:hunter2@localhost:1",
        "postgresql://ana:hunter2@[localhost",
        "postgresql://ana:hunter2%zz@localhost/runs",
    ],
)
def test_a_store_that_is_not_known_is_neither_shown_nor_made(command, tmp_path, store):
    run = ("run", "--entry=Tenant", "--label=tenant=a")
    for words in ([*run, "--store", store], [*run, f"--stor={store}"], [store]):
        assert "hunter2" not in command(*words, status=2).err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["runs@2027.db", "a:b.db", "my runs=1.db"])
def test_an_odd_name_is_still_a_file(command, name):
    command("start", "--entry=Tenant", "--label=tenant=a", "--store", name)
    assert Path(name).exists()


def test_printed_commands_leave_the_password_out(command):
    dsn = postgres.shared().new_dsn()
    given = dsn.replace("tbc@", "tbc:hunter2@") + "&password=hunter2"
    paused = command(
        "run", *APP, "--entry=Settle", *as_input(amount=1), "--store", given, status=3
    )
    assert "hunter2" not in paused.err + paused.out
    assert "PGPASSWORD" in paused.err
    assert shlex.split(*paused.offered("approve"))[-1] == dsn


def test_a_database_that_is_down_is_named_without_its_password(command):
    store = f"postgresql://ana:hunter2@127.0.0.1:{free_port()}/runs"
    said = command("runs", "--store", store, status=1).err
    assert "127.0.0.1" in said and "hunter2" not in said


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (str, '"a"', '"a"'),
        (str, "12", "12"),
        (str | None, "null", None),
        (str | int, "12", 12),
        (str | int, "1.5", "1.5"),
        (Decimal, "12.50", Decimal("12.50")),
        (Decimal, '"12.50"', Decimal("12.50")),
        (bool, "Yes", True),
        (date, "2027-01-04", date(2027, 1, 4)),
        (date, '"2027-01-04"', date(2027, 1, 4)),
        (list[str], '["a"]', ("a",)),
    ],
)
def test_what_a_person_types_is_read_by_its_type(kind, typed, value):
    values = desk.module("runtime.values")
    codec = values.codec_for(kind)
    request = SimpleNamespace(schema=values.json_schema(codec))
    data = desk.module("runtime.cli.typed_values").typed_answer(request, typed)
    assert repr(codec.decode(data)) == repr(value)


def test_closed_standard_input_is_named(command):
    refused = command("run", "--entry=Echo", "--input=@-", stdin=None, status=2)
    assert refused.err == "error: --input @-: standard input is closed\n"


def test_each_type_goes_in_and_comes_out_exactly(command):
    given = ("--input", f'{{"claim": {CLAIM}}}')
    assert command("run", "--entry=Echo", *given).json == CLAIM_AS_WRITTEN
    paid = command("run", "--entry=PaidWith", "--id=r1", *given).json
    assert paid == {"_type": "Card", "last": "4242"}
    assert command("replay", "r1").json["result"] == paid
    body = as_input(claim=CLAIM_AS_WRITTEN, copies=0)
    assert (
        "copies: expected at least 1"
        in command("run", "--entry=Echo", *body, status=2).err
    )


def test_a_file_is_given_by_its_path_from_the_input_file(command, tmp_path):
    (folder := tmp_path / "case").mkdir()
    for name in ("a.PDF", "b.md", "c.txt.gz"):
        (folder / name).write_bytes(b"abc")
    inline = {"name": "d", "media_type": "image/png", "data": "aGk="}
    voucher = {"_type": "Voucher", "code": "b.md", "scan": "b.md"}
    given = NEEDED | {"pages": ["a.PDF", "b.md", "c.txt.gz", inline], "paid": voucher}
    (folder / "in.json").write_text(json.dumps(given))
    assert command("run", "--entry=Weigh", "--id=r1", "--input=@case/in.json").json == [
        "a.PDF application/pdf 3",
        "b.md text/markdown 3",
        "c.txt.gz application/octet-stream 3",
        "d image/png 2",
    ]
    scan = {"name": "b.md", "media_type": "text/markdown", "size": 3}
    assert command("show", "r1").json["arguments"]["paid"] == voucher | {"scan": scan}
    for path in ("a.PDF", "case", "\0"):
        wrong = as_input(**NEEDED, pages=[path])
        assert "pages[0]: " in command("run", "--entry=Weigh", *wrong, status=2).err


def test_an_edit_is_checked_and_two_people_approve_exactly_it(command, office):
    paused = command(
        "run", *APP, "--entry=Settle", "--id=r1", *as_input(amount=90), status=3
    )
    assert "0 of 2 approvals, may edit amount)\n  > Refund 90\n" in paused.err
    approve = ("approve", paused.json["requests"][0]["id"], *FINANCE)
    first = command(*approve)
    assert (first.json["state"], first.offered("resume")) == ("open", [])
    approve += ("--by=ben",)
    assert "That is too much" in command(*approve, "--edit=amount=101", status=1).err
    assert command(*approve, "--edit=amount=19.00").json["decision"] == "edited"
    (again,) = command("resume", "r1", *APP, status=3).json["requests"]
    command("approve", again["id"], *FINANCE)
    assert command("resume", "r1", *APP).json == "paid 19.00"


@pytest.mark.parametrize(
    ("words", "stdin"),
    [
        (["[1.50, 2]"], ""),
        (["--value", '["1.50", 2]'], ""),
        ([], "\ufeff[1.50,\r\n2]\r\n"),
    ],
)
def test_a_typed_answer_keeps_its_digits_and_an_undo_is_owed(command, words, stdin):
    paused = command(
        "run", *APP, "--entry=Haggle", "--id=r1", "--initiator=cy", status=3
    )
    assert "The answer is [number, ...]" in paused.err
    (owed,) = command("show", "r1").json["owed"]
    assert (owed["tool"], owed["arguments"]) == ("claims.Release", {"amount": "5"})
    answer = ("answer", paused.json["requests"][0]["id"])
    assert "only 'cy'" in command(*answer, "[]", status=1).err
    assert "not valid JSON" in command(*answer, "1, 2", "--by=cy", status=2).err
    command(*answer, *words, "--by=cy", stdin=stdin)
    assert command("resume", "r1", *APP).json == ["1.50", "2"]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["run", "--entry=Tenant"], 2, "--label tenant=VALUE"),
        (["start", "--entry=Haggle"], 2, "--initiator NAME"),
        (["mcp", "Tenant"], 2, "--label tenant=VALUE"),
        (["run", "--entry=Refund", *as_input(amount=1)], 1, "strategy claims.Settle"),
        (["erase"], 2, "say what to erase"),
        (["erase", "--label=tenant=a", "--label=tenant=b"], 2, "given twice"),
        (["chat", *as_input(message="a")], 2, "need one Text parameter"),
    ],
)
def test_what_is_missing_or_private_is_named(command, words, status, cause):
    assert cause in command(*words, *APP, status=status).err


def test_a_piped_chat_pauses_for_a_confirmation_and_goes_on(command, office):
    chat = ("chat", *APP, "--session=s1")
    Path("scan.png").write_bytes(b"x")
    paused = command(
        *chat, stdin="hello\n\n/attach scan.png\nlook\npay\nlost", status=3
    )
    first, second, pause = paused.out.split("\n", 2)
    assert (first, second) == ("Message 1.", "Message 2. scan.png")
    command("approve", json.loads(pause)["requests"][0]["id"])
    assert command(*chat, stdin="thanks").out == "Done.\nMessage 4.\n"
    assert command(*chat, stdin="fail\npay", status=1).out == ""
    assert office.paid == ["5.00"]

    run = ("run", *APP, "--entry=Clerk", "--session=s1", *as_input(message="more"))
    assert "another initiator" in command(*run, "--initiator=eve", status=1).err
    streamed = command(*run, "--initiator=ada", "--stream")
    assert streamed.err == f"(reasoning) Counting.\n{streamed.json}\n"
    assert command("session", "s1").json["initiator"] == "ada"
    assert len(command("runs", "--session=s1").json) == 6


@pytest.mark.parametrize("kind", STORES)
def test_runs_are_started_driven_totalled_and_erased(command, office, tmp_path, kind):
    address = address_of(kind, tmp_path)
    store, label = ("--store", address), f"tenant-{kind}"
    start = ("start", "--entry=Clerk", "--initiator=ada", *store)
    for tenant, message, repeated in [
        ("a", "hi", False),
        ("a", "hi", True),
        ("b", "pay", False),
    ]:
        words = (
            f"--id={tenant}",
            f"--label={label}={tenant}",
            *as_input(message=message),
        )
        assert command(*start, *words).json == {"run_id": tenant, "repeated": repeated}

    async def work():
        async def rested():
            runs = await rt.store.runs()
            return {r.id: r.status for r in runs}.items() >= {
                "a": "done",
                "b": "paused",
            }.items()

        async with office.runtime(store=store_at(address, True)) as rt:
            working = asyncio.create_task((worker := rt.store.worker(rt.setup)).run())
            await until(rested)
            await worker.stop(5)
            await working

    asyncio.run(work())
    assert command("check-deploy", *store).json == []
    assert command("erase", f"--label={label}=a", *store).json == {
        "runs": 1,
        "sessions": 0,
    }
    command("show", "a", *store, status=2)
    totals = {t["value"]: t for t in command("usage", "--by", label, *store).json}
    assert [totals["a"][key] for key in ("runs", "tokens", "cost")] == [1, 11, None]
    assert command("show", "b", *store).json["status"] == "paused"
    command("cancel", "b", *store)
