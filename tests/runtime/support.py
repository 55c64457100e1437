"""The compiled `shop.tb`, and the little that most runtime tests share."""

from pathlib import Path

from tests.packages import compile_tb

SHOP = Path(__file__).with_name("shop.tb")
desk = compile_tb(SHOP)
shop, runtime = desk.module("shop"), desk.runtime
testing = desk.module("runtime.testing")
Call, Give, GiveUp, Fail = testing.Call, testing.Give, testing.GiveUp, testing.Fail
Scripted, Limits = testing.Scripted, runtime.Limits

ORDER = {"id": "7", "cents": 500}
LOOK_UP = Call("LookUp", {"id": "7"})


def order(id="7"):
    return shop.Order(id=id, cents=500)


class Shop:
    """A runtime for `shop.tb` that notes each handler call and each event."""

    def __init__(self, script=None, *, look_up=None, **options):
        self.calls, self.events = [], []
        self.model = None if script is None else Scripted(script)

        async def find(id):
            self.calls.append(("LookUp", id))
            return order(id)

        async def refund(order):
            self.calls.append(("Refund", order))
            return "paid"

        async def wipe():
            self.calls.append(("Wipe", None))
            return "gone"

        handlers = [
            look_up or shop.LookUp.handler(find),
            shop.Refund.handler(refund),
            shop.Wipe.handler(wipe),
        ]
        defaults = {"provider": self.model, "trace": self.events.append}
        self.rt = runtime.Runtime(handlers=handlers, **defaults | options)

    def of_kind(self, kind):
        return [event for event in self.events if event.kind == kind]

    def told(self, turn):
        """The last thing that the model was told before this turn."""
        return self.model.requests[turn].messages[-1]["text"]


def program(source):
    """A one-module program named `m`: its module, runtime and testing kit."""
    built = compile_tb(source)
    return built.module("m"), built.runtime, built.module("runtime.testing")


def line_of(text):
    lines = SHOP.read_text("utf-8").splitlines()
    return f"shop.tb:{lines.index(text) + 1}"
