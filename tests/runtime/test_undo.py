"""`undo`, in memory. The stores' suite kills it at every point."""

import asyncio

import pytest

from tests.runtime.support import program

m, runtime, testing = program("""
    module m
    tool Do
        takes step as Text
        gives Text
    tool Undo
        takes step as Text
    skill Book
        takes name as Text
        gives Text
        uses Do, Undo
        do
            bind first = Do(f"{name}1")
                undo Undo(first)
            bind second = Do(f"{name}2")
                undo Undo(second)
            if name == "wait"
                human.approve
                    with context as name
                    into approval
            give Do(f"{name}3")
    skill Count
        gives Text
        do
            give text(size(completed(Do)))
    skill Recovering
        takes name as Text
        gives Text
        uses Book, Do, Undo, Count
        do
            Do("outer")
                undo Undo("outer")
            Book(name)
            give Do("last")
        on failure business
            fallback Count
    strategy BookAll
        takes names as List of Text
        uses Book
        do
            parallel Book
                each name in names
                with name as name
                max_concurrency 5
                max_items 5
                into booked
    """)
No = runtime.BusinessError("no")


async def play(entry, faults, limits=None, human=None, **arguments):
    """The outcome, and the steps that were undone. `faults` are by step."""
    undone = []

    async def meet(step):
        await asyncio.sleep(0)
        if callable(fault := faults.get(step)):
            await fault()
        elif fault:
            raise fault

    async def do(step):
        await meet(step)
        return step

    async def undo(step):
        await meet(f"-{step}")
        undone.append(step)

    rt = runtime.Runtime(
        handlers=[m.Do.handler(do), m.Undo.handler(undo)],
        limits=limits,
        human=human or (lambda request: runtime.Reject(by="bo")),
        **({} if limits else {"clock": testing.FakeClock()}),
    )
    try:
        return await entry(rt, **arguments), undone
    except runtime.TbError as error:
        return error, undone


async def test_undos_run_newest_first_and_make_the_failure_final():
    assert await play(m.book, {}, name="a") == ("a3", [])
    assert (await play(m.book, {"a2": No}, name="a"))[1] == ["a1"]
    error, undone = await play(m.book, {"a3": runtime.Unavailable()}, name="a")
    assert (error.family, error.positions, undone) == ("handler", (), ["a2", "a1"])


async def test_they_run_before_a_fallback_and_leave_completed():
    assert await play(m.recovering, {"a3": No}, name="a") == (
        "0",
        ["a2", "a1", "outer"],
    )


async def test_a_body_that_gave_its_result_owes_nothing():
    assert await play(m.recovering, {"last": No}, name="a") == ("3", ["outer"])


async def test_a_stop_and_a_spent_budget_run_them():
    error, undone = await play(m.book, {}, name="wait")
    assert (type(error), undone) == (runtime.Stopped, ["wait2", "wait1"])
    error, undone = await play(m.book, {}, runtime.Limits(max_tool_calls=2), name="a")
    assert (type(error), undone) == (runtime.RunBudgetSpent, ["a2", "a1"])


async def test_max_run_ms_runs_them_and_cannot_cut_them_short():
    faults = {
        "a3": runtime.Unavailable(retry_after=20),
        "-a2": lambda: asyncio.sleep(0.01),
    }
    error, undone = await play(m.book, faults, runtime.Limits(max_run_ms=500), name="a")
    assert (type(error), undone) == (runtime.RunBudgetSpent, ["a2", "a1"])


async def test_an_unknown_outcome_or_a_set_up_fault_runs_none():
    error, undone = await play(m.recovering, {"a3": OSError()}, name="a")
    assert (isinstance(error, runtime.OutcomeUnknown), undone) == (True, [])
    error, undone = await play(m.book, {}, human=lambda request: 1 / 0, name="wait")
    assert (type(error), undone) == (runtime.SetupError, [])


@pytest.mark.parametrize(
    ("fault", "kind"), [(No, runtime.UndoFailed), (OSError(), runtime.OutcomeUnknown)]
)
async def test_after_a_failed_undo_the_rest_run_and_nothing_catches_it(fault, kind):
    error, undone = await play(m.recovering, {"a3": No, "-a2": fault}, name="a")
    assert isinstance(error, kind) and "Undo at 0.3.4" in error.message
    assert undone == (["a1", "outer"] if kind is runtime.UndoFailed else ["a1"])


async def test_a_branch_that_its_sibling_halts_is_undone_too():
    async def never(request):
        await asyncio.Event().wait()

    error, undone = await play(
        m.book_all, {"a3": No}, human=never, names=["wait", "a", "b"]
    )
    assert (error.message, undone) == ("no", ["a2", "a1", "wait2", "wait1"])
