"""Thinking, and a call written as text, are never an answer, nor streamed as one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime_support.deciding.prose import (
    AnswerFilter,
    is_written_call,
    without_thinking,
)
from tests.runtime.support import program

m, runtime, testing = program("""\
module m

tool Ship
    takes crate as Text
    gives Text

agent Clerk
    takes message as Text
    gives Text
    responsibility "Ship."
    uses Ship

agent Runner
    responsibility "Ship."
    uses Ship
""")
TOOLS = [{"name": "Ship"}, {"name": "give"}]
CALL = json.dumps({"name": "Ship", "arguments": {"crate": "c1"}}, indent=1)
WRITTEN_CALLS = [
    CALL,
    f"[{CALL}]",
    f"```json\n{CALL}\n```",
    f"<tool_call>\n{CALL}\n</tool_call>",
    '{"name": "Invented", "arguments": {}}',
    '{"type": "function", "name": "give", "parameters": {"result": "Done."}}',
    '[TOOL_CALLS]Ship[ARGS]{"crate": "c1"}',
    "<function=Ship><parameter=crate>c1</parameter></function>",
    'Ship(crate="c1")',
    '[Ship(crate="c1")]',
]
ANSWERS = [
    '{"name": "Ada", "arguments_won": 3}',
    "Ship (the tool) is down, and 1 < 2 [really] {so}.",
    "Qwen writes `<tool_call>`, after <think>a thought</think>.",
    "<thinker> is no tag",
    "Shipped.",
]


def filtered(text, size):
    shown, thought = [], []
    take = AnswerFilter(TOOLS, shown.append, thought.append)
    for start in range(0, len(text), size):
        take(text[start : start + size])
    return "".join(shown), "".join(thought)


@pytest.mark.parametrize("size", [1, 4, 999])
@pytest.mark.parametrize("call", WRITTEN_CALLS)
def test_no_part_of_a_written_call_is_streamed(call, size):
    assert is_written_call(call, TOOLS)
    assert filtered(call, size) == ("", "")


def test_a_call_after_prose_is_one_too():
    assert is_written_call(f"I will ship it.\n{CALL}", TOOLS)
    assert filtered(f"I will ship it.\n{CALL}", 3)[0] == "I will ship it.\n"


@pytest.mark.parametrize("answer", ANSWERS)
def test_an_answer_that_only_resembles_either_is_kept(answer):
    assert not is_written_call(answer, TOOLS) and without_thinking(answer) == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("\n<think>a < b</think>\n\n<thinking></thinking> Hello.", "Hello."),
        ("<think>It never ends", ""),
        ("The template opened it.\n</think>\n\nHello.", "Hello."),
    ],
)
def test_thinking_is_taken_off(text, answer):
    assert without_thinking(text) == answer


FRAGMENTS = st.sampled_from(["<think>", "</think>", "<", "th", " ", "a", "{", "`"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(FRAGMENTS).map("".join), st.integers(1, 9))
def test_what_is_streamed_begins_the_answer_however_it_is_cut(text, size):
    assert without_thinking(text).startswith(filtered(text, size)[0])


class Streaming:
    """A host's own provider, which streams each text two characters at a time."""

    def __init__(self, *replies):
        self.replies = list(replies)

    async def complete(self, request):
        reply = self.replies.pop(0)
        text = reply.get("text", "") if request.on_text else ""
        for start in range(0, len(text), 2):
            request.on_text(text[start : start + 2])
        return reply


async def test_any_providers_thinking_is_streamed_as_reasoning_and_a_slip_asked_again():
    shipped, events = [], []
    model = Streaming({"text": CALL}, {"text": "<think>Be brief.</think>\nHello {x}."})
    rt = runtime.Runtime(
        handlers=[m.Ship.handler(lambda crate: shipped.append(crate))], provider=model
    )
    run = rt.for_run(stream=True, trace=events.append)
    assert await m.Clerk(run).run(message="Hi.") == "Hello {x}."
    streamed = {
        kind: "".join(event.text for event in events if event.kind == kind)
        for kind in ("text", "reasoning")
    }
    assert streamed == {"text": "Hello {x}.", "reasoning": "Be brief."}
    assert shipped == [] and [e.kind for e in events].count("refusal") == 1


@pytest.mark.parametrize("reply", [{"text": CALL}, {"finish": "broken"}])
async def test_a_slip_is_not_the_silence_that_ends_an_agent(reply):
    handlers = [m.Ship.handler(lambda crate: "sent")]
    rt = runtime.Runtime(handlers=handlers, provider=Streaming(*[reply] * 3))
    with pytest.raises(runtime.ProviderError, match="3 replies in a row"):
        await m.Runner(rt).run()
