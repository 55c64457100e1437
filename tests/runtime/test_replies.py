"""What a reply means when some of it did not happen, and what is kept of a turn."""

import asyncio

import pytest

from tests.runtime.support import (
    LOOK_UP,
    Call,
    Fail,
    Give,
    GiveUp,
    Shop,
    order,
    program,
    runtime,
    shop,
)


def failing(error):
    async def look_up(id):
        if id == "0":
            raise error
        return order(id)

    return shop.LookUp.handler(look_up)


BAD = Call("LookUp", {"id": "0"})
EARLY, HONEST = Give("All done."), Give("It did not work.")


@pytest.mark.parametrize(
    "reply",
    [
        [BAD, EARLY],
        [BAD, LOOK_UP, EARLY],
        [Call("Wipe"), EARLY],
        [Call("LookUp", {"id": 7}), EARLY],
        [EARLY, LOOK_UP],
    ],
)
async def test_no_answer_stands_beside_a_call_that_did_not_succeed(reply):
    s = Shop([reply, HONEST], look_up=failing(runtime.BusinessError("closed")))
    assert await shop.Chat(s.rt).run(message="Go.") == HONEST.result


async def test_an_answer_stands_beside_calls_that_succeeded():
    assert (
        await shop.Chat(Shop([[LOOK_UP, EARLY]]).rt).run(message="Go.") == EARLY.result
    )


async def test_silence_ends_only_an_agent_that_gives_nothing():
    m, quiet, testing = program("""
        module m
        agent Runner
            responsibility "Say nothing."
        """)
    model = testing.Scripted([{"finish": "broken"}, {}])
    assert await m.Runner(quiet.Runtime(provider=model)).run() is None
    assert len(model.requests) == 2
    assert await shop.Chat(Shop([{}, "Hello."]).rt).run(message="Hi.") == "Hello."


@pytest.mark.parametrize(
    ("ending", "answers"),
    [
        (Fail(), []),
        (GiveUp(), ["Accepted."]),
        ([LOOK_UP, BAD, LOOK_UP], ['{"id":"7"', "No result", "Not run: "]),
    ],
)
async def test_messages_keep_all_that_was_done_when_a_turn_fails(ending, answers):
    s = Shop(["Hello.", LOOK_UP, ending, "Again."], look_up=failing(OSError()))
    first = s.rt.for_run()
    await shop.Chat(first).run(message="Hi.")
    earlier = first.messages(shop.Chat)
    second = s.rt.for_run(history={shop.Chat: earlier})
    with pytest.raises(runtime.TbError):
        await shop.Chat(second).run(message="Go.")

    kept = second.messages(shop.Chat)
    assert kept[: len(earlier)] == earlier
    assert [m["text"][:9] for m in kept if m["role"] == "tool"] == [
        '{"id":"7"',
        *answers,
    ]
    third = s.rt.for_run(history={shop.Chat: kept})
    assert await shop.Chat(third).run(message="Well?") == "Again."


async def test_messages_of_a_cancelled_turn_say_that_its_call_may_have_acted():
    started = asyncio.Event()

    async def hang(id):
        started.set()
        await asyncio.Event().wait()

    run = Shop([LOOK_UP], look_up=shop.LookUp.handler(hang)).rt.for_run()
    turn = asyncio.create_task(shop.Chat(run).run(message="Go."))
    await started.wait()
    during = run.messages(shop.Chat)
    turn.cancel()
    await asyncio.wait([turn])
    assert run.messages(shop.Chat) == during
    assert "may have acted" in during[-1]["text"]
