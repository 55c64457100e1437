"""Noticing saves. It polls, which works alike on every system and network drive."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tbc.build.errors import BuildError

_SECONDS_BETWEEN_LOOKS = 0.1


def changes(files: Callable[[], list[Path]]) -> Iterator[None]:
    """Yield at once, and then whenever `files()` have changed and come to rest."""
    handled = None
    previous = _look(files)
    while True:
        # Two equal looks in a row, since editors save in several steps.
        current = _look(files)
        if current == previous != handled:
            handled = current
            yield
        previous = current
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _look(files: Callable[[], list[Path]]) -> object:
    try:
        found = [(file, file.stat()) for file in files()]
    except (BuildError, OSError) as error:
        return str(error)  # The build will meet it too, and report it.
    return [(file, s.st_mtime_ns, s.st_ctime_ns, s.st_size) for file, s in found]
