"""One real Temporal server for the whole test session."""

import atexit
import itertools
import os
import socket
import subprocess
import time
from functools import cache
from importlib.util import find_spec

from tests.components import need, program

_queues = itertools.count(1)


def address():
    """Start the server if it is not running, and say where it listens."""
    need(find_spec("temporalio"), "pip install temporalio")
    install = "micromamba create -p .components/temporal -c conda-forge temporalio-cli"
    return _started(program("temporal", install))


def new_queue():
    """Runs on one task queue know nothing of those on another."""
    return f"queue-{next(_queues)}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@cache
def _started(temporal):
    port = free_port()
    server = subprocess.Popen(
        [temporal, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"-p={port}"],
        env={**os.environ, "TEMPORAL_VERSION_CHECK_DISABLED": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    atexit.register(server.wait)
    atexit.register(server.kill)
    where, deadline = f"127.0.0.1:{port}", time.monotonic() + 120
    ready = [temporal, "workflow", "count", "--address", where]
    while subprocess.run(ready, capture_output=True).returncode:
        assert server.poll() is None and time.monotonic() < deadline
        time.sleep(0.1)
    return where
