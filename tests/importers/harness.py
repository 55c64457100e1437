"""Runs `tbc import`, builds what it wrote, and calls the tools through a real run."""

import importlib.util
import io
import json
import socket
import sys
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from tbc.build.analysis import analyse
from tbc.commands import main
from tests.packages import Package, compile_tb

GRANTS = ["network", "process", "secret_read"]
TEXT, INT = {"type": "string"}, {"type": "integer"}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def report(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def source(self):
        return Path(self.report["source"]).read_text("utf-8")

    @property
    def notes(self):
        return [f"{each['name']}: {each['note']}" for each in self.report["notes"]]

    @property
    def skipped(self):
        return {each["name"]: each["reason"] for each in self.report["skipped"]}


def tbc(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return Result(status, out.getvalue(), err.getvalue())


def description(paths, **rest):
    return {"openapi": "3.1.0", "info": {"title": "Shop"}, "paths": paths, **rest}


def json_of(schema):
    return {"content": {"application/json": {"schema": schema}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def list_of(items, **rules):
    return {"type": "array", "items": items, **rules}


def written(folder, data):
    file = folder / "api.json"
    file.write_text(data if isinstance(data, str) else json.dumps(data), "utf-8")
    return file


def import_openapi(folder, data, *options):
    return tbc(
        "import", "openapi", written(folder, data), "-o", folder / "out", *options
    )


@dataclass
class Imported:
    result: Result
    package: Package
    Client: type

    @property
    def runtime(self):
        return self.package.runtime

    def run(self, client, **options):
        clock = self.package.module("runtime.testing").FakeClock()
        return self.runtime.Runtime(
            handlers=client.handlers(), grants=GRANTS, clock=clock, **options
        )

    async def call(self, rt, tool, **arguments):
        """Arguments and result are in the language's JSON form."""
        module = self.package.module(self.result.report["module"])
        kind = getattr(module, f"{tool}Arguments", None)
        given = {"arguments": self.runtime.from_json(kind, arguments)} if kind else {}
        at = self.result.report["tools"].index(tool)
        return self.runtime.to_json(await getattr(module, f"run{at}")(rt, **given))


def around(source):
    """The module, with a strategy `RunN` around each tool."""
    [module] = analyse({"a.tb": source.encode()}).program.modules.values()
    for at, tool in enumerate(d for d in module.declarations if d.kind == "tool"):
        takes, name = tool.parameters, tool.ref.name
        lines = [
            f"strategy Run{at}",
            takes and f"    takes arguments as {takes[0].type}",
            tool.gives and f"    gives {tool.gives}",
            f"    uses {name}\n    do\n        {name}",
            takes and "            with arguments as arguments",
            tool.gives and "            into result\n        give result",
        ]
        source += "\n" + "\n".join(filter(None, lines)) + "\n"
    return source


def load(folder, kind, *options):
    """Import, and build the module with `around`."""
    command = ["import", kind, "-o", folder / "out"]
    package = compile_tb({"a.tb": around(tbc(*command, *options).source)})
    result = tbc(*command, "--package", package.name, *options)
    name, init = f"{package.name}_handlers", f"{result.report['handlers']}/__init__.py"
    spec = importlib.util.spec_from_file_location(name, init)
    handlers = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(handlers)
    return Imported(result, package, handlers.Client)


def load_openapi(folder, data, *options):
    return load(folder, "openapi", written(folder, data), *options)


@contextmanager
def serving(app):
    """An ASGI app on uvicorn, in a thread. Gives its URL."""
    config = uvicorn.Config(
        app, log_config=None, ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive()
                time.sleep(0.01)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
