"""A conversation that outgrows its model's window is shortened, and goes on."""

import json
from base64 import b64decode, b64encode
from itertools import pairwise

import pytest

from runtime_support.deciding.history import checked_history
from runtime_support.deciding.view import LEFT_OUT, cut_result
from tests.packages import compile_tb

desk = compile_tb("""\
module m

tool Read
    takes size as Int
    gives Text

agent Clerk
    takes message as Text
    gives Text
    responsibility "Read."
    uses Read
""")
m, runtime, testing = desk.module("m"), desk.runtime, desk.module("runtime.testing")
WINDOW = 2000  # tokens


class Model:
    """It reads the given sizes, then answers, and refuses what is past its window."""

    def __init__(self, sizes=(), stated=True, bytes_a_token=4, summary="We spoke."):
        self.sizes = list(sizes)
        self.context_tokens = WINDOW if stated else None
        self.bytes_a_token = bytes_a_token
        self.summary = summary
        self.seen, self.summaries, self.refusals = [], [], 0

    async def complete(self, request):
        messages = list(request.messages)
        checked_history("the request", messages)
        assert messages[0]["role"] == "user"
        sent = json.dumps([request.instructions, request.tools, messages])
        tokens = {"input": len(sent) // self.bytes_a_token, "output": 1}
        if tokens["input"] > WINDOW:
            self.refusals += 1
            raise runtime.ContextTooLong("the server refused it")
        if not request.tools:
            self.summaries.append(messages[0]["text"])
            return {"text": self.summary, "tokens": tokens}
        self.seen.append(messages)
        if not self.sizes:
            return {"text": "Done.", "tokens": tokens}
        arguments = json.dumps({"size": self.sizes.pop(0)})
        call = {"id": "", "name": "Read", "arguments": arguments}
        return {"calls": [call], "tokens": tokens}


async def turn(model, message="Go.", history=(), steps=25, **options):
    """One run, with its events."""
    events = []
    rt = runtime.Runtime(
        handlers=[m.Read.handler(lambda size: "x" * size)],
        provider=model,
        trace=events.append,
        limits=runtime.Limits(max_agent_steps=steps),
        **options,
    )
    run = rt.for_run(history={m.Clerk: history})
    assert await m.Clerk(run).run(message=message) == "Done."
    return run, events


def results(messages):
    return [message["text"] for message in messages if message["role"] == "tool"]


def prefix_changes(model):
    return sum(new[: len(old)] != old for old, new in pairwise(model.seen))


either_way = pytest.mark.parametrize("stated", [True, False], ids=["stated", "refused"])


@either_way
async def test_old_results_go_first_and_seldom(stated):
    model = Model([900] * 12, stated)
    run, _ = await turn(model)
    shown = results(model.seen[-1])
    assert shown[0] == LEFT_OUT and len(shown[-1]) == 902 and len(shown) == 12
    assert not model.summaries and 1 <= prefix_changes(model) <= 5
    assert model.refusals == (not stated)
    assert [len(text) for text in results(run.messages(m.Clerk))] == [902] * 12


@either_way
async def test_a_huge_result_is_cut_with_a_note(stated):
    model = Model([300, 3_000_000], stated)
    await turn(model, steps=3)
    small, huge = results(model.seen[-1])
    assert len(small) == 302 and prefix_changes(model) == 0
    assert huge.startswith('"' + "x" * 1000) and huge.endswith("of 3,000,002 bytes.]")


@either_way
async def test_a_long_chat_is_summed_up_and_goes_on(stated):
    model, history, calls = Model(stated=stated), [], 0
    for number in range(40):
        run, events = await turn(model, f"Message {number}. " + "y" * 400, history)
        kept = json.loads(json.dumps(run.messages(m.Clerk)))
        assert kept[: len(history)] == history
        history, calls = kept, calls + run.usage.provider_calls
        turns = [event for event in events if event.kind == "turn"]
        assert run.usage.input_tokens == sum(turn.input_tokens for turn in turns)
        assert sum(turn.summary or bool(turn.error) for turn in turns) == len(turns) - 1
    assert calls == 40 + len(model.summaries) + model.refusals
    assert 2 <= len(model.summaries) == prefix_changes(model) <= 8
    assert "Message 0." in model.summaries[0] and "We spoke." in model.summaries[1]
    first, *rest = model.seen[-1]
    assert json.loads(first["text"]) == {"summary_of_earlier_messages": "We spoke."}
    everything = json.dumps([model.summaries, rest])
    assert all(f"Message {number}." in everything for number in range(40))


async def test_the_inputs_outlast_every_summary_of_their_own_run():
    model = Model([5] * 120, summary="z" * 5000)
    await turn(model, "The task.", steps=121)
    assert len(model.summaries) > 1 and not model.refusals
    assert json.loads(model.seen[-1][1]["text"]) == {"message": "The task."}


async def test_a_history_of_many_windows_is_summed_up_in_parts():
    history = [{"role": "user", "text": f"Line {n}. " + "y" * 500} for n in range(60)]
    model = Model()
    run, _ = await turn(model, history=history, steps=1)
    everything = json.dumps([model.summaries, model.seen])
    assert all(f"Line {n}." in everything for n in range(60)) and not model.refusals
    # A host may still cut the front off what it keeps.
    await turn(Model(), history=run.messages(m.Clerk)[59:])


async def test_the_servers_own_count_corrects_the_estimate():
    model = Model([400] * 20, bytes_a_token=2)
    await turn(model)
    assert not model.refusals


@either_way
async def test_inputs_that_cannot_fit_fail_and_the_next_turn_does_not(stated):
    model, big = Model(stated=stated), "y" * 50_000
    with pytest.raises(runtime.ContextTooLong):
        await turn(model, big)
    assert model.refusals == (not stated)
    await turn(model, history=[{"role": "user", "text": big}])


async def test_no_turn_is_dropped_for_an_empty_summary():
    history = [{"role": "user", "text": "y" * 500}] * 20
    model = Model(summary="<think>Hm.</think>")
    with pytest.raises(runtime.ProviderError, match="wrote no summary"):
        await turn(model, history=history)
    assert len(model.summaries) == 3 and not model.seen


@either_way
async def test_a_replay_shortens_in_the_same_way_with_no_provider(stated, tmp_path):
    history = [{"role": "user", "text": "y" * 500}] * 20
    store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
    model = Model([900] * 6 + [50_000], stated)
    run, _ = await turn(model, history=history, store=store)
    assert model.summaries and "[Cut" in results(model.seen[-1])[-1]
    assert (await testing.replay(await store.run(run.id))).result == "Done."


async def test_a_session_keeps_its_summary_from_run_to_run(tmp_path):
    store = desk.module("runtime.sqlite").SqliteStore(tmp_path / "runs.db")
    model = Model()
    handlers = [m.Read.handler(lambda size: "")]
    async with runtime.Runtime(handlers=handlers, provider=model, store=store) as rt:
        for number in range(14):
            run = rt.for_run(session="chat")
            await m.Clerk(run).run(message=f"Message {number}. " + "y" * 400)
        kept = (await store.session("chat")).messages
    assert len(model.summaries) == prefix_changes(model) == 1
    assert "We spoke." in model.seen[-1][0]["text"] and len(kept) == 2 * 14 + 1


def test_a_text_file_is_cut_and_a_picture_is_not():
    data = b64encode("é".encode() * 500).decode()
    files = [
        {"name": "f", "media_type": t, "data": data} for t in ("text/csv", "image/png")
    ]
    text, picture = cut_result({"text": "{}", "files": files}, 202)["files"]
    assert b64decode(text["data"]).decode().startswith("é" * 50 + "\n[Cut")
    assert picture == files[1]
