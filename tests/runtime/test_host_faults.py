"""Whatever the host's own code does, the run ends in an error of ours, or cancelled."""

import asyncio
import dataclasses
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.runtime.support import desk, program

m, runtime, testing = program("""
    module m

    tool Act
        description "Act."
        gives Text

    tool Round
        description "Round a number."
        takes n as Float
        gives Int

    function Why
        takes failure as Failure
        gives Text
        do
            give failure.family ++ ": " ++ failure.message

    agent Rounder
        takes n as Int
        gives Float
        responsibility "Round."
        uses Round

    agent Talker
        gives Text
        responsibility "Talk."
        callable_by strategy Both

    strategy Both
        gives Text
        uses Act
        uses Talker
        do
            Act
            Talker
                into said
            give said

    skill Guarded
        gives Text
        uses Both
        uses Why
        do
            Both
                into said
            give said
        on failure business
            fallback Why
        on failure handler
            fallback Why
        on failure provider
            fallback Why
""")


def host(act=lambda: "done", model=lambda request: "said", **options):
    options = {"provider": testing.Scripted(model)} | options
    return runtime.Runtime(handlers=[m.Act.handler(act)], **options)


def raising(error):
    async def act():
        raise error

    return act


class Clumsy:
    """A handler or provider that hangs, and whose clean-up then fails."""

    def __init__(self):
        self.reached = asyncio.Event()

    async def complete(self, request=None):
        try:
            self.reached.set()
            await asyncio.Event().wait()
        finally:
            raise OSError("the connection would not close")

    def host(self, part, **options):
        parts = {"act": self.complete, "provider": self}
        return host(**{part: parts[part]}, **options)


@pytest.mark.parametrize("part", ["act", "provider"])
async def test_a_failed_clean_up_does_not_turn_a_cancellation_into_a_fallback(part):
    clumsy = Clumsy()
    task = asyncio.create_task(m.guarded(clumsy.host(part)))
    await clumsy.reached.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("part", ["act", "provider"])
async def test_nor_does_it_hide_the_end_of_the_runs_time(part):
    with pytest.raises(runtime.RunBudgetSpent, match="max_run_ms"):
        await m.guarded(Clumsy().host(part, limits=runtime.Limits(max_run_ms=20)))


async def test_a_run_in_the_clean_up_of_a_cancelled_task_fails_as_usual():
    said = []

    async def work():
        try:
            asyncio.current_task().cancel()
            await asyncio.Event().wait()
        finally:
            said.append(await m.guarded(host(raising(runtime.BusinessError("no")))))

    with suppress(asyncio.CancelledError):
        await asyncio.create_task(work())
    assert said == ["business: no"]


@dataclasses.dataclass
class OutOfStock(runtime.BusinessError):
    sku: str


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OutOfStock("7"), "business: OutOfStock"),
        (runtime.BusinessError("no file \udc80"), r"business: no file \udc80"),
    ],
)
async def test_any_business_error_reaches_its_fallback(error, said):
    assert await m.guarded(host(raising(error))) == said


@pytest.mark.parametrize(
    "reply",
    [{"text": "a", "opaque": object()}, {"text": "\udc80", "finish": "refused"}],
)
async def test_an_unusable_reply_is_the_providers_failure(reply):
    assert (await m.guarded(host(model=lambda _: reply))).startswith("provider: ")


@pytest.mark.parametrize(("argument", "result"), [(10**400, 1), (1, 10**400)], ids="ab")
async def test_automatic_selection_cannot_widen_a_huge_int(argument, result):
    rt = runtime.Runtime(handlers=[m.Round.handler(lambda n: result)])
    with pytest.raises(runtime.BusinessError, match=r"m\.tb:\d+: .*very large"):
        await m.Rounder(rt).run(n=argument)


@pytest.mark.parametrize(
    ("make", "option", "value"),
    [
        (runtime.Runtime, "store", "runs.db"),
        (runtime.Runtime, "limits", {"max_steps": 1}),
        (runtime.Runtime, "handlers", m.Act.handler(lambda: "")),
        (runtime.Runtime, "host_may_call", m.Talker),
        (runtime.Runtime, "human", "ann"),
        (runtime.Runtime, "secrets", ["KEY"]),
        (runtime.Runtime().for_run, "limits", {"max_steps": 1}),
        (runtime.Runtime().for_run, "labels", ["acme"]),
        (runtime.Runtime().for_run, "inputs", [1]),
        (runtime.Runtime().for_run, "history", []),
    ],
)
def test_an_option_of_the_wrong_kind_is_named(make, option, value):
    with pytest.raises(runtime.SetupError, match=f"^{option} takes "):
        make(**{option: value})


def test_an_agent_refuses_the_runtime_of_another_package():
    with pytest.raises(runtime.SetupError, match="first argument of Rounder"):
        m.Rounder(desk.runtime.Runtime())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_plain_handlers_still_run_after_a_fork():
    package = m.__package__
    script = f"""
import asyncio, os, time
from {package} import m, runtime
rt = runtime.Runtime(handlers=[m.Round.handler(lambda n: 1)])
def once():
    return asyncio.run(asyncio.wait_for(m.Rounder(rt).run(n=1), 20))
once()
time.sleep(0.05)  # lets the thread go idle; the test passes either way
if os.fork() == 0:
    os._exit(once() != 1)
raise SystemExit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", script], cwd=desk.path.parent, check=True)
