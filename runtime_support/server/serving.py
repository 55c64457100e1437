"""Runs a `Server` on uvicorn until it is told to stop."""

from __future__ import annotations

import signal
import socket
from math import ceil
from sys import maxsize
from types import FrameType
from typing import TYPE_CHECKING

from ..errors import SetupError

if TYPE_CHECKING:
    from .app import Server

HOST, PORT = "127.0.0.1", 8000
_WAITING_CONNECTIONS = 4096


async def serve(server: Server, *, host: str = HOST, port: int = PORT) -> None:
    """Serve until SIGINT or SIGTERM, then shut down gracefully and return."""
    import uvicorn

    from ..cli.output import say

    class Graceful(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # uvicorn ends the lifespan only when connections have closed, and an event
            # stream would keep its own open.
            server.stop()
            await super().shutdown(sockets)

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            # uvicorn's raises the signal again, before the caller can close its store.
            self.should_exit = True
            signal.signal(sig, signal.SIG_DFL)  # a second one ends it at once

    config = uvicorn.Config(
        server,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        backlog=_WAITING_CONNECTIONS,
        timeout_graceful_shutdown=ceil(min(server.shutdown_seconds, maxsize)),
    )
    web = Graceful(config)
    with _listen(host, port) as listener:
        async with server.lifespan():
            address, port = listener.getsockname()[:2]
            address = f"[{address}]" if ":" in address else address
            say(f"serving on {(url := f'http://{address}:{port}')}")
            for line in server.offers(url):
                say(f"  {line}")
            await web.serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Before any run is driven, so that a port in use stops a start cleanly."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise SetupError(f"cannot listen on {host}:{port}: {error}") from None
    # asyncio sets this only on sockets that it made. Without it a reply takes 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
