"""One real Temporal server for the whole test session, with its limits lowered."""

import atexit
import os
import subprocess
import threading
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from tests.components import free_port, need, program

LIMITS = {
    "payload_bytes": 512 * 1024,
    "history_bytes": 4 * 1024 * 1024,
    "history_events": 512,
}
SETTINGS = {
    "limit.blobSize.error": LIMITS["payload_bytes"],
    "limit.blobSize.warn": LIMITS["payload_bytes"],
    "limit.historySize.error": LIMITS["history_bytes"],
    "limit.historyCount.error": LIMITS["history_events"],
    "limit.memoSize.error": 40 * 1024,  # Temporal Cloud's
    # A closed workflow is deleted only after the next of these.
    "history.transferProcessorUpdateAckInterval": '"0.2s"',
    "history.visibilityProcessorUpdateAckInterval": '"0.2s"',
    # These only save CPU.
    "system.forceSearchAttributesCacheRefreshOnRead": "false",
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
}


def address():
    """Start the server if it is not running, and say where it listens.

    To keep one between sessions, run this module and set TBC_TEMPORAL to what it says.
    """
    need(find_spec("temporalio"), "pip install temporalio")
    install = "micromamba create -p .components/temporal -c conda-forge temporalio-cli"
    return os.environ.get("TBC_TEMPORAL") or _started(program("temporal", install))


def new_queue():
    return f"queue-{os.urandom(4).hex()}"


@cache
def _started(temporal):
    port = free_port()
    command = [temporal, "server", "start-dev", "--headless", "--ip=127.0.0.1"]
    settings = [f"--dynamic-config-value={k}={v}" for k, v in SETTINGS.items()]
    server = subprocess.Popen(
        [
            *command,
            f"-p={port}",
            "--search-attribute=TbKeywords=KeywordList",
            *settings,
        ],
        env={
            **os.environ,
            "TEMPORAL_VERSION_CHECK_DISABLED": "1",
            "GOGC": "400",
            "GOMAXPROCS": "1",
        },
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


if __name__ == "__main__":
    print(address(), flush=True)
    with suppress(KeyboardInterrupt):
        threading.Event().wait()
