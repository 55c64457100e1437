"""Who is driving which run: one locked byte a run, in a file beside the database.

The operating system frees a dead process's locks at once, and a forked child does not
inherit them. POSIX gives a lock to the whole process, and drops them all when any
descriptor of the file closes. So a process opens the file once, and keeps its own list
of what it holds, which its threads, stores and generated packages all share.
"""

import errno
import os
import sys
import threading
from _thread import LockType
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from ..errors import StoreError
from .records import open_private

if sys.platform == "win32":
    import msvcrt

    def _take(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _free(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_UNLCK, 1)

    def _test(file: int) -> None:
        _take(file)
        _free(file)

else:

    def _take(file: int) -> None:
        os.lockf(file, os.F_TLOCK, 1)

    def _free(file: int) -> None:
        os.lockf(file, os.F_ULOCK, 1)

    def _test(file: int) -> None:
        os.lockf(file, os.F_TEST, 1)


# By path: the descriptor, and the bytes that this process has locked.
_Files = dict[str, tuple[int, set[int]]]
# Each package has its own copy of this module, so what they share lives in `sys`.
# Packages built by other versions read it too: a new shape needs a new name.
_BY_PROCESS: dict[int, tuple[LockType, _Files]] = vars(sys).setdefault(
    "_tbc_run_locks", {}
)


def of_this_process() -> tuple[LockType, _Files]:
    pid = os.getpid()
    return _BY_PROCESS.get(pid) or _BY_PROCESS.setdefault(pid, (threading.Lock(), {}))


class RunLocks:
    def __init__(self, path: str) -> None:
        self._path = path

    def acquire(self, run_id: str) -> bool:
        try:
            with self._at(run_id) as (file, byte, held):
                if byte in held:
                    return False
                _take(file)
                held.add(byte)
                return True
        except _Taken:
            return False

    def release(self, run_id: str) -> None:
        with self._at(run_id) as (file, byte, held):
            held.discard(byte)
            _free(file)

    def is_held(self, run_id: str) -> bool:
        try:
            with self._at(run_id) as (file, byte, held):
                _test(file)
                return byte in held
        except _Taken:
            return True

    @contextmanager
    def _at(self, run_id: str) -> Iterator[tuple[int, int, set[int]]]:
        # 40 bits is an offset that every file system allows. The file stays empty.
        byte = int.from_bytes(sha256(run_id.encode()).digest()[:5])
        mutex, files = of_this_process()
        with mutex:
            file, held = files.get(self._path) or (self._open(), set())
            try:
                os.lseek(file, byte, os.SEEK_SET)
                yield file, byte, held
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    raise _Taken from None
                raise self._failure(error) from error
            finally:
                if held:
                    files[self._path] = file, held
                else:
                    files.pop(self._path, None)
                    os.close(file)

    def _open(self) -> int:
        try:
            return open_private(self._path, os.O_RDWR | os.O_CREAT)
        except OSError as error:
            raise self._failure(error) from error

    def _failure(self, error: OSError) -> StoreError:
        return StoreError(f"cannot lock {self._path}: {error.strerror}")


class _Taken(Exception):
    """Another process holds the byte."""
