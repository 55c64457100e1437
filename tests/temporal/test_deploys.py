"""Workers of several builds on one task queue."""

from functools import cache

import pytest

from tests.durable.back_ends import BANK, Host
from tests.packages import compile_tb
from tests.temporal.histories import has_status

SOURCE = BANK.read_text("utf-8")
LATER = ('f"{line} {approval.decision}"', 'f"{line} was {approval.decision}"')
SHOWN = ("with context as line", 'with context as "something else"')


async def deploy(old, desk):
    """Replace all the workers with those of another package."""
    await old.back_end.stop_workers()
    old.back_end.desk = desk
    new = Host(old.back_end)
    new.run = await new.runtime()
    return new


@cache
def edited(before, after):
    assert before in SOURCE
    return compile_tb(SOURCE.replace(before, after), features=["temporal"])


@pytest.fixture
async def waiting(host):
    [request] = (await host.paused(host.start(host.bank.confirm, line="a"))).requests
    return request


async def test_a_run_goes_on_with_newer_code_whatever_its_caller_has(host, waiting):
    new = await deploy(host, edited(*LATER))
    await host.run.decide(waiting.id, host.approve(waiting))
    assert await host.run.resume(host.bank.confirm, "r") == "a was approved"
    assert new.calls == ["Note a was approved"]


async def test_a_run_is_held_until_a_worker_with_code_that_fits_appears(host, waiting):
    new = await deploy(host, edited(*SHOWN))
    store = new.run.store
    deploys = new.desk.module("runtime.durable.deploys")
    assert [each.run_id for each in await deploys.check_deploy(store)] == ["r"]
    await host.run.decide(waiting.id, host.approve(waiting))
    with pytest.raises(host.api.Diverged, match="something else"):
        await host.run.resume(host.bank.confirm, "r")
    [held] = await host.run.store.runs(status="held")
    assert "something else" in held.reason

    # Beside the other, and with nobody resuming.
    host.back_end.desk = host.desk
    await host.runtime()
    await has_status(store, "r", "done")
    assert (new.calls, host.calls) == ([], ["Note a", "Note a approved"])


async def test_a_run_moves_to_an_earlier_build_only_when_that_is_accepted(host):
    await host.runtime()
    new = await deploy(host, edited(*LATER))
    [request] = (await new.paused(new.start(new.bank.confirm, line="a"))).requests
    back = await deploy(new, host.desk)
    await back.run.decide(request.id, back.approve(request))
    with pytest.raises(back.api.CodeChanged, match="later build"):
        await back.run.resume(back.bank.confirm, "r")
    going = back.run.resume(back.bank.confirm, "r", accept_changes=True)
    assert await going == "a approved"
