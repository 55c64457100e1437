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
from hashlib import sha256

from ..durable.records import open_private

if sys.platform == "win32":
    import msvcrt

    FREE, SHARED, EXCLUSIVE = msvcrt.LK_UNLCK, msvcrt.LK_NBLCK, msvcrt.LK_NBLCK
    _SET = 0

    def _flock(kind: int, start: int, length: int) -> tuple[int, int, int]:
        return kind, start, length

    def _fcntl(file: int, command: int, flock: tuple[int, int, int]) -> None:
        kind, start, length = flock
        os.lseek(file, start, os.SEEK_SET)
        msvcrt.locking(file, kind, length)

    def _is_free(file: int, byte: int) -> bool:
        _fcntl(file, _SET, _flock(EXCLUSIVE, byte, 1))
        _fcntl(file, _SET, _flock(FREE, byte, 1))
        return True

else:
    import fcntl

    FREE, SHARED, EXCLUSIVE = fcntl.F_UNLCK, fcntl.F_RDLCK, fcntl.F_WRLCK
    _fcntl = fcntl.fcntl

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

    def _is_free(file: int, byte: int) -> bool:
        return _kind(_fcntl(file, _GET, _flock(EXCLUSIVE, byte, 1))) == FREE


_TAKEN = (errno.EACCES, errno.EAGAIN)


class LockFile:
    """It opens on first use. Two of these exclude each other even in one process."""

    def __init__(self, path: str, flags: int = os.O_RDWR | os.O_CREAT) -> None:
        self._path = path
        self._flags = flags
        self.descriptor: int | None = None

    def fileno(self) -> int:
        if self.descriptor is None:
            self.descriptor = open_private(self._path, self._flags)
            _OPEN.add(self)
        return self.descriptor

    def take(self, kind: int, start: int, length: int = 1) -> bool:
        """A lock that lasts until the file is closed."""
        return Lock(self, kind, start, length).take()

    def is_taken(self, byte: int) -> bool:
        """By another."""
        file = self.fileno()
        try:
            return not _is_free(file, byte)
        except OSError as error:
            if error.errno not in _TAKEN:
                raise
            return True

    def close(self) -> None:
        file, self.descriptor = self.descriptor, None
        if file is not None:
            os.close(file)

    __del__ = close


class Lock:
    """One kind of lock on some bytes. Taking it never waits."""

    def __init__(self, file: LockFile, kind: int, start: int, length: int = 1) -> None:
        self._file = file
        self._taking = _flock(kind, start, length)
        self._freeing = _flock(FREE, start, length)

    def take(self) -> bool:
        file = self._file.descriptor or self._file.fileno()
        try:
            _fcntl(file, _SET, self._taking)
        except OSError as error:
            if error.errno not in _TAKEN:
                raise
            return False
        return True

    def free(self) -> None:
        if (file := self._file.descriptor) is not None:
            _fcntl(file, _SET, self._freeing)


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
        self.mutex = threading.Lock()
        self.held: dict[str, Lock] = {}

    def acquire(self, run_id: str) -> bool:
        lock = Lock(self._file, EXCLUSIVE, _byte_of(run_id))
        with self.mutex:
            if run_id in self.held or not lock.take():
                return False
            self.held[run_id] = lock
            return True

    def release(self, run_id: str) -> None:
        with self.mutex:
            if lock := self.held.pop(run_id, None):
                lock.free()

    def is_held(self, run_id: str) -> bool:
        with self.mutex:
            return run_id in self.held or self._file.is_taken(_byte_of(run_id))

    def forget_parent(self) -> None:
        self.held.clear()

    def close(self) -> None:
        with self.mutex:
            if not self.held:
                self._file.close()


def _byte_of(run_id: str) -> int:
    return int.from_bytes(sha256(run_id.encode()).digest()[:5])
