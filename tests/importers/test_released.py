"""What the first release's importer wrote into a project works on today's library.

`released.zip` holds that output: an HTTP API, and two tools of `notes_server`.
"""

import importlib
import sys
import zipfile
from pathlib import Path

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.importers import notes_server
from tests.importers.harness import GRANTS, around, serving
from tests.packages import compile_tb


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(Path(__file__).with_name("released.zip")) as archive:
        archive.extractall(folder)
    package = compile_tb(*(around(f.read_text("utf-8")) for f in folder.glob("*.tb")))
    for file in folder.rglob("*.py"):
        file.write_bytes(
            file.read_bytes().replace(b"released_desk", package.name.encode())
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield package


async def call(project, client, module, at, kind, arguments):
    runtime, module = project.runtime, project.module(module)
    secrets = {"DEPOT_KEY": "key-8120"}
    rt = runtime.Runtime(handlers=client.handlers(), grants=GRANTS, secrets=secrets)
    given = runtime.from_json(getattr(module, kind), arguments)
    return runtime.to_json(await getattr(module, f"run{at}")(rt, arguments=given))


async def depot(scope, receive, send):
    if scope["type"] == "http":
        request = Request(scope, receive)
        reply = await request.json() if request.method == "PUT" else ["a"]
        await JSONResponse(reply)(scope, receive, send)


async def test_its_http_handlers(project):
    crate = {"state": "in_transit", "stock": [{"key": "a", "value": 1}]}
    crate |= {"due_on": "2024-03-01", "extra": "[1]"}
    with serving(depot) as url:
        async with importlib.import_module("depot_handlers").Client(url) as client:
            listing = "depot", 0, "ListLabelsArguments", {"id": "7"}
            assert await call(project, client, *listing) == ["a"]
            putting = "depot", 1, "PutCrateArguments", {"id": "7", "body": crate}
            assert await call(project, client, *putting) == crate


async def test_its_mcp_handlers(project):
    command = [sys.executable, notes_server.__file__]
    note = {"note": {"note_title": "a", "state": "to_do"}}
    async with importlib.import_module("notes_handlers").Client(command) as client:
        assert await call(project, client, "notes", 0, "NotesAddArguments", note) == 1
