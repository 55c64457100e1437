"""Locks on bytes of a file, which belong to one descriptor and die with its process.

Plain POSIX locks will not do. They belong to the process, and it loses them all when
any of its descriptors of the file closes: a handler need only read the folder.
"""

import errno
import os
import struct
import sys
import threading
import weakref
from functools import lru_cache
from hashlib import sha256

from ..durable.records import open_private

if sys.platform == "win32":
    import msvcrt

    FREE, SHARED, EXCLUSIVE = msvcrt.LK_UNLCK, msvcrt.LK_NBLCK, msvcrt.LK_NBLCK

    def _set(file: int, kind: int, start: int, length: int) -> None:
        os.lseek(file, start, os.SEEK_SET)
        msvcrt.locking(file, kind, length)

    def _is_free(file: int, byte: int) -> bool:
        _set(file, EXCLUSIVE, byte, 1)
        _set(file, FREE, byte, 1)
        return True

else:
    import fcntl

    FREE, SHARED, EXCLUSIVE = fcntl.F_UNLCK, fcntl.F_RDLCK, fcntl.F_WRLCK

    # "Open file description locks" in fcntl(2), with each system's `struct flock`.
    if sys.platform == "darwin":
        _SET, _GET = 90, 92

        def _flock(kind: int, start: int, length: int) -> bytes:
            return struct.pack("qqihh", start, length, 0, kind, os.SEEK_SET)

        def _kind(flock: bytes) -> int:
            return int(struct.unpack("qqihh", flock)[3])

    else:
        _SET, _GET = fcntl.F_OFD_SETLK, fcntl.F_OFD_GETLK

        def _flock(kind: int, start: int, length: int) -> bytes:
            return struct.pack("hhqqi0q", kind, os.SEEK_SET, start, length, 0)

        def _kind(flock: bytes) -> int:
            return int(struct.unpack_from("h", flock)[0])

    _packed = lru_cache(16)(_flock)  # each commit takes and frees the same byte

    def _set(file: int, kind: int, start: int, length: int) -> None:
        fcntl.fcntl(file, _SET, _packed(kind, start, length))

    def _is_free(file: int, byte: int) -> bool:
        return _kind(fcntl.fcntl(file, _GET, _flock(EXCLUSIVE, byte, 1))) == FREE


_TAKEN = (errno.EACCES, errno.EAGAIN)


class LockFile:
    """It opens on first use. Two of these exclude each other even in one process."""

    def __init__(self, path: str, flags: int = os.O_RDWR | os.O_CREAT) -> None:
        self._path = path
        self._flags = flags
        self._file: int | None = None

    def fileno(self) -> int:
        if self._file is None:
            self._file = open_private(self._path, self._flags)
            _OPEN.add(self)
        return self._file

    def take(self, kind: int, start: int, length: int = 1) -> bool:
        try:
            _set(self.fileno(), kind, start, length)
        except OSError as error:
            if self._file is None or error.errno not in _TAKEN:
                raise
            return False
        return True

    def free(self, start: int) -> None:
        _set(self.fileno(), FREE, start, 1)

    def is_taken(self, byte: int) -> bool:
        """By another."""
        try:
            return not _is_free(self.fileno(), byte)
        except OSError as error:
            if self._file is None or error.errno not in _TAKEN:
                raise
            return True

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    __del__ = close


_OPEN = weakref.WeakSet[LockFile]()


def _close_all() -> None:
    """Or a forked child would keep its parent's locks alive after a kill."""
    for file in list(_OPEN):
        file.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_all)

# Each run has a byte below this. 40 bits is an offset that every file system allows,
# and the file stays empty.
PAST_THE_RUNS = 1 << 40


class RunLocks:
    """Who is driving which run. A killed process frees its runs at once."""

    def __init__(self, path: str) -> None:
        self._file = LockFile(path)
        self._mutex = threading.Lock()
        self._held: set[int] = set()

    def acquire(self, run_id: str) -> bool:
        byte = _byte_of(run_id)
        with self._mutex:
            if byte in self._held or not self._file.take(EXCLUSIVE, byte):
                return False
            self._held.add(byte)
            return True

    def release(self, run_id: str) -> None:
        byte = _byte_of(run_id)
        with self._mutex:
            self._held.discard(byte)
            self._file.free(byte)

    def is_held(self, run_id: str) -> bool:
        byte = _byte_of(run_id)
        with self._mutex:
            return byte in self._held or self._file.is_taken(byte)

    def close(self) -> None:
        with self._mutex:
            if not self._held:
                self._file.close()


def _byte_of(run_id: str) -> int:
    return int.from_bytes(sha256(run_id.encode()).digest()[:5])
