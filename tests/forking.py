"""Run a program to its end. Where it can be, Python is forked and not started.

So `python -m NAME` and `python SCRIPT` find much imported already. To test how Python
starts or ends, or what it imports, give it a flag such as `-c` or `-W`.
"""

import atexit
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock

from tests.packages import session_folder
from tests.scratch import taking_turns

TIMEOUT = 600
_READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ")
_starting = Lock()


def run(command, *, cwd=None, stdin=b"", **variables):
    """The exit status and both outputs, as bytes. A string is a shell's command."""
    if "mypy" in command[1:5] and not isinstance(command, str):
        with taking_turns("mypy"):  # All share one cache.
            return _run(command, cwd, stdin, variables)
    return _run(command, cwd, stdin, variables)


def _run(command, cwd, stdin, variables):
    environment, is_line = os.environ | variables, isinstance(command, str)
    command = command if is_line else [str(word) for word in command]
    if not is_line and _can_fork(command, environment):
        return _forked([command[1:], os.path.abspath(cwd or "."), environment], stdin)
    done = subprocess.run(
        command,
        shell=is_line,
        cwd=cwd,
        env=environment,
        input=stdin,
        capture_output=True,
        timeout=TIMEOUT,
    )
    return done.returncode, done.stdout, done.stderr


def _can_fork(command, environment):
    if sys.platform != "linux" or command[0] != sys.executable:
        return False
    if command[1] != "-m" and not command[1].endswith(".py"):
        return False
    with _starting:
        return _start_up_settings(environment) == _server()[1]


def _start_up_settings(environment):
    return {k: v for k, v in environment.items() if k.startswith(_READ_AT_START)}


def _forked(job, stdin):
    with ExitStack() as stack:
        streams = [stack.enter_context(TemporaryFile(buffering=0)) for _ in range(3)]
        streams[0].write(stdin)
        streams[0].seek(0)
        child = stack.enter_context(socket.socket(socket.AF_UNIX))
        child.settimeout(TIMEOUT)
        child.connect(_server()[0])
        socket.send_fds(child, [b" "], [stream.fileno() for stream in streams])
        child.sendall(json.dumps(job).encode() + b"\n")
        status = int(child.recv(16))
        for stream in streams:
            stream.seek(0)
        _, out, err = (stream.read() for stream in streams)
    return status, out, err


@cache
def _server():
    """Its address, and the settings that it started with."""
    address = str(session_folder() / "forks")
    program = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        server = subprocess.Popen(
            [*program, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
    atexit.register(server.communicate)
    return address, _start_up_settings(os.environ)
