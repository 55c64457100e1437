"""The types of options' values, for argparse."""

import os
import re
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from typing import Any

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}  # in seconds
_SQLITE = b"SQLite format 3\0"


def text(given: str) -> str:
    try:
        given.encode()
    except UnicodeEncodeError:
        raise ArgumentTypeError(f"{given!r} is not valid text") from None
    return given


def output(path: str) -> str:
    """A file to write to. A slip of tab completion must not destroy the store."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            if file.read(len(_SQLITE)) == _SQLITE:
                raise ArgumentTypeError(f"{path} is a database: name another file")
    return path


def pair(given: str) -> tuple[str, str]:
    key, equals, value = text(given).partition("=")
    if not (key and equals):
        raise ArgumentTypeError(f"expected KEY=VALUE, got {given!r}")
    return key, value


def add_pairs(parser: ArgumentParser, flag: str, about: str) -> None:
    parser.add_argument(
        flag,
        metavar="KEY=VALUE",
        type=pair,
        action=_Pairs,
        default={},
        help=f"{about} (may repeat)",
    )


class _Pairs(Action):
    """Gathers a mapping. To let a key's last value win could erase the wrong tenant."""

    def __call__(
        self,
        parser: ArgumentParser,
        options: Namespace,
        given: Any,
        option_string: str | None = None,
    ) -> None:
        (key, value), pairs = given, getattr(options, self.dest)
        if pairs.get(key, value) != value:
            raise ArgumentError(self, f"{key} is given twice, with different values")
        setattr(options, self.dest, {**pairs, key: value})


def count(given: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", given):
        raise ArgumentTypeError(f"expected a positive whole number, got {given!r}")
    return int(given)


def wait(given: str) -> float:
    """A bare number is seconds here, where a slip of unit deletes nothing."""
    is_bare = re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", given)
    return float(given) if is_bare else seconds(given)


def seconds(given: str) -> int:
    if not (found := re.fullmatch("([0-9]{1,9})([smhd])", given)):
        raise ArgumentTypeError(f"expected a time like 90s, 12h or 30d, got {given!r}")
    return int(found[1]) * UNITS[found[2]]
