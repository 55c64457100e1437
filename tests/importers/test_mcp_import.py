"""An imported MCP server, called over stdio and HTTP through real runs."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from mcp import types
from mcp.server import Server

from tests.importers import notes_server
from tests.importers.harness import load, serving, tbc
from tests.snapshots import assert_snapshot

COMMAND = "--", sys.executable, notes_server.__file__
NOTE = {"note_title": "é", "state": "to-do", "replies": []}
SECRETS = {"NOTES_KEY": "key-4471"}


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NOTES_KEY", "for-the-import")
        patch.setenv("UNDECLARED", "private")
        yield


@pytest.fixture(scope="module")
def stdio(tmp_path_factory, environment):
    return load(tmp_path_factory.mktemp("stdio"), "mcp", "--env", "NOTES_KEY", *COMMAND)


@pytest.fixture(scope="module")
def http(tmp_path_factory, environment):
    with serving(notes_server.server.streamable_http_app()) as url:
        options = "--bearer", "NOTES_KEY", "--header", "X-Key=NOTES_KEY"
        yield load(
            tmp_path_factory.mktemp("http"), "mcp", "--url", f"{url}/mcp", *options
        )


def test_the_module_reads_well(stdio):
    assert_snapshot(Path(__file__).with_name("notes.tb.txt"), stdio.result.source)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_values_round_trip_and_the_server_keeps_its_state(request, transport):
    api = await asyncio.to_thread(request.getfixturevalue, transport)
    async with api.Client() as client:
        rt = api.run(client, secrets=SECRETS)
        note = {**NOTE, "replies": [NOTE]}
        assert await api.call(rt, "NotesAdd", note=note, copies=2) == 2
        assert await api.call(rt, "Page") == {"notes": [note, note], "files": []}
        drawn = await api.call(rt, "Draw", size=2)
        image = {"name": "image.png", "media_type": "image/png", "data": "UE5H"}
        assert drawn == {"text": "xx", "files": [image], "data": None}
        with pytest.raises(api.runtime.BusinessError, match="no such note") as raised:
            await api.call(rt, "Refuse")
        assert "key-4471" not in str(raised.value)


def test_a_program_gets_its_runs_secrets_and_no_other_variable(stdio):
    client = stdio.Client()

    async def read(name, key):
        rt = stdio.run(client, secrets={"NOTES_KEY": key})
        return (await stdio.call(rt, "Variable", name=name))[::-1]

    async def all_at_once():
        asked = ("NOTES_KEY", "one"), ("NOTES_KEY", "two"), ("UNDECLARED", "one")
        return await asyncio.gather(*(read(*each) for each in asked))

    # Nothing closes the client: the end of the loop has to.
    assert asyncio.run(all_at_once()) == ["one", "two", "unset"]


async def test_secrets_become_headers_and_reach_no_file(http):
    rt = http.run(http.Client(), secrets=SECRETS)
    assert (
        await http.call(rt, "Header", name="authorization") == "Bearer key-4471"[::-1]
    )
    assert await http.call(rt, "Header", name="x-key") == "key-4471"[::-1]
    files = Path(http.result.report["source"]).parent.rglob("*.*")
    assert not any(b"for-the-import" in file.read_bytes() for file in files)


async def test_a_server_that_dies_leaves_a_doubt_and_is_started_again(stdio):
    rt = stdio.run(stdio.Client(), secrets=SECRETS)
    with pytest.raises(stdio.runtime.OutcomeUnknown):
        await stdio.call(rt, "Die")
    assert await stdio.call(rt, "Page") == {"notes": [], "files": []}


async def test_a_server_that_died_between_calls_leaves_no_doubt(stdio):
    rt = stdio.run(stdio.Client(), secrets=SECRETS)
    pid = int((await stdio.call(rt, "Variable", name="OWN_PID"))[::-1])
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        while True:  # until it has been reaped
            os.kill(pid, 0)
            await asyncio.sleep(0.01)
    await asyncio.sleep(0.01)
    assert await stdio.call(rt, "Variable", name="OWN_PID") != str(pid)[::-1]


async def test_a_server_that_cannot_start_is_a_handler_failure(stdio, tmp_path):
    rt = stdio.run(stdio.Client([str(tmp_path / "none")]), secrets=SECRETS)
    with pytest.raises(stdio.runtime.HandlerError, match="cannot be reached"):
        await stdio.call(rt, "Die")


async def test_replies_have_a_size_cap_and_a_timeout(http):
    rt = http.run(http.Client(max_reply_bytes=20_000), secrets=SECRETS)
    with pytest.raises(http.runtime.HandlerError):
        await http.call(rt, "Draw", size=30_000)
    async with http.Client(timeout=0.3) as client:
        rt = http.run(client, secrets=SECRETS)
        with pytest.raises(http.runtime.HandlerError, match=r"not finish|timed out"):
            await http.call(rt, "Hang")


def test_every_page_is_listed_and_what_cannot_be_a_tool_is_named(tmp_path):
    broken = {"type": "object", "$ref": "#/$defs/Gone"}
    schemas = [{"type": "object"}, broken, {"type": "object"}]

    async def list_tools(_, params):
        at = int(params.cursor or 0) if params else 0
        tool = types.Tool(name=f"t{at}", input_schema=schemas[at])
        return types.ListToolsResult(
            tools=[tool], next_cursor=str(at + 1) if at < 2 else None
        )

    with serving(
        Server("paged", on_list_tools=list_tools).streamable_http_app()
    ) as url:
        command = "import", "mcp", "-o", tmp_path, "--url", f"{url}/mcp"
        result = tbc(*command)
        assert result.report["tools"] == ["T0", "T2"]
        assert result.skipped == {"t1": "`#/$defs/Gone` refers to nothing"}
        assert tbc(*command, "--tool", "t2").report["tools"] == ["T2"]
        assert "no tool `t3`" in tbc(*command, "--tool", "t3").err
        assert "could not be listed" in tbc(*command[:-1], f"{url}/other").err


@pytest.mark.parametrize(
    "options, status, message",
    [
        ([], 2, "Name one server"),
        (["--url", "file:///a"], 2, "http or https"),
        (["--env", "KEY=sk-1234", *COMMAND], 2, "never by its value"),
        (["--env", "UNSET_KEY", *COMMAND], 2, "UNSET_KEY"),
        (["--bearer", "NOTES_KEY", *COMMAND], 2, "with a URL"),
        (["--", "no-such-program"], 1, "could not be listed"),
        (["--", sys.executable, "-c", "pass"], 1, "could not be listed"),
        (
            ["--timeout", "0.2", "--", sys.executable, "-c", "open(0).read()"],
            1,
            "timed out",
        ),
    ],
)
def test_a_bad_server_or_option_gets_a_clear_error(tmp_path, options, status, message):
    result = tbc("import", "mcp", "-o", tmp_path / "out", *options)
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    assert "sk-1234" not in result.err
    assert not (tmp_path / "out").exists()
