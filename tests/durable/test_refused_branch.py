"""A branch that a budget refused, and whose undo then went wrong."""

import pytest

from tests.runtime.till import SqliteStore, Till, m, runtime, testing


@pytest.fixture
async def till(tmp_path):
    till = Till(SqliteStore(tmp_path / "runs.db"))
    yield till
    await till.store.aclose()


def run_of(till):
    return till.run(id="r", limits=runtime.Limits(max_tool_calls=1))


async def test_it_replays_when_the_undo_failed(till):
    till.before["Reverse a"] = runtime.BusinessError("Too late.")
    with pytest.raises(runtime.UndoFailed):
        await m.book_all(run_of(till), names=["a"])
    assert (await testing.replay(await till.store.run("r"))).status == "failed"


async def test_it_is_settled_when_the_undos_outcome_was_unknown(till):
    till.before["Reverse a"] = OSError("The line went dead.")
    with pytest.raises(runtime.OutcomeUnknown) as unknown:
        await m.book_all(run_of(till), names=["a"])
    await testing.replay(await till.store.run("r"))
    await run_of(till).supply("r", *unknown.value.positions, None)
    with pytest.raises(runtime.RunBudgetSpent):
        await run_of(till).resume(m.book_all, "r")
    assert till.done == ["Step a"]
