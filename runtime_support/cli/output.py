"""Results go to standard output as JSON, and all else to standard error."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

import msgspec

from ..errors import (
    AuthorityError,
    BusinessError,
    Paused,
    SetupError,
    Stopped,
    StoreError,
    TbError,
    UnreadableFile,
)
from ..running.terminal import plain

DONE, FAILED, USAGE, PAUSED, STOPPED = range(5)
INTERRUPTED = 130
# Whose messages a remote caller is told. Any other may quote the host's own data.
TOLD_TO_CALLERS = BusinessError, AuthorityError, Stopped, UnreadableFile


def open_closed_streams() -> None:
    """Or a store's file could get such a number, and then what a handler prints."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(descriptor, "w", errors="replace"))


def say(text: str = "") -> None:
    print(plain(text), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    """After the app is loaded, which may have set up logging in its own way."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def report(error: TbError) -> int:
    """Say what went wrong, and return the exit status for it."""
    match error:
        case SetupError():
            say(f"error: {error}")
            return USAGE
        case Paused():
            say(error.message)
            return PAUSED
        case Stopped():
            say(f"stopped: {error}")
            return STOPPED
    say(f"error: {error} ({type(error).__name__})")
    return FAILED


def readable_json(data: object, ascii_only: bool = False) -> str:
    """Indented JSON, with nothing in it that could act on a terminal."""
    try:
        text = msgspec.json.format(msgspec.json.encode(data)).decode()
    except UnicodeEncodeError:  # half a surrogate pair, which a model can say
        return json.dumps(msgspec.to_builtins(data), indent=2)
    unsafe = (c for c in set(text) if plain(c) != c or (ascii_only and not c.isascii()))
    escapes = {c: json.dumps(c)[1:-1] for c in unsafe}
    return text.translate(str.maketrans(escapes)) if escapes else text


def print_result(data: object) -> None:
    print_text(readable_json(data, (sys.stdout.encoding or "").lower() != "utf-8"))


def print_text(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Python would try again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # as under `| head`
            raise StoreError(f"cannot write the result: {error.strerror}") from None


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep what the host's code prints out of the result, its child processes too."""
    stdout = sys.stdout
    stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        with suppress(OSError):
            stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
