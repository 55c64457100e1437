"""Which failures are retried and after how long, and which need a person."""

import asyncio
import gzip
import json
import socket
import time
from email.utils import formatdate
from itertools import chain, repeat

import pytest

from runtime_support.errors import ContextTooLong, ProviderError, SetupError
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
        error(200, "You have exceeded the token limit", code="rate_limit_exceeded"),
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
        (Http(415, {"error": "No good."}), "No good"),
        (error(403, "Your input was flagged"), "flagged"),
        # Of `ResponseError.code` in the `openai` package.
        (error(200, code="misalignment_policy_violation"), "answered 400"),
        (error(200, code="image_parse_error"), "answered 400"),
        (error(404, "No endpoints found that support image input"), "image input"),
        (error(200, code="422"), "answered 422"),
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
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "credit"),
        (error(429, type="exceeded_current_quota_error"), "credit"),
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


def through_openrouter(message):
    raw = json.dumps({"error": {"message": message}})
    return error(400, "Provider returned error", code=400, metadata={"raw": raw})


async def test_a_gateways_inner_reason_is_shown(chat):
    failed = await failure(chat, through_openrouter("Tool names must be unique."))
    assert "Provider returned error: Tool names must be unique" in str(failed)


@pytest.mark.parametrize(
    ("response", "window"),
    [
        (error(400, "Your input is large.", code="context_length_exceeded"), None),
        (error(400, "This model's maximum context length is 8192 tokens."), 8192),
        (error(400, "prompt is too long: 215000 tokens > 200000 maximum"), 200_000),
        (
            error(
                400,
                "request (900 tokens) exceeds the available context size (512 tokens)",
            ),
            512,
        ),
        (
            error(
                400,
                "The input token count (9000) exceeds the tokens allowed (4096).",
            ),
            4096,
        ),
        (error(500, "input (900 tokens) is larger than the max context size"), None),
        (error(400, "invalid params, context window exceeds limit"), None),
        (through_openrouter("prompt is too long"), None),
        (Http(413, b"<html>Request Entity Too Large</html>"), None),
        (stream({"type": "error", "error": {"code": "context_length_exceeded"}}), None),
    ],
    ids=lambda value: "",
)
async def test_a_refusal_for_length_is_known_and_its_window_learnt(
    server, response, window
):
    server.play(response)
    provider = server.provider()
    with pytest.raises(ContextTooLong):
        await provider.complete(Ask())
    assert provider.context_tokens == window


@pytest.mark.parametrize(
    "words",
    [
        "Your credit balance is too low",
        "API key not valid",
        "x is not a valid model",
        "insufficient_quota model_not_found tool_use_failed",
        "prompt is too long",
        "use /v1/responses and max_completion_tokens",
        "try again in 9999s",
    ],
)
async def test_no_error_is_classified_by_what_a_model_wrote(chat, words):
    for response in [
        error(400, "Bad request.", failed_generation=words),
        error(400, f"Invalid value: '{words}'."),
        error(400, f'1 validation error: {{"input": "{words}"}}'),
        error(403, "Refused.", metadata={"flagged_input": words}),
        Http(422, {"detail": [{"loc": ["body", "messages"], "input": words}]}),
    ]:
        assert (await failure(chat, response)).unavailable is False
    assert (await failure(chat, error(500, f"Failed on '{words}'"))).retry_after < 1


@pytest.mark.parametrize(
    "response",
    [
        # Groq's, as `_GroqToolUseFailedError` in pydantic-ai records it.
        error(400, code="tool_use_failed", failed_generation="insufficient_quota"),
        stream({"error": {"code": "tool_use_failed", "message": "Failed."}}),
        error(500, "Failed to parse input at pos 3: API key not valid"),
        Says("Done!", finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
        Says("Done!", finish="tool_calls"),
        Http(
            body={
                "choices": [
                    {
                        "finish_reason": "error",
                        "native_finish_reason": "UNEXPECTED_TOOL_CALL",
                    }
                ]
            }
        ),
    ],
    ids=lambda response: "",
)
async def test_a_call_that_the_server_could_not_read_is_the_models_slip(chat, response):
    chat.play(response)
    reply = await chat.provider().complete(Ask())
    assert reply["finish"] == "broken" and "text" not in reply


@pytest.mark.parametrize(
    ("reason", "finish"),
    [("sensitive", "refused"), ("model_context_window_exceeded", "too_long")],
)
async def test_half_an_answer_is_never_taken_for_the_whole(chat, reason, finish):
    """Z.ai's reasons, as `models/zai.py` in pydantic-ai 2.85 has them."""
    chat.play(Says("Pay the", finish=reason))
    assert (await chat.provider().complete(Ask()))["finish"] == finish
    assert (await failure(chat, Says("Pay the", finish="network_error"))).retry_after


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
    assert last.unavailable and last.retry_after is None and "attempt 3" in str(last)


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
    response = Http(headers={"content-type": kind}, chunks=endless)
    failed = await failure(server, response, max_reply_bytes=10**6)
    assert "max_reply_bytes (1,000,000)" in str(failed) and failed.retry_after is None


async def test_the_longest_reply_that_a_model_streams_is_within_the_cap(chat):
    framing = b": " + b"x" * 300 * 1000 + b"\n\n"  # that of a thousand tokens
    chat.play(stream(*[framing] * 128, *chat.vendor.events(Says("Hi."), {})))
    assert (await chat.provider().complete(Ask()))["text"] == "Hi."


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
