"""A Python process that starts its slow imports now, and is given its one job later."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Self


class Standby:
    """`script` imports what it needs, and then reads its job from standard input."""

    def __init__(self, script: str) -> None:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MYPY")}
        self._process = subprocess.Popen(
            # -P: files in the user's current folder must not stand in for modules.
            [sys.executable, "-P", "-X", "utf8", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self, job: bytes) -> None:
        assert self._process.stdin
        # If it has died, `finish` gives the reason.
        with suppress(BrokenPipeError), self._process.stdin as pipe:
            pipe.write(job)

    def finish(self) -> tuple[int, bytes]:
        """Its exit status, and all that it printed."""
        assert self._process.stdout
        with self._process.stdout as pipe:
            printed = pipe.read()
        return self._process.wait(), printed

    def stop(self) -> None:
        with self._process:
            self._process.kill()
