"""Workers whose code is not what a paused run began on."""

from contextlib import suppress

import pytest

from tests.durable.back_ends import BANK, Host
from tests.packages import compile_tb

SOURCE = BANK.read_text("utf-8")
LATER = ('f"{line} {approval.decision}"', 'f"{line} was {approval.decision}"')
SHOWN = ("with context as line", 'with context as "something else"')
EARLIER = (
    "        Note\n            with line as line\n        human",
    "        human",
)


async def deploy(old, desk):
    """Replace all the workers with those of another package."""
    await old.back_end.stop_workers()
    old.back_end.desk = desk
    new = Host(old.back_end)
    await new.runtime()
    return new


def edited(before, after):
    assert before in SOURCE
    return compile_tb(SOURCE.replace(before, after), features=["temporal"])


@pytest.fixture
async def waiting(host):
    [request] = (await host.paused(host.start(host.bank.confirm, line="a"))).requests
    return request


async def test_an_edit_that_the_run_cannot_reach_changes_nothing(host, waiting):
    new = await deploy(host, edited("give 1 / n", "# Twice.\n        give 2 / n"))
    await new.decide(waiting)
    assert await new.resume(new.bank.confirm) == "a approved"
    assert new.calls == ["Note a approved"]


@pytest.mark.parametrize("decided_first", [True, False])
async def test_a_change_holds_the_run_until_it_is_accepted(
    host, waiting, decided_first
):
    new = await deploy(host, edited(*LATER))
    entry = new.bank.confirm
    if decided_first:
        await new.decide(waiting)
    with pytest.raises(new.api.CodeChanged, match=r"bank\.Confirm changed"):
        await new.resume(entry)
    assert new.calls == []
    if not decided_first:
        paused = await new.paused(new.resume(entry, accept_changes=True))
        assert paused.requests[0].deadline == waiting.deadline
        await new.decide(waiting)
    assert await new.resume(entry, accept_changes=decided_first) == "a was approved"
    assert new.calls == ["Note a was approved"]


async def test_a_caller_on_the_old_code_is_told_and_a_rollback_goes_on(host, waiting):
    caller = host.run
    new = await deploy(host, edited(*SHOWN))
    await caller.decide(waiting.id, host.approve(waiting))
    with pytest.raises(host.api.CodeChanged, match=r"bank\.Confirm changed"):
        await caller.resume(host.bank.confirm, "r")
    with pytest.raises(new.api.Diverged, match="something else"):
        await new.resume(new.bank.confirm, accept_changes=True)
    assert new.calls == []
    back = await deploy(new, host.desk)
    assert await back.resume(back.bank.confirm) == "a approved"


async def test_code_that_cannot_replay_the_history_is_an_error(host, waiting):
    new = await deploy(host, edited(*EARLIER))
    with pytest.raises(new.api.CodeChanged, match="cannot replay run r"):
        await new.decide(waiting)
    assert new.calls == []
    back = await deploy(new, host.desk)
    with suppress(back.api.DecisionRefused):  # the server may have kept the first
        await back.decide(waiting)
    assert await back.resume(back.bank.confirm) == "a approved"


async def test_a_new_run_does_not_start_on_workers_with_other_code(host):
    caller = await host.runtime()
    new = await deploy(host, edited(*LATER))
    with pytest.raises(host.api.CodeChanged, match=r"bank\.Confirm changed"):
        await host.bank.confirm(caller, line="a")
    assert new.calls == []


async def test_a_request_keeps_its_deadline_when_changes_are_accepted(host, waiting):
    new = await deploy(host, edited("timeout_ms as 3600000", "timeout_ms as 1"))
    paused = await new.paused(new.resume(new.bank.confirm, accept_changes=True))
    assert paused.requests[0].deadline == waiting.deadline
    await new.decide(waiting)
    assert await new.resume(new.bank.confirm) == "a approved"
