"""A newcomer's slips in Python are named, with what to write."""

import io
from importlib import import_module

import pytest

from tests.runtime.support import program

m, runtime, testing = program("""
    module m

    tool Read
        requires network

    tool Write
        requires network, process

    skill Both
        uses Read
        uses Write
        do
            Read
            Write
    """)
HANDLERS = [m.Read.handler(lambda: None), m.Write.handler(lambda: None)]
SLIPS = {
    "put * before it": lambda: runtime.Runtime(handlers=[HANDLERS]),
    "providers.named": lambda: runtime.Runtime(provider="openai:some-model"),
    "write Scripted(...)": lambda: runtime.Runtime(provider=testing.Scripted),
    "write [Give(result=1)]": lambda: testing.Scripted(testing.Give(1)),
    "write ['Hi']": lambda: testing.Scripted("Hi"),
    "a name, in quotes": lambda: testing.Call(m.Read),
    "call its handler instead": lambda: m.Read("an argument"),
}


@pytest.mark.parametrize("advice", SLIPS)
def test_a_slip_gets_advice(advice):
    with pytest.raises(runtime.SetupError) as caught:
        SLIPS[advice]()
    assert advice in str(caught.value)


async def test_a_missing_grant_is_listed_once():
    with pytest.raises(runtime.SetupError) as caught:
        await m.both(runtime.Runtime(handlers=HANDLERS))
    fixes = sorted(problem.partition(": ")[2] for problem in caught.value.problems)
    assert fixes == ['add "network" to grants=', 'add "process" to grants=']


@pytest.mark.parametrize(("seconds", "shown"), [(0.25, "250 ms"), (16.7, "16.7 s")])
async def test_the_tree_gives_a_time_in_a_unit_that_suits_it(seconds, shown):
    clock, screen = testing.FakeClock(), io.StringIO()
    rt = runtime.Runtime(
        handlers=[m.Read.handler(lambda: clock.advance(seconds)), HANDLERS[1]],
        grants=["network", "process"],
        clock=clock,
        trace=import_module(f"{runtime.__name__}.sinks").Tree(screen),
    )
    await m.both(rt)
    assert f"Read done in {shown}" in screen.getvalue()
