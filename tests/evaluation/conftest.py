from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest


class Shop:
    """The package, with handlers that note each time that they run."""

    def __init__(self, package, folder):
        self.package, self.folder, self.ran = package, folder, []
        self.runtime, self.tb = package.runtime, package.module("shop")
        self.testing = package.module("runtime.testing")
        self.evaluation = package.module("runtime.evaluation")

    async def find(self, id):
        self.ran.append("FindOrder")
        placed = datetime(2020, 1, 1, tzinfo=UTC)
        return self.tb.Order(id=id, paid=Decimal(80), placed=placed)

    async def pay(self, id, amount):
        self.ran.append("Pay")
        return "R-1"

    async def notify(self, message):
        self.ran.append("Notify")

    def model(self, script):
        """Each reply costs 1."""
        prices = self.package.module("runtime.provider").Prices(10**5, 0)
        tokens = {"input": 10, "output": 2}
        return self.testing.Scripted(script, tokens=tokens, prices=prices)

    def echo(self, change=str):
        return self.model(lambda request: change(request.inputs["message"]))

    def settle(self, amount="5", reply="Done."):
        return self.testing.Give({"kind": "refund", "amount": amount, "reply": reply})

    def paying(self, *amounts):
        calls = [self.testing.Call("Pay", {"id": "7", "amount": a}) for a in amounts]
        return self.model([*calls, self.settle()])

    def app(self, provider=None, **options):
        tb = self.tb
        return self.runtime.Runtime(
            handlers=[
                tb.FindOrder.handler(self.find),
                tb.Pay.handler(self.pay),
                tb.Notify.handler(self.notify),
            ],
            provider=provider,
            grants=["network", "external_api", "secret_read"],
            secrets={"BANK_KEY": "k-12345"},
            agent_secrets={tb.Clerk: ["BANK_KEY"], tb.Checked: ["BANK_KEY"]},
            **options,
        )

    async def evaluate(self, entry, cases, provider=None, rt=None, **options):
        rt = rt or self.app(provider, clock=self.testing.FakeClock())
        return await self.evaluation.evaluate(
            rt, entry, cases, folder=self.folder / "evals", **options
        )

    async def trial(self, entry, case, provider=None, **options):
        case = {"input": {"message": "Hi."}, **case}
        report = await self.evaluate(entry, [case], provider, **options)
        return report.models[0].cases[0].trials[0]


@pytest.fixture(scope="session")
def package(compile_tb):
    return compile_tb(Path(__file__).with_name("shop.tb"))


@pytest.fixture
def shop(package, tmp_path):
    return Shop(package, tmp_path)
