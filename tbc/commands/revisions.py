"""Reading `.tb` files as they were at a git commit. The work tree is not touched."""

import io
import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from tbc.build.errors import UsageError
from tbc.build.sources import is_skipped

_LINK = b"120000"


def read_at(ref: str, places: Iterable[Path]) -> dict[str, bytes]:
    """What `read(discover(places))` would have given, by `REF:path`.

    A place that did not exist yet adds nothing.
    """
    # By content, since a file that was reached by two names counts once.
    names: dict[bytes, str] = {}
    by_repository: dict[Path, list[PurePosixPath]] = {}
    tops: dict[Path, Path] = {}
    for place in map(Path.resolve, places):
        folder = place if place.is_dir() else place.parent
        if folder not in tops:
            top = _git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")
            tops[folder] = Path(os.fsdecode(top)).resolve()
        inside = PurePosixPath(place.relative_to(tops[folder]).as_posix())
        by_repository.setdefault(tops[folder], []).append(inside)
    for repository, insides in by_repository.items():
        for path, data in _files(repository, _commit(repository, ref), insides):
            names.setdefault(data, f"{ref}:{path}")
    return {name: data for data, name in names.items()}


def _commit(repository: Path, ref: str) -> str:
    """Only the commit's id goes on to other git commands."""
    unknown = UsageError(
        f"`{ref}` is not a commit in {repository}",
        hint="Name a branch, tag or commit. A shallow clone may have to fetch it.",
    )
    if ref.startswith("-"):
        raise unknown
    try:
        found = _git(repository, "rev-parse", "--verify", f"{ref}^{{commit}}").strip()
    except UsageError:
        raise unknown from None
    if not found.isalnum():  # `^main` verifies, as an exclusion.
        raise unknown
    return found.decode()


def _files(
    repository: Path, commit: str, places: list[PurePosixPath]
) -> Iterator[tuple[PurePosixPath, bytes]]:
    listing = _git(repository, "ls-tree", "-r", "-z", commit, "--", *map(str, places))
    wanted: dict[PurePosixPath, bytes] = {}
    for row in listing.split(b"\0")[:-1]:
        details, _, name = row.partition(b"\t")
        mode, kind, blob = details.split()
        path = PurePosixPath(os.fsdecode(name))
        if kind == b"blob" and _is_source(path, places):
            wanted[path] = commit.encode() + b":" + name if mode == _LINK else blob
    asked = b"".join(name + b"\n" for name in wanted.values())
    batch = _git(repository, "cat-file", "--batch", "--follow-symlinks", given=asked)
    stream = io.BytesIO(batch)
    for path in wanted:
        match stream.readline().split():
            case [_, b"blob", size]:
                yield path, stream.read(int(size) + 1)[:-1]
            case _:
                raise UsageError(f"At {commit}, {path} leads to no file that git holds")


def _is_source(path: PurePosixPath, places: list[PurePosixPath]) -> bool:
    if not path.name.lower().endswith(".tb"):
        return path in places
    below = (path.relative_to(p).parts for p in places if path.is_relative_to(p))
    return any(not any(map(is_skipped, parts)) for parts in below)


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    command = ["git", "--literal-pathspecs", *arguments]
    # Git gives these to a hook, where they would make any folder pass for the top.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, input=given, capture_output=True
        )
    except FileNotFoundError:
        raise UsageError("--against needs git, which is not on PATH") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        raise UsageError(f"git cannot read the history of {folder}", *said)
    return done.stdout
