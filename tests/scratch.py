"""One folder for a whole run of the tests, which its workers share.

It holds their temporary files, in memory where there is room: no test cuts the power,
so a sync to disk proves nothing. Set `TMPDIR` to have them kept there instead.
"""

import atexit
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

_MEMORY = "/dev/shm"
_BYTES_NEEDED = 4 << 30


def _memory_will_do():
    if "TMPDIR" in os.environ or not os.access(_MEMORY, os.W_OK):
        return False
    can_run_programs = not os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC
    return can_run_programs and shutil.disk_usage(_MEMORY).free > _BYTES_NEEDED


def begin():
    """Make the folder, unless this process is a worker and has been given one."""
    if "TBC_SCRATCH" in os.environ:
        return
    in_memory = _memory_will_do()
    folder = tempfile.mkdtemp(prefix="tbc-", dir=_MEMORY if in_memory else None)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["TBC_SCRATCH"] = folder
    if in_memory:
        os.environ["TMPDIR"] = tempfile.tempdir = folder


def shared(name):
    return Path(os.environ["TBC_SCRATCH"], name)


@contextmanager
def taking_turns(name):
    """Gives the shared path of this name, to one worker at a time."""
    with closing(sqlite3.connect(shared(f"{name}.lock"), timeout=600)) as lock:
        lock.execute("BEGIN IMMEDIATE")  # A lock that every system has.
        yield shared(name)
