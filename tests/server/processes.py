"""`python -m PACKAGE serve` as a process of its own, on loopback."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

from tests.server.support import PATIENCE, SECRET, Client, desk, token

# A handler notes each call with one unbuffered write, which a kill cannot lose.
APP = """
import asyncio, json, os
from {package} import orders
from {package}.runtime import Runtime, current_call

LEDGER = os.open("ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def handler(tool):
    async def handle(order):
        call = current_call()
        key, process = call.idempotency_key, call.context(str)
        entry = [tool.__name__, order, call.run_id, key, process]
        os.write(LEDGER, json.dumps(entry).encode() + b"\\n")
        await asyncio.sleep(float(os.environ["TOOL_SECONDS"]))
        while os.path.exists("hold"):
            await asyncio.sleep(0.01)
        return order
    return tool.handler(handle, idempotent=os.environ["IDEMPOTENT"] == "True")

def context(run):
    return str(os.getpid())

rt = Runtime(handlers=[handler(orders.Charge), handler(orders.Ship)])
"""
ACCESS = """
[[principal]]
id = "operator"
token_env = "OPERATOR_TOKEN"

[[principal]]
id = "ben"
token_env = "BEN_TOKEN"
roles = ["finance"]
"""
WEBHOOK = '[[webhook]]\ntrigger = "Paid"\nsecret_env = "HOOK_SECRET"\n'


class Site:
    """A folder with an app, an access file and a store, which processes can share."""

    def __init__(self, folder, *, access=ACCESS, idempotent=False, tool_seconds=0):
        self.folder = folder
        (folder / "app.py").write_text(APP.format(package=desk.name), "utf-8")
        (folder / "access.toml").write_text(access, "utf-8")
        (folder / "ledger").touch()
        self.environment = os.environ | {
            "PYTHONPATH": str(desk.path.parent),
            "OPERATOR_TOKEN": token("operator"),
            "BEN_TOKEN": token("ben"),
            "HOOK_SECRET": SECRET,
            "IDEMPOTENT": str(idempotent),
            "TOOL_SECONDS": str(tool_seconds),
        }

    def ledger(self):
        """Each call: its tool, order, run id, idempotency key and process."""
        lines = (self.folder / "ledger").read_bytes().split(b"\n")[:-1]
        return [json.loads(line) for line in lines]

    def start(self, *options):
        return self.command("serve", "--context=app:context", "--port=0", *options)

    def command(self, name, *options):
        return asyncio.create_subprocess_exec(
            *(sys.executable, "-m", desk.name, name, "--app=app:rt", "--store=runs.db"),
            *options,
            cwd=self.folder,
            env=self.environment,
            stderr=asyncio.subprocess.PIPE,
        )

    @asynccontextmanager
    async def serving(self, *triggers):
        """A client, with the process as `.process` and its later output as `.log`."""
        chosen = (f"--trigger={name}" for name in triggers)
        process = await self.start("--access", "access.toml", *chosen)
        try:
            line = await asyncio.wait_for(process.stderr.readline(), PATIENCE)
            assert line.startswith(b"serving on http://127.0.0.1:"), line
            async with Client(line.split()[-1].decode()) as client:
                client.process = process
                client.log = asyncio.create_task(process.stderr.read())
                yield client
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


def allow_open_files(count):
    """A thousand connections are more than many systems allow by default."""
    if os.name == "posix":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
