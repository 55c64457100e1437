"""What `mypy --strict` says of a user's own code."""

import sys

from tests.build.tools import process
from tests.runtime.support import desk

USER = f"""
import abc
from collections.abc import Sequence

from {desk.name}.runtime import AnyEvent, Event, Runtime, current_call, from_json
from {desk.name}.runtime.testing import Call, Fail, Give, Scripted
from {desk.name}.shop import LookUp, Order


class Orders(abc.ABC):
    @abc.abstractmethod
    def find(self, id: str) -> Order: ...


LookUp.handler(lambda id: current_call().context(Orders).find(id))
LookUp.handler(lambda id: current_call().context(Orders))  # wrong
LookUp.handler(lambda number: Order(id="7", cents=1))  # wrong

calls = [Call("LookUp", {{"id": "7"}})]
script = [Call("LookUp", {{"id": "7"}}), Give("ok"), Fail()]
Scripted(script)
Scripted([calls, "ok", lambda request: Give(request.agent)])
Scripted([[Fail()]])  # wrong

orders: Sequence[Order] = from_json(Sequence[Order], [])
text: str = from_json(Order, {{}})  # wrong

plain: list[Event] = []
events: list[AnyEvent] = []
Runtime(trace=plain.append).for_run(trace=events.append)
Runtime(trace=lambda event: event.kind == "text" and event.text.upper())
Runtime(trace=lambda event: event.kind == "call" and event.text)  # wrong
"""


def test_mypy_flags_the_wrong_lines_and_no_others():
    command = sys.executable, "-m", "mypy", "--strict", "-c", USER
    said = process(*command, cwd=desk.path.parent).out
    flagged = {
        int(line.split(":")[1]) for line in said.splitlines() if "error:" in line
    }
    lines = enumerate(USER.splitlines(), 1)
    assert flagged == {n for n, line in lines if line.endswith("# wrong")}, said
