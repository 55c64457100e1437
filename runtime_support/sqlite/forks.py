"""Lets a process fork with its stores open, as a server that preloads does.

No SQLite connection may cross a fork: https://sqlite.org/howtocorrupt.html, 2.6. So all
are closed just before, and parent and child each connect again when they need to.
"""

import os
import sys
import threading
import weakref
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol


class Connected(Protocol):
    def disconnected(self) -> AbstractContextManager[None]: ...

    def forget_parent(self) -> None: ...


_watched = weakref.WeakSet[Connected]()
_forking = threading.Lock()
_during_the_fork = ExitStack()


def watch(storage: Connected) -> None:
    with _forking:
        _watched.add(storage)


def _before() -> None:
    _forking.acquire()
    _during_the_fork.callback(_forking.release)
    for storage in _watched:
        _during_the_fork.enter_context(storage.disconnected())


def _after() -> None:
    _during_the_fork.close()


def _in_the_child() -> None:
    _after()
    for storage in _watched:
        storage.forget_parent()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before, after_in_parent=_after, after_in_child=_in_the_child
    )
