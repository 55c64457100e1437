"""The compiled `claims.tb`, with handlers and a model, on any of the three stores."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

from tests.packages import compile_tb
from tests.postgres import server as postgres
from tests.server.support import ACME, listening, token
from tests.temporal import server as temporal

desk = compile_tb(
    Path(__file__).with_name("claims.tb"),
    features=["mcp", "postgres", "server", "temporal"],
)
claims, runtime = desk.module("claims"), desk.runtime
server, testing = desk.module("runtime.server"), desk.module("runtime.testing")
store_at = desk.module("runtime.cli.store_option").store_at

STORES = ["sqlite", "postgres", "temporal"]
# A float would lose the amount's last digits.
CLAIM = """{
    "amount": 12345678901234567.10, "at": "2027-01-04T09:00:00+01:00", "within": "P1D",
    "notes": {"b": [1, null], "a": 2.50}, "paid": {"_type": "Card", "last": "4242"}
}"""
CLAIM_AS_WRITTEN = json.loads(CLAIM) | {
    "amount": "12345678901234567.10",
    "at": "2027-01-04T08:00:00Z",
}
PEOPLE = [
    server.Principal("operator", may=["fire", "read", "operate", "monitor"]),
    *(server.Principal(name, ["finance"], ACME) for name in ("ana", "ben")),
    *(server.Principal(name, [], ACME, ["chat"]) for name in ("cy", "dee")),
    server.Principal("eve", [], ACME, ["chat"], session="only"),
    server.Principal("shop"),
]


def address_of(store, folder):
    """An empty store, as `--store` takes it."""
    if store == "postgres":
        return postgres.shared().new_dsn()
    if store == "temporal":
        return f"temporal://{temporal.address()}/default/{temporal.new_queue()}"
    return str(folder / "runs.db")


def clerk(request):
    """Pays when told to, and otherwise says how much it has been told."""
    last = request.messages[-1]
    if last["role"] == "tool":
        return "Done."
    if request.inputs["message"] == "pay":
        return testing.Call("Pay", {"amount": "5.00"})
    if request.inputs["message"] == "fail":
        return testing.GiveUp("I cannot")
    if request.on_reasoning:
        request.on_reasoning("Counting.")
    told = [message for message in request.messages if message["role"] == "user"]
    names = [file["name"] for file in last.get("files", ())]
    return " ".join([f"Message {len(told)}.", *names])


class Office:
    def __init__(self, address):
        self.address = address
        self.paid = []
        self.model = testing.Scripted(clerk, tokens={"input": 10, "output": 1})

    def runtime(self, **options):
        def pay(amount):
            self.paid.append(str(amount))
            return f"paid {amount}"

        idle = [
            tool.handler(lambda amount: None) for tool in (claims.Hold, claims.Release)
        ]
        return runtime.Runtime(
            handlers=[claims.Pay.handler(pay), *idle],
            provider=self.model,
            **options,
        )

    @asynccontextmanager
    async def serving(self, **options):
        tokens = server.Tokens({token(person.id): person for person in PEOPLE})
        options = {"authenticate": tokens, "agents": [claims.Clerk]} | options
        async with self.runtime(store=store_at(self.address, True)) as self.rt:
            self.app = server.Server(self.rt, **options)
            async with listening(self.app) as client:
                yield client
