"""Which failures are retried and after how long, and which need a person."""

import asyncio
import gzip
import socket
import time
from email.utils import formatdate
from itertools import chain, repeat

import pytest

from runtime_support.errors import ProviderError, SetupError
from tests.providers.seam import Ask
from tests.providers.server import PATIENCE, Http, Says, stream


def error(status, message="It failed.", headers=None, **fields):
    return Http(status, {"error": {"message": message, **fields}}, headers or {})


async def failure(server, response, ask=None, kind=ProviderError, **options):
    server.play(response)
    before = len(server.received)
    with pytest.raises(kind) as caught:
        await server.provider(**options).complete(ask or Ask())
    assert len(server.received) == before + 1
    return caught.value


@pytest.mark.parametrize(
    "response",
    [
        *map(error, [408, 409, 429, 500, 503, 529]),
        error(400, headers={"x-should-retry": "true"}),
        error(429, "You exceeded your current quota, check your plan and billing"),
        error(200, type="overloaded_error"),
        error(200, code=502),
        stream({"type": "error", "error": {"type": "overloaded_error"}}),
        stream("not json"),
        Http(502, b"<html>\xff Bad gateway</html>"),
        Http(body=b"<html>Sign in</html>"),
        Http(body=b""),
        Http(body={}),
        Http(body=[]),
        Http(body={"choices": [], "content": None}),
        Http(body={"choices": [{"message": {}, "finish_reason": "error"}]}),
        Http(body=b'{"error": ' + b"[" * 10**5),
        Http(body=b"not gzip", headers={"content-encoding": "gzip"}),
        Http(chunks=[b'{"choices": [', None]),
        lambda: None,
    ],
    ids=lambda response: "",
)
async def test_a_passing_fault_asks_for_a_retry(server, response):
    assert 0.25 <= (await failure(server, response)).retry_after <= 0.5


@pytest.mark.parametrize(
    ("response", "says"),
    [
        (error(400, "Too long."), "answered 400: Too long"),
        (Http(422, {"message": "Bad field."}), "Bad field"),
        (Http(413, {"error": "Too big."}), "Too big"),
        (error(403, "Your input was flagged"), "flagged"),
        (error(500, headers={"x-should-retry": "false"}), "answered 500"),
        (error(429, headers={"retry-after": "3600"}), "a wait of 3600 s"),
        (error(400, "a\n\x1b[31mb" + "c" * 10**4), "a [31mb"),
    ],
)
async def test_a_lasting_fault_is_not_retried(server, response, says):
    failed = await failure(server, response)
    assert failed.retry_after is None
    assert says in str(failed) and len(str(failed)) < 1000


@pytest.mark.parametrize(
    ("response", "says"),
    [
        (error(401), "Check api_key"),
        (Http(400, [{"error": {"message": "API key not valid."}}]), "Check api_key"),
        (error(200, type="authentication_error"), "Check api_key"),
        (error(403), "permissions"),
        (error(404), "model's name"),
        (error(400, code="model_not_found"), "model's name"),
        (error(402), "credit"),
        (error(429, code="insufficient_quota"), "credit"),
        (error(429, code="project_spend_limit_exceeded"), "credit"),
        (error(400, "Your credit balance is too low"), "credit"),
        (stream({"type": "error", "error": {"type": "billing_error"}}), "credit"),
    ],
)
async def test_a_fault_of_the_set_up_says_what_to_check(server, response, says):
    assert says in str(await failure(server, response, kind=SetupError))


@pytest.mark.parametrize(
    ("response", "wait"),
    [
        (error(429, headers={"retry-after-ms": "1500", "retry-after": "9"}), 1.5),
        (error(429, "Try again in 3s", {"retry-after": "9"}), 9),
        (error(429, "Try again in 3s", {"retry-after": "nan"}), 3),
        (error(429, "Try again in 3s", {"retry-after": "-1"}), 3),
        (error(429, headers={"retry-after": "0"}), 0),
        (error(429, headers={"retry-after": formatdate(0, usegmt=True)}), 0),
        (error(429, "Please try again in 1m2.5s."), 62.5),
        (error(429, "Please try again in 20ms."), 0.02),
        (error(429, "Please retry after 6 seconds."), 6),
        (Http(429, [{"error": {"details": [{"retryDelay": "7s"}]}}]), 7),
    ],
)
async def test_the_wait_comes_from_headers_then_the_body(chat, response, wait):
    assert (await failure(chat, response)).retry_after == wait


async def test_the_wait_may_be_a_date(chat):
    headers = {"retry-after": formatdate(time.time() + 100, usegmt=True)}
    assert 30 < (await failure(chat, error(503, headers=headers))).retry_after <= 100


async def test_backoff_doubles_with_jitter_until_the_last_attempt(chat):
    for attempt, longest in [(1, 1), (2, 2), (5000, 8)]:
        ask = Ask(attempt=attempt)
        failed = [await failure(chat, error(500), ask, max_retries=9999) for _ in "ab"]
        waits = {each.retry_after for each in failed}
        assert len(waits) == 2 and all(longest / 2 <= w <= longest for w in waits)
    last = await failure(chat, error(500), Ask(attempt=2))
    assert last.retry_after is None and "attempt 3" in str(last)


async def test_an_unreachable_server_is_named(chat):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        with pytest.raises(ProviderError, match=f"{url}.* could not be reached") as e:
            await chat.provider(base_url=url).complete(Ask())
    assert e.value.retry_after


async def test_the_timeout_covers_the_headers_and_the_body(server):
    for response in (server.hang, stream(b": waiting\n\n", server.hang)):
        server.play(response)
        with pytest.raises(ProviderError, match=r"over 0\.2 s \(timeout\)") as caught:
            await server.provider(timeout=0.2).complete(Ask())
        assert caught.value.retry_after


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_an_endless_reply_is_cut(server, kind):
    endless = chain([b"data: "], repeat(b"x" * 65536))
    failed = await failure(server, Http(headers={"content-type": kind}, chunks=endless))
    assert "max_reply_bytes (16,777,216)" in str(failed) and failed.retry_after is None


async def test_the_cap_counts_events_together_and_bytes_after_decompression(server):
    bomb = Http(body=gzip.compress(b" " * 10**6), headers={"content-encoding": "gzip"})
    for response in (Says("x" * 1000), bomb):
        ask = Ask(on_text=lambda piece: None)
        failed = await failure(server, response, ask, max_reply_bytes=5000)
        assert "max_reply_bytes (5,000)" in str(failed)


async def test_an_endless_error_is_cut(chat):
    endless = Http(503, chunks=repeat(b"x" * 4096))
    assert "answered 503" in str(await failure(chat, endless))


async def test_cancelling_leaves_no_task(server):
    server.play(stream(*server.vendor.events(Says("Some words"), {})[:-3], server.hang))
    begun = asyncio.Event()
    ask = Ask(on_text=lambda piece: begun.set())
    task = asyncio.create_task(server.provider().complete(ask))
    await asyncio.wait_for(begun.wait(), PATIENCE)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert asyncio.all_tasks() == {asyncio.current_task()}
