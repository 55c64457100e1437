"""Tests' files are kept in memory, unless `TMPDIR` names a place for them.

No test cuts the power, so a sync to disk proves nothing, and they make many thousands.
"""

import atexit
import os
import shutil
import tempfile

_MEMORY = "/dev/shm"
_BYTES_NEEDED = 4 << 30


def keep_in_memory():
    if "TMPDIR" in os.environ or not os.access(_MEMORY, os.W_OK):
        return
    can_run_programs = not os.statvfs(_MEMORY).f_flag & os.ST_NOEXEC
    if can_run_programs and shutil.disk_usage(_MEMORY).free > _BYTES_NEEDED:
        folder = tempfile.mkdtemp(prefix="tbc-", dir=_MEMORY)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["TMPDIR"] = tempfile.tempdir = folder
