"""A Python that has made the slow imports, and forks for each program that it is given.

    python -P fork_server.py LISTENING_DESCRIPTOR

It ends with its standard input. `forking.py` is its client.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import socket
import sys
import threading
import traceback
from contextlib import suppress

SLOW_IMPORTS = [
    *("argparse", "asyncio", "concurrent.futures.thread", "decimal", "sqlite3"),
    *("aiohttp", "black", "msgspec", "mypy.main", "pytest"),
    *("tbc.build.compiling", "tbc.build.emission", "tbc.commands.run"),
]


def warm_up():
    gc.set_threshold(50_000)
    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    from tbc.build.analysis import analyse
    from tbc.emit import emit

    emit(analyse({"m.tb": b"module m\ntool T\n"}).program, {"m": "m.tb"})
    gc.freeze()


def serve(listener):
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            fork(attend_to, client)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def fork(work, client):
    if not (child := os.fork()):
        os._exit(work(client))
    return child


def attend_to(client):
    """Only a parent learns the status of a program that leaves by `exec` or `_exit`."""
    _, status = os.waitpid(fork(do_job, client), 0)
    client.send(b"%d" % os.waitstatus_to_exitcode(status))
    return 0


def do_job(client):
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    arguments, folder, environment = json.loads(client.makefile("rb").readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    status = exit_status_of(arguments)
    # As Python ends, but for taking its modules apart.
    threading._shutdown()
    atexit._run_exitfuncs()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError):
            stream.flush()
    return status


def exit_status_of(arguments):
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            sys.path.insert(0, os.path.dirname(script := os.path.abspath(arguments[0])))
            runpy.run_path(script, run_name="__main__")
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return exit.code or 0
        print(exit.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    warm_up()
    serve(socket.socket(fileno=int(sys.argv[1])))
