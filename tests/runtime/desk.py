"""The compiled `desk.tb`, whose rules stand in its terms."""

from collections import Counter
from decimal import Decimal
from pathlib import Path

from tests.runtime.support import program

m, runtime, testing = program(Path(__file__).with_name("desk.tb"))
Call, Give = testing.Call, testing.Give
FINANCE = {"by": "fin", "roles": ["finance"]}


class Desk:
    """A run for the customer c1, which notes what its handlers and people got."""

    def __init__(self, script=None, *responses, find=None, pay=None, **options):
        self.paid, self.found, self.posted, self.events, self.asked = [], [], [], [], []
        self.model = None if script is None else testing.Scripted(script)
        self.totals = Counter()
        answers = list(responses)

        async def find_order(customer, id):
            self.found.append((customer, id))
            if find:
                await find(id)
            return m.Order(id=id, paid=Decimal("100.00"), card="4111")

        async def pay_back(order, amount):
            if pay:
                await pay(amount)
            self.paid.append(amount)
            self.totals[order.id] += amount

        async def post(note):
            self.posted.append(note)

        async def human(request):
            self.asked.append(request)
            return answers.pop(0)

        self.rt = runtime.Runtime(
            handlers=[
                m.FindOrder.handler(find_order),
                m.Pay.handler(pay_back),
                m.Post.handler(post),
                m.Verify.handler(lambda code: code == "right"),
                m.Balance.handler(lambda: 12),
            ],
            provider=self.model,
            human=human,
            trace=self.events.append,
            clock=testing.FakeClock(),
            **options,
        )
        self.run = self.rt.for_run(labels={"customer": "c1"}, initiator="ann")

    async def chat(self, **arguments):
        return await m.Clerk(self.run).run(message="Hi.", **arguments)

    def told(self):
        """The answers to the model's calls, in order."""
        messages = self.run.messages(m.Clerk)
        return [message["text"] for message in messages if message["role"] == "tool"]


def refund(amount):
    return Call("Refund", {"id": "W1", "amount": amount})
