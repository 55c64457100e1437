"""Finding and reading `.tb` files.

sources = read(discover([Path("agents")]))  # {"agents/desk.tb": b"module desk..."}
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tbc.build.errors import UsageError
from tbc.syntax.limits import MAX_FILE_BYTES

_NOT_THE_USERS = {"__pycache__", "node_modules", "site-packages"}


def discover(places: Iterable[Path]) -> list[Path]:
    """Each named file, and the `.tb` files under each folder: sorted, and each once."""
    places = list(places)
    found: list[Path] = []
    for place in places:
        if place.is_dir():
            found += _files_under(place)
        elif place.is_file():
            found.append(place)
        elif place.exists():
            raise UsageError(f"{place} is neither a file nor a folder")
        else:
            raise UsageError(f"There is no file or folder {place}")
    if not found:
        raise UsageError(f"There is no .tb file in {', '.join(map(str, places))}")
    # Order by absolute path, so that neither the current folder nor how a path was
    # spelled decides which of a file's several names is kept.
    found.sort(key=lambda file: Path(os.path.abspath(file)).parts)
    once: dict[str, Path] = {}
    for file in found:
        once.setdefault(os.path.realpath(file), file)
    return list(once.values())


def read(files: Iterable[Path]) -> dict[str, bytes]:
    """Each file's bytes by its path, and of an oversized one just enough to tell."""
    sources = {}
    for file in files:
        with file.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            sources[str(file)] = stream.read(min(size, MAX_FILE_BYTES) + 1)
    return sources


def as_text(path: str) -> str:
    """`path` without the surrogates that stand for bytes the locale cannot decode."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each path as generated code names it: from the folder that they all share."""
    full = {path: Path(as_text(os.path.abspath(path))) for path in paths}
    try:
        common = os.path.commonpath([file.parent for file in full.values()])
    except ValueError:
        raise UsageError("The sources must all be on one drive") from None
    return {path: file.relative_to(common).as_posix() for path, file in full.items()}


def is_skipped(name: str) -> bool:
    """Whether a search passes over it. Editors keep locks under hidden names."""
    return name.startswith(".") or name in _NOT_THE_USERS


def _files_under(top: Path) -> Iterator[Path]:
    pending, visited = [top], set()
    while pending:
        folder = pending.pop()
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        for entry in entries:
            if is_skipped(entry.name):
                continue
            if entry.is_dir():
                pending.append(folder / entry.name)
            elif entry.name.lower().endswith(".tb"):
                if not entry.is_file():
                    raise UsageError(f"{folder / entry.name} does not lead to a file")
                yield folder / entry.name
