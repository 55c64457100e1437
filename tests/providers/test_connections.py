"""One provider serves any number of loops and threads, and cleans up after itself."""

import asyncio
import os
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme

from runtime_support import connections
from runtime_support.errors import ProviderError
from tests.providers.seam import Ask
from tests.providers.server import PATIENCE, Says, Server
from tests.providers.vendors import Chat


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


async def test_a_connection_is_kept_until_its_last_user_closes(server):
    server.play(*[Says("Hi.")] * 4)
    first, second = server.provider(), server.provider()
    for provider in (first, second):
        await provider.complete(Ask())
    await first.aclose()
    await second.complete(Ask())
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

async def ask(provider=None, on_text=None):
    provider = provider or OpenAI("m", base_url=sys.argv[1])
    print((await provider.complete(Ask(on_text=on_text)))["text"], end="")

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


def run_script(ending, server, **variables):
    server.play(Says("a"), Says("b"))
    warnings = ["-W", "error", "-W", "ignore:unclosed event loop"]
    done = subprocess.run(
        [sys.executable, *warnings, "-c", SCRIPT + ending, server.url],
        cwd=Path(__file__).parents[2],
        env=os.environ | variables,
        capture_output=True,
        timeout=PATIENCE,
    )
    return done.stdout, done.stderr, done.returncode


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_script_that_closes_nothing_exits_without_warnings(chat, ending):
    assert run_script(ENDINGS[ending], chat) == (b"ab", b"", 0)


@pytest.fixture
def secure(tmp_path):
    """A server under a private authority, whose certificate is in `authority.pem`."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with Server(Chat(), tls) as server:
        yield server


async def test_an_untrusted_certificate_is_refused(secure):
    with pytest.raises(ProviderError, match="certificate verify failed") as caught:
        await secure.provider().complete(Ask())
    assert caught.value.retry_after is None and secure.received == []


def test_streams_over_tls_share_a_connection_and_exit_cleanly(secure, tmp_path):
    ending = """
import runtime_support.providers.endpoint as endpoint
endpoint.LINGER = 30  # The test machine may be busy.
async def main():
    for _ in range(2):
        await ask(shared, on_text=len)
asyncio.run(main())
"""
    trust = str(tmp_path / "authority.pem")
    assert run_script(ending, secure, SSL_CERT_FILE=trust) == (b"ab", b"", 0)
    assert len({sent.port for sent in secure.received}) == 1


async def test_connections_are_kept_alive(chat):
    chat.play(Says("Hi."))
    provider = chat.provider()
    await provider.complete(Ask())
    connector = (await connections.join(provider)).session.connector
    [[(protocol, _)]] = connector._conns.values()
    made = protocol.transport.get_extra_info("socket")
    assert made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
