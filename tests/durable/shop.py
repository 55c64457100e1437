"""A host for `shop.tb`, which has the language's business data and policy."""

import base64
import json
import random

from tests.durable.back_ends import Host

SCAN = random.Random(0).randbytes(30_000)


class Shop(Host):
    """Its model makes each call that a message lists, and then says how they went."""

    def __init__(self, back_end):
        super().__init__(back_end)
        self.shop = self.desk.module("shop")
        self.requests = []

    def order(self, id):
        """It holds each kind of value that JSON could blur."""
        scan = {"name": "a.png", "media_type": "image/png"}
        data = {
            "id": id,
            "paid": "12.50",
            "placed": "2024-03-01T09:30:00.25+01:00",
            "window": "P1DT2.5S",
            "stock": {"z": 1, "a": 10**30},
            "extra": {"b": [1.0, True, None], "a": "\x00\x01", "data": "A" * 101},
            "payment": {"_type": "Voucher", "code": "x"},
            "scan": scan | {"data": base64.b64encode(SCAN).decode()},
        }
        return self.api.from_json(self.shop.Order, data)

    async def find(self, id):
        await self._called("Find", id)
        return self.order(id)

    async def send(self, id, amount, memo=""):
        await self._called("Send", f"{id} {amount}")
        return f"sent {amount}"

    async def post(self, id):
        await self._called("Post", id)
        return f"entry {id}"

    async def reverse(self, entry):
        await self._called("Reverse", entry)

    async def model(self, request):
        self.requests.append(request.messages)
        await self._come_to(request.agent)
        if (last := request.messages[-1])["role"] == "tool":
            return last["text"][:60]
        match json.loads(last["text"])["message"].split():
            case ["refund", amount]:
                return self.testing.Call("Refund", {"id": "7", "amount": amount})
            case ["find", *ids]:
                calls = [
                    {"id": f"c{n}", "name": "Find", "arguments": json.dumps({"id": id})}
                    for n, id in enumerate(ids)
                ]
                return {"calls": calls}
        return "Hello."

    async def runtime(self, **options):
        shop, how = self.shop, self.handler_options
        handlers = [
            shop.Find.handler(self.find, **how),
            shop.Send.handler(self.send, **how),
            shop.Post.handler(self.post, **how),
            shop.Reverse.handler(self.reverse, **how),
        ]
        return await super().runtime(**{"handlers": handlers} | options)

    async def chat(self, message, session="chat", **for_run):
        self.run = (await self.runtime()).for_run(session=session, **for_run)
        return await self.shop.Assistant(self.run).run(message=message)
