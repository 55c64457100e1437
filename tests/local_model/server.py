"""A real model for tests: llama.cpp serving SmolLM2 on the loopback interface."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests import components

MODEL = components.FOLDER / "smol-135m.gguf"
TEMPLATE = Path(__file__).with_name("tools.jinja")
INSTALL_SERVER = "micromamba create -y -p .components/llama -c conda-forge llama.cpp"
MAKE_MODEL = "uv run tests/local_model/make_model.py .components/smol-135m.gguf"


@contextmanager
def llama_server(folder, key, window=4096):
    """Yield the base URL of a server that demands `key`. Its log goes in `folder`."""
    program = components.program("llama-server", INSTALL_SERVER)
    components.need(MODEL.exists(), MAKE_MODEL)
    command = [program, "--model", MODEL, "--chat-template-file", TEMPLATE]
    command += ["--host", "127.0.0.1", "--port", "0", "--api-key", key]
    command += ["--offline", "--no-ui", "-c", str(window), "-np", "1", "-t", "1"]
    # conda-forge's build has no instructions for 16-bit floats, and MKL's threads spin.
    command += ["--flash-attn", "off", "-ctk", "f32", "-ctv", "f32", "--no-warmup"]
    environment = os.environ | {"MKL_NUM_THREADS": "1"}
    log = folder / "llama.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, env=environment
        ) as process,
    ):
        try:
            yield _address(process, log) + "/v1"
        finally:
            process.kill()


def _address(process, log):
    """The server names its port once the model is loaded."""
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(rb"listening on (http://[\d.:]+)\s", log.read_bytes()):
            return found[1].decode()
        time.sleep(0.05)
    raise AssertionError(f"llama-server did not start:\n{log.read_bytes()[-2000:]}")
