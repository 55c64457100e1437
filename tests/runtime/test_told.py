"""What a model is told of its calls, and what its conversation keeps of them."""

import pytest

from tests.runtime.till import Till, m, runtime, testing

Call = testing.Call


def told(run):
    return [each["text"] for each in run.messages(m.Clerk) if each["role"] == "tool"]


async def test_a_pinned_value_that_does_not_fit_is_not_shown_to_the_model():
    run = Till().run([Call("Mine"), "Sorry."], customer="acme-secret")
    await m.Clerk(run).run(message="Go.")
    assert told(run) == [
        "Failed: the value that is pinned to `customer` breaks its constraints"
    ]


async def test_a_model_is_told_of_an_edit_to_none():
    edit = runtime.Approve(by="ann", edits={"tag": None})
    run = Till().run([Call("Label", {"tag": "x"}), "Done."], human=lambda _: edit)
    await m.Clerk(run).run(message="Go.")
    assert told(run)[0].endswith('{"tag":null}')


async def test_a_kept_call_says_when_it_certainly_changed_nothing():
    till = Till()
    till.before["Step a"] = runtime.Unavailable(retry_after="120")  # as in a header
    run = till.run([Call("Step", {"name": "a"})])
    with pytest.raises(runtime.Unavailable) as raised:
        await m.Clerk(run).run(message="Go.")
    assert told(run)[0].endswith("changed nothing.")
    assert raised.value.retry_after is None


async def test_a_failed_turn_keeps_its_own_messages_and_not_an_inner_ones():
    run = Till().run(
        [Call("Clerk", {"message": "Inner."}), "Inner answer.", testing.Fail()]
    )
    with pytest.raises(runtime.ProviderError):
        await m.Clerk(run).run(message="Outer.")
    assert run.messages(m.Clerk)[0]["text"] == '{"message":"Outer."}'
    assert told(run) == ['"Inner answer."']
