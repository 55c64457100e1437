"""The list, inside a package, of the files that tbc wrote there and what they held.

It travels with the package, so a fresh checkout knows as much as the machine that built
it. A path may have several digests and other lines are ignored: that is how it reads in
the middle of a build, and after a merge conflict.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

NAME = "tbc-manifest.txt"
HEADING = "# Written by tbc, which overwrites and deletes only the files listed here."

# No part may start with a dot, so a path can name neither `..` nor `.git`.
_LINE = re.compile(r"([0-9a-f]{32})  (\w[\w.-]*(?:/\w[\w.-]*)*)")


class Entry(NamedTuple):
    path: str
    digest: str


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def entries_of(files: Mapping[str, bytes]) -> set[Entry]:
    return {Entry(path, digest_of(content)) for path, content in files.items()}


def render(entries: Iterable[Entry]) -> bytes:
    lines = [HEADING, *(f"{digest}  {path}" for path, digest in sorted(entries))]
    return "".join(f"{line}\n" for line in lines).encode()


def parse(content: bytes) -> set[Entry] | None:
    """None if this is not a manifest."""
    lines = content.decode(errors="replace").splitlines()
    if HEADING not in lines:
        return None
    return {Entry(m[2], m[1]) for m in map(_LINE.fullmatch, lines) if m}
