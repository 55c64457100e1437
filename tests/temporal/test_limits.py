"""Temporal's limits on payloads and histories: a clear error, and never a hang."""

import pytest

from tests.temporal.histories import history_bytes

MEGABYTE = 1_000_000


def lower_limits(host, **limits):
    kind = host.desk.module("runtime.temporal").ServerLimits
    host.back_end.store_options = {"limits": kind(**limits)}


def noting(host, function):
    return {"handlers": [host.bank.Note.handler(function)]}


async def test_arguments_that_are_too_large_start_nothing(host):
    with pytest.raises(host.api.StoreError, match="arguments would take 3,000,"):
        await host.start(host.bank.confirm, line="x" * 3 * MEGABYTE)
    with pytest.raises(host.api.UnknownRun):
        await host.resume(host.bank.confirm)


async def test_a_result_that_is_too_large_can_be_replaced(host):
    host.options = noting(host, lambda line: line * 3 * MEGABYTE)
    with pytest.raises(host.api.OutcomeUnknown, match="has acted, but its") as unknown:
        await host.start(host.bank.note_all, lines=["x"])
    await host.run.supply("r", *unknown.value.positions, "see the archive")
    assert await host.resume(host.bank.note_all) == ("see the archive",)


async def test_a_run_whose_own_result_is_too_large_fails(host):
    host.options = noting(host, lambda line: line * MEGABYTE)
    with pytest.raises(host.api.StoreError, match="the run's result would take"):
        await host.start(host.bank.note_all, lines=list("abc"))


async def test_a_reply_or_an_answer_that_is_too_large_is_refused(host):
    host.options = {"provider": host.testing.Scripted(["x" * 3 * MEGABYTE])}
    with pytest.raises(host.api.ProviderError, match="payload limit"):
        await host.start(host.bank.Reader, id="7")
    asked = await host.paused(host.start(host.bank.interview, "r2", questions=["a"]))
    with pytest.raises(host.api.StoreError, match="payload limit"):
        await host.run.decide(asked.requests[0].id, host.api.Answer("x" * MEGABYTE))
    assert await host.run.requests(run_id="r2")


async def test_branches_may_together_send_more_than_one_message_holds(request, host):
    desk = request.getfixturevalue("compile_tb")(
        """
        module post
        tool Send
            takes body as Text
            gives Int
        strategy Mail
            takes body as Text, people as List of Int
            gives List of Int
            uses Send
            do
                parallel Send
                    each person in people
                    with body as body
                    max_concurrency 9
                    max_items 9
                    into sizes
                give sizes
        """,
        features=["temporal"],
    )
    post, host.back_end.desk = desk.module("post"), desk
    rt = await host.back_end.runtime(
        handlers=[post.Send.handler(lambda body: len(body))]
    )
    sizes = await post.mail(rt, body="x" * MEGABYTE, people=[1, 2, 3, 4, 5])
    assert sizes == (MEGABYTE,) * 5


@pytest.mark.parametrize(
    ("limits", "named"),
    [
        ({"history_events": 100}, "100 events"),
        ({"history_bytes": 30_000, "payload_bytes": 5000}, "30,000 bytes"),
    ],
)
async def test_a_run_fails_before_its_history_is_full(host, limits, named):
    lower_limits(host, **limits)
    questions = {"questions": ["?"] * 50}
    with pytest.raises(host.api.StoreError, match=f"limit of {named}"):
        await host.finish(
            host.bank.interview, questions, lambda _: host.api.Answer("!"), id="r"
        )
    assert 0 < len(host.calls) < 50
    assert (await host.back_end.store().run("r")).status == "failed"


async def test_a_conversation_is_in_the_history_once_whichever_worker_has_it(host):
    heard = []

    def model(request):
        heard.append(list(request.messages))
        turns = int(request.inputs["id"])
        look = host.testing.Call("LookUp", {"id": f"{len(heard):01000}"})
        return look if len(request.messages) < 2 * turns else host.testing.Give("done")

    sizes = []
    for turns in (8, 16):
        rt = await host.runtime(provider=host.testing.Scripted(model))
        run = rt.for_run(id=f"r{turns}")
        await host.bank.Reader(run).run(id=str(turns))
        sizes.append(len(await history_bytes(host.back_end, run.id)))
    assert sizes[1] < 2.1 * sizes[0]
    whole = run.messages(host.bank.Reader)
    assert heard[9:] == [whole[:length] for length in range(1, 34, 2)]
