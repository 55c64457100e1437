"""The compiled `orders.tb`, a client, and a server on uvicorn in the test's loop."""

import asyncio
import hmac
import json
from contextlib import asynccontextmanager
from inspect import isawaitable
from pathlib import Path
from typing import NamedTuple

import aiohttp
import uvicorn

from tests.packages import compile_tb

desk = compile_tb(Path(__file__).with_name("orders.tb"), features=["server", "otel"])
orders, runtime = desk.module("orders"), desk.runtime
server, testing = desk.module("runtime.server"), desk.module("runtime.testing")
SqliteStore = desk.module("runtime.sqlite").SqliteStore
Principal, Server, Webhook = server.Principal, server.Server, server.Webhook

PATIENCE = 60
SECRET = "a secret for the webhook"
ACME, GLOBEX = {"tenant": "acme"}, {"tenant": "globex"}
PEOPLE = [
    Principal("operator"),
    Principal("ana", ["finance"], ACME),
    Principal("ben", ["finance"], ACME),
    Principal("cy", [], ACME),
    Principal("gus", ["finance"], GLOBEX),
    Principal("shop", may=["fire"]),
]
TRIGGERS = {t.name: t for t in vars(orders).values() if hasattr(t, "timeout_ms")}
ON_REQUEST = [t for t in TRIGGERS.values() if hasattr(t.on, "path")]


def token(who):
    return f"the-test-token-of-{who}"


TOKENS = server.Tokens({token(person.id): person for person in PEOPLE})


def sign(body, secret=SECRET):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


async def until(condition):
    """The first true value of `condition`, which may be async."""
    async with asyncio.timeout(PATIENCE):
        while True:
            found = condition()
            if found := await found if isawaitable(found) else found:
                return found
            await asyncio.sleep(0.01)


async def messages(response):
    """A stream's messages, each as its fields."""
    fields = {}
    async for line in response.content:
        if name := line.decode().rstrip("\n"):
            name, _, value = name.partition(": ")
            fields[name] = json.loads(value) if name in ("data", "id") else value
        else:
            yield fields
            fields = {}


class Reply(NamedTuple):
    status: int
    data: object
    headers: object


class Client:
    def __init__(self, url):
        self.url = url
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(PATIENCE),
        )

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exception):
        await self.session.close()

    def open(self, method, path, who="operator", headers=None, **options):
        bearer = {"Authorization": f"Bearer {token(who)}"} if who else {}
        headers = bearer | (headers or {})
        return self.session.request(method, self.url + path, headers=headers, **options)

    async def send(self, method, path, who="operator", headers=None, **options):
        async with self.open(method, path, who, headers, **options) as response:
            text = await response.text()
        is_json = text and response.content_type == "application/json"
        data = json.loads(text) if is_json else text
        return Reply(response.status, data, response.headers)

    def get(self, path, who="operator", headers=None):
        return self.send("GET", path, who, headers)

    def post(self, path, body, who="operator", key=None):
        headers = {"Idempotency-Key": key} if key else None
        return self.send("POST", path, who, headers, json=body)

    async def fire(self, path, body, who="operator"):
        reply = await self.post(path, body, who)
        assert reply.status == 202, reply.data
        return reply.data["run_id"]

    async def run(self, run_id, status="done"):
        """The run, once it has this status."""

        async def reached():
            run = (await self.get(f"/runs/{run_id}")).data
            ended = run["status"] in ("done", "failed", "stopped")
            assert run["status"] == status or not ended, run
            return run["status"] == status and run

        return await until(reached)

    async def request_of(self, run_id):
        (request,) = (await self.run(run_id, "paused"))["requests"]
        return f"/requests/{request['id']}"


@asynccontextmanager
async def listening(app, under=""):
    web = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", 0, log_config=None))
    serving = asyncio.create_task(web.serve())
    await until(lambda: web.started)
    port = web.servers[0].sockets[0].getsockname()[1]
    try:
        async with Client(f"http://127.0.0.1:{port}{under}") as client:
            yield client
    finally:
        web.should_exit = True
        await serving


class Shop:
    """Handlers that note their calls, and wait while `open` is cleared."""

    def __init__(self, folder):
        self.path = folder / "runs.db"
        self.calls = []
        self.open = asyncio.Event()
        self.open.set()
        self.clock = testing.FakeClock()
        self.on_call = lambda tool, order: None

    def runtime(self, **options):
        def handler(tool, word):
            async def handle(order):
                self.calls.append((tool.__name__, order))
                self.on_call(tool, order)
                await self.open.wait()
                return f"{word} {order}"

            return tool.handler(handle)

        handlers = [handler(orders.Charge, "charged"), handler(orders.Ship, "shipped")]
        defaults = {"handlers": handlers, "clock": self.clock}
        return runtime.Runtime(store=SqliteStore(self.path), **defaults | options)

    def server(self, rt, **options):
        return Server(rt, **{"authenticate": TOKENS, "triggers": ON_REQUEST} | options)

    @asynccontextmanager
    async def serving(self, provider=None, **options):
        async with self.runtime(provider=provider) as self.rt:
            self.app = self.server(self.rt, **options)
            async with listening(self.app) as client:
                yield client
