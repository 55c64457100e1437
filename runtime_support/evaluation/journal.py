"""An evaluation's folder, and the log in it from which an unfinished one goes on.

Each reply is logged as it comes in, and each trial as it is scored. The log is deleted
once every trial has a score, so the same command then measures afresh.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from ..durable.encoding import decode, encode
from ..durable.records import Commit, open_private
from ..errors import SetupError, StoreError
from ..sqlite.locks import EXCLUSIVE, LockFile
from .findings import Trial

_LOG, _LOCK = "unfinished.jsonl", "unfinished.lock"


class _Row(msgspec.Struct, omit_defaults=True):
    """With no more than a run, it says to forget that run."""

    trial: str
    run: str = ""
    commit: Commit | None = None
    cost: float = 0.0
    ended: Trial | None = None


class Journal:
    def __init__(self, folder: Path, file: BinaryIO) -> None:
        self.folder = folder
        self.spent = 0.0
        self.ended: dict[str, Trial] = {}  # as found on opening, like the next
        self._commits = defaultdict[str, dict[str, list[Commit]]](dict)
        self._file = file
        file.seek(0)
        line = b"\n"
        for line in file:
            with suppress(ValueError):  # a kill tore it
                self._apply(decode(line, _Row))
        if not line.endswith(b"\n"):
            file.write(b"\n")

    def _apply(self, row: _Row) -> None:
        self.spent += row.cost
        if row.ended:
            self.ended[row.trial] = row.ended
            if row.ended.passed is not None:
                self._commits.pop(row.trial, None)
        elif row.commit:
            self._commits[row.trial].setdefault(row.run, []).append(row.commit)
        else:
            self._commits[row.trial].pop(row.run, None)

    def _write(self, row: _Row) -> None:
        with writing(self.folder):
            self._file.write(f"{encode(row)}\n".encode())
            self._file.flush()

    def earlier(self, trial: str, run: str) -> list[Commit]:
        return self._commits.get(trial, {}).pop(run, [])

    def commit(self, trial: str, run: str, commit: Commit, cost: float) -> None:
        self._write(_Row(trial, run, commit, cost))

    def forget(self, trial: str, run: str) -> None:
        self._write(_Row(trial, run))

    def end(self, trial: str, ended: Trial) -> None:
        self._write(_Row(trial, ended=ended))

    def finish(self) -> None:
        self._file.close()
        (self.folder / _LOG).unlink()


@contextmanager
def writing(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def open_journal(parent: Path, identity: str, resume: bool) -> Iterator[Journal]:
    """That of the latest evaluation with this identity, if it has not finished."""
    with writing(parent):
        latest = max(parent.glob(f"*-{identity}"), default=None)
        if not (resume and latest and (latest / _LOG).exists()):
            second, part = divmod(time.time_ns() // 1000, 10**6)
            stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(second))
            latest = parent / f"{stamp}-{part:06}-{identity}"
            (latest / "runs").mkdir(parents=True)
            os.chmod(latest, 0o700)  # cases may hold customers' data
    with closing(LockFile(str(latest / _LOCK))) as lock:
        if not lock.take(EXCLUSIVE, 0):
            raise SetupError(
                f"this evaluation is under way already, in {latest}: wait for it, or "
                "start another with --fresh"
            )
        with open(latest / _LOG, "a+b", opener=open_private) as file:
            yield Journal(latest, file)
    if not (latest / _LOG).exists():
        (latest / _LOCK).unlink(missing_ok=True)
