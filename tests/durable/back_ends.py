"""The back ends that the behaviour suite runs on, and a host that works with any.

To add one, subclass `BackEnd` and list it in `conftest.py`.
"""

import asyncio
from contextlib import AsyncExitStack
from copy import copy
from functools import cache
from pathlib import Path

from tests.packages import compile_tb
from tests.postgres import server as postgres

BANK = Path(__file__).with_name("bank.tb")
SHOP = Path(__file__).with_name("shop.tb")


@cache
def bank_package(features=(), edits=()):
    """`edits` are pairs of an old and a new text."""
    files = {path.name: path.read_text("utf-8") for path in (BANK, SHOP)}
    for old, new in edits:
        assert any(old in text for text in files.values())
        files = {name: text.replace(old, new) for name, text in files.items()}
    return compile_tb(files, features=features)


class BackEnd:
    features = ()
    pauses = True

    def __init__(self, request, desk):
        """`request` is pytest's, for fixtures. `stack` is closed after the test."""
        self.request = request
        self.desk = desk
        self.stack = AsyncExitStack()

    async def runtime(self, **options):
        """As after a restart: it shares only what is stored with the ones before."""
        return self.desk.runtime.Runtime(**{"store": self.store()} | options)

    def store(self):
        raise NotImplementedError

    def on(self, desk):
        """The same store, as another build of the package uses it."""
        other = copy(self)
        other.desk = desk
        return other


class Memory(BackEnd):
    pauses = False

    async def runtime(self, **options):
        return self.desk.runtime.Runtime(**options)


class Sqlite(BackEnd):
    @property
    def path(self):
        return self.request.getfixturevalue("tmp_path") / "runs.db"

    def store(self):
        store = self.desk.module("runtime.sqlite").SqliteStore(self.path)
        self.stack.push_async_callback(store.aclose)
        return store


class SqliteInline(Sqlite):
    """Stores its runs, but people answer through `human=`."""

    pauses = False


class Postgres(BackEnd):
    features = ("postgres",)

    def __init__(self, request, desk):
        super().__init__(request, desk)
        self.dsn = postgres.shared().new_dsn()

    def store(self, **options):
        store = self.desk.module("runtime.postgres").PostgresStore(self.dsn, **options)
        self.stack.push_async_callback(store.aclose)
        return store


def play(testing, request):
    """A model for every agent of the bank, which depends only on what it is told."""
    id, told = request.inputs["id"], request.messages[-1]["text"]
    calls = {
        "Manager": [testing.Call("Clerk", {"id": id})],
        "Reader": [testing.Call("LookUp", {"id": id})],
        "Clerk": [
            testing.Call("LookUp", {"id": id}),
            testing.Call("Pay", {"id": id, "cents": 500}),
        ],
    }[request.agent]
    turn = len(request.messages) // 2
    return calls[turn] if turn < len(calls) else testing.Give(told.strip('"'))


def account(desk, id):
    """It holds each kind of value that JSON could blur."""
    bank = desk.module("bank")
    data = {
        "id": id,
        "tier": "gold",
        "opened": "2020-02-29",
        "rate": 2.0,
        "limits": [None, 10**30],
        "note": {"value": None},
    }
    return desk.runtime.from_json(bank.Account, data)


class Host:
    """Handlers, a model and people for `bank.tb`, which note all that they do.

    `before` maps a note's line, an account's id or an agent's name to something to
    await, or to raise, when it comes up.
    """

    def __init__(self, back_end):
        self.back_end = back_end
        self.desk = desk = back_end.desk
        self.bank, self.api = desk.module("bank"), desk.runtime
        self.testing = desk.module("runtime.testing")
        self.calls, self.turns, self.shown, self.asked, self.keys = [], [], [], [], []
        self.before = {}
        self.options = {}
        self.handler_options = {"attempts": 1}

    async def _come_to(self, name):
        hook = self.before.get(name)
        if isinstance(hook, Exception):
            raise hook
        if hook:
            await hook()

    async def _called(self, tool, name):
        self.keys.append(self.api.current_call().idempotency_key)
        self.calls.append(f"{tool} {name}")
        await self._come_to(name)

    async def look_up(self, id):
        await self._called("LookUp", id)
        return account(self.desk, id)

    async def note(self, line):
        await self._called("Note", line)
        return line

    async def pay(self, id, cents):
        await self._called("Pay", f"{id} {cents}")
        return f"paid {id}"

    async def model(self, request):
        self.turns.append(request.agent)
        await self._come_to(request.agent)
        return play(self.testing, request)

    async def runtime(self, **options):
        bank, how = self.bank, self.handler_options
        defaults = {
            "handlers": [
                bank.LookUp.handler(self.look_up, **how),
                bank.Note.handler(self.note, **how),
                bank.Pay.handler(self.pay, **how),
            ],
            "provider": self.testing.Scripted(self.model, tokens={"input": 10}),
            "show": self.shown.append,
        }
        return await self.back_end.runtime(**defaults | self.options | options)

    def approve(self, request):
        by = "ann" if request.kind == "approve" else "bob"
        return self.api.Approve(by=by, roles=["finance"])

    async def finish(self, entry, arguments, person=None, **for_run):
        """Run to the end, restarting at every pause. `self.run` is the last runtime.

        A `person` who returns nothing lets the request expire.
        """
        person = person or self.approve

        async def human(request):
            self.asked.append(request)
            return person(request) or await asyncio.Event().wait()

        inline = {} if self.back_end.pauses else {"human": human}
        self.run = (await self.runtime(**inline)).for_run(**for_run)
        going = call(self.run, entry, arguments)
        while True:
            try:
                return await going
            except self.api.Paused as paused:
                await self._settle(paused.requests[-1], person)
                self.run = (await self.runtime()).for_run()
                going = self.run.resume(entry, paused.run_id)

    async def _settle(self, request, person):
        for _ in range(3):
            self.asked.append(request)
            if (response := person(request)) is None:
                return await asyncio.sleep(0.05)
            try:
                return await self.run.decide(request.id, response)
            except self.api.DecisionRefused:
                continue
        raise AssertionError(f"nobody could settle {request}")

    def deploy(self, *edits):
        """A host on the same store, whose code has these edits."""
        desk = bank_package(self.back_end.features, edits)
        return type(self)(self.back_end.on(desk))

    async def paused(self, going):
        try:
            result = await going
        except self.api.Paused as paused:
            return paused
        raise AssertionError(f"the run did not pause, and gave {result!r}")

    async def start(self, entry, run_id="r", **arguments):
        self.run = (await self.runtime()).for_run(id=run_id)
        return await call(self.run, entry, arguments)

    async def resume(self, entry, run_id="r", **options):
        self.run = (await self.runtime()).for_run()
        return await self.run.resume(entry, run_id, **options)

    async def decide(self, *requests):
        rt = await self.runtime()
        for request in requests:
            await rt.decide(request.id, self.approve(request))


def call(rt, entry, arguments):
    if isinstance(entry, type):
        return entry(rt).run(**arguments)
    return entry(rt, **arguments)


class Gate:
    """A hook for `Host.before` that holds its call until it is opened."""

    def __init__(self):
        self.reached, self.opened = asyncio.Event(), asyncio.Event()

    async def __call__(self):
        self.reached.set()
        await self.opened.wait()

    async def holding(self, going):
        task = asyncio.ensure_future(going)
        await asyncio.wait_for(self.reached.wait(), 60)
        return task
