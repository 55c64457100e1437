"""Runs that format 1 stored while they waited, whose replies now mean something else.

The fixture is never to be made again.
"""

import shutil
from pathlib import Path

import pytest

from tests.packages import compile_tb

FOLDER = Path(__file__).with_name("format_1")
desk = compile_tb(FOLDER / "replies.tb")
m, api, testing = desk.module("replies"), desk.runtime, desk.module("runtime.testing")


@pytest.fixture
async def rt(tmp_path):
    """Its `acts` are the calls and turns that are made anew."""
    path, acts = shutil.copy(FOLDER / "runs.db", tmp_path), []

    def model(request):
        acts.append("turn")
        return testing.Give({"text": "anew"})

    async with api.Runtime(
        handlers=[
            m.Look.handler(lambda id: acts.append("Look") or "seen"),
            m.Post.handler(lambda note: acts.append("Post")),
            m.Pay.handler(lambda id: acts.append("Pay")),
        ],
        provider=testing.Scripted(model),
        store=desk.module("runtime.sqlite").SqliteStore(path),
    ) as rt:
        rt.acts = acts
        yield rt


async def decide(rt, run_id, response=api.Approve):
    (request,) = await rt.requests(run_id=run_id)
    await rt.decide(request.id, response(by="ann"))


@pytest.mark.parametrize(
    ("run_id", "result"),
    [
        ("beside a failure", "seen: first"),
        ("beside a refusal", "seen: first"),
        ("before a call", "seen: first"),
        ("after a bad answer", "seen: second"),
        ("missing in a call", "seen: second"),
        ("missing in an answer", "seen: second"),
        ("missing in prose", "seen: second"),
        ("empty", "seen: first"),
        ("broken", "fell back: first"),
    ],
)
async def test_a_run_goes_on_by_the_course_that_it_took(rt, run_id, result):
    await decide(rt, run_id)
    assert (await rt.resume(m.work, run_id), rt.acts) == (result, [])
    assert (await testing.replay(await rt.store.run(run_id))).result == result


@pytest.mark.parametrize(
    ("response", "result", "acts"),
    [(api.Approve, "seen: first", ["Pay"]), (api.Reject, "seen: anew", ["turn"])],
)
async def test_an_answer_that_was_yet_to_be_read_needs_its_calls_to_succeed(
    rt, response, result, acts
):
    await decide(rt, "at a gate", response)
    with pytest.raises(api.Paused):
        await rt.resume(m.work, "at a gate")
    await decide(rt, "at a gate")
    assert (await rt.resume(m.work, "at a gate"), rt.acts) == (result, acts)
    assert (await testing.replay(await rt.store.run("at a gate"))).result == result
