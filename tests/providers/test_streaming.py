"""A Text answer reaches the host in pieces, once, and as it arrives."""

import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime_support.errors import ProviderError
from runtime_support.providers.listener import Listener
from tests.providers.seam import Ask
from tests.providers.server import PATIENCE, Says, event_bytes, stream

ANSWER = 'Line "one"\n\\ 世界 😀 end'
STREAMED = {"stream_options": {"include_usage": True}}


def gives(result, **more):
    return Says(calls=[("g", "give", json.dumps({"result": result}))], **more)


async def heard(provider):
    pieces = []
    await provider.complete(Ask(on_text=pieces.append))
    return pieces


@pytest.mark.parametrize("says", [Says(ANSWER), gives(ANSWER, text="\n\n", piece=1)])
async def test_pieces_add_up_to_the_answer(server, says):
    server.play(says)
    pieces = await heard(server.provider())
    assert "".join(pieces) == ANSWER and len(pieces) > 5 and all(pieces)


async def test_pieces_of_a_json_decision(chat):
    decision = {"name": "give", "arguments": {"result": ANSWER}}
    chat.play(Says(json.dumps(decision, indent=2)))
    chat.play(Says(json.dumps(decision | {"name": "LookUp"})))
    provider = chat.provider(decisions="json")
    pieces = await heard(provider)
    assert "".join(pieces) == ANSWER and len(pieces) > 5
    assert await heard(provider) == []


async def test_a_piece_arrives_before_the_reply_ends(server):
    seen, in_time = threading.Event(), []
    events = server.vendor.events(gives("x" * 60), STREAMED)
    events.insert(len(events) // 2, lambda: in_time.append(seen.wait(PATIENCE)))
    server.play(stream(*events))
    await server.provider().complete(Ask(on_text=lambda piece: seen.set()))
    assert in_time == [True]


@pytest.mark.parametrize(
    "calls",
    [
        [("a", "LookUp", '{"result": "private"}')],
        [("a", "give_up", '{"reason": "private"}')],
        [("a", "give", '{"result": {"result": "private"}}')],
        [("a", "give", '{"result": ""}'), ("b", "give", '{"result": "second"}')],
    ],
)
async def test_nothing_else_is_reported(server, calls):
    server.play(Says(calls=calls, thinking="private"))
    assert await heard(server.provider()) == []


async def test_reasoning_is_reported_apart(server):
    server.play(gives("Hello.", thinking="A greeting, then."))
    pieces = []
    await server.provider().complete(Ask(on_reasoning=pieces.append))
    assert "".join(pieces) == "A greeting, then." and len(pieces) > 1


async def test_events_survive_comments_crlf_and_any_cut(server):
    events = server.vendor.events(Says(ANSWER, piece=9), STREAMED)
    wire = b": keep-alive\n\n".join(map(event_bytes, events))
    wire = wire.replace(b', "index"', b',\ndata:"index"').replace(b"\n", b"\r\n")
    server.play(stream(*(wire[i : i + 1] for i in range(len(wire)))))
    assert "".join(await heard(server.provider())) == ANSWER


async def test_a_stream_left_open_after_its_last_event_still_ends(server):
    server.play(stream(*server.vendor.events(Says("Hi."), STREAMED), server.hang))
    assert await heard(server.provider(timeout=PATIENCE / 2)) == ["Hi."]


@pytest.mark.parametrize("ending", [[], [None]], ids=["clean", "hung up"])
async def test_half_a_stream_is_no_reply(server, ending):
    events = server.vendor.events(Says(calls=[("c", "LookUp", "{}")]), STREAMED)
    server.play(stream(*events[:-3], *ending))
    with pytest.raises(ProviderError) as caught:
        await heard(server.provider())
    assert caught.value.retry_after


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(), st.booleans(), st.integers(1, 13))
def test_any_text_is_decoded_however_it_is_cut(text, ascii, size):
    arguments = json.dumps({"result": text, "other": "x"}, ensure_ascii=ascii)
    pieces = []
    answer = Listener(pieces.append)
    for piece in Says(piece=size).pieces(arguments):
        answer.json(piece)
    assert "".join(pieces) == text


@pytest.mark.parametrize("broken", [r"\x", r"\uZZZZ", r"\ud83d then", r"\ude00", "\0"])
def test_a_broken_escape_ends_the_pieces(broken):
    pieces = []
    answer = Listener(pieces.append)
    for character in '{"result": "ok' + broken + ' and much more text"}':
        answer.json(character)
    assert "".join(pieces) == "ok"
