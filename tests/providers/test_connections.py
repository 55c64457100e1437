"""One provider serves any number of loops and threads, and cleans up after itself."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.providers.seam import Ask
from tests.providers.server import PATIENCE, Says


def together(count):
    """Turns that are answered only once all of them have been asked."""
    barrier = threading.Barrier(count, timeout=PATIENCE)
    return [lambda: Says(str(barrier.wait()))] * count


def test_threads_share_a_provider(chat):
    chat.play(*together(4))
    provider = chat.provider()
    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(asyncio.run, [provider.complete(Ask()) for _ in range(4)])
    assert sorted(reply["text"] for reply in replies) == ["0", "1", "2", "3"]


async def test_more_than_a_hundred_requests_are_in_flight_at_once(chat):
    chat.play(*together(110))
    provider = chat.provider()
    replies = await asyncio.gather(*(provider.complete(Ask()) for _ in range(110)))
    assert len({reply["text"] for reply in replies}) == 110


async def test_a_connection_is_kept_until_its_last_user_closes(server, on_text):
    server.play(*[Says("Hi.")] * 4)
    first, second = server.provider(), server.provider()
    for provider in (first, second):
        await provider.complete(Ask(on_text=on_text))
    await first.aclose()
    await second.complete(Ask(on_text=on_text))
    assert len({sent.port for sent in server.received}) == 1
    await second.aclose()
    assert await asyncio.to_thread(server.hung_up.wait, PATIENCE)
    assert (await second.complete(Ask()))["text"] == "Hi."


async def test_closing_does_not_break_a_request_in_flight(chat):
    provider, loop = chat.provider(), asyncio.get_running_loop()

    def close_then_answer():
        asyncio.run_coroutine_threadsafe(provider.aclose(), loop).result(PATIENCE)
        return Says("Hi.")

    chat.play(close_then_answer)
    assert (await provider.complete(Ask()))["text"] == "Hi."


SCRIPT = """
import asyncio, gc, sys, threading
from runtime_support.providers import OpenAI
from tests.providers.seam import Ask

async def ask(provider=None):
    provider = provider or OpenAI("m", base_url=sys.argv[1])
    print((await provider.complete(Ask()))["text"], end="")

shared = OpenAI("m", base_url=sys.argv[1])
assert "aiohttp" not in sys.modules
"""
ENDINGS = {
    "runs in a row": "asyncio.run(ask(shared)); gc.collect(); asyncio.run(ask(shared))",
    "dropped providers": "asyncio.run(ask()); gc.collect(); asyncio.run(ask())",
    "loop left open": """
loop = asyncio.new_event_loop()
for _ in range(2):
    loop.run_until_complete(ask(shared))
""",
    "daemon thread": """
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
for _ in range(2):
    asyncio.run_coroutine_threadsafe(ask(shared), loop).result()
""",
    "loops closed by hand": """
import warnings
# Only the loop could have closed its sockets.
warnings.filterwarnings("ignore", "unclosed (transport|<socket)")
for _ in range(2):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(ask(shared))
    loop.close()
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_script_that_closes_nothing_exits_without_warnings(chat, ending):
    chat.play(Says("a"), Says("b"))
    warnings = ["-W", "error", "-W", "ignore:unclosed event loop"]
    done = subprocess.run(
        [sys.executable, *warnings, "-c", SCRIPT + ENDINGS[ending], chat.url],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        timeout=PATIENCE,
    )
    assert (done.stdout, done.stderr, done.returncode) == (b"ab", b"", 0)
