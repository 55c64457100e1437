"""Bringing the output folder up to date without harming anything else in it.

    changes = plan(folder, files)  # only reads
    apply(changes)

A file is overwritten or deleted only if it holds what the manifest says tbc wrote.
New files are staged first. Then the manifest is widened to cover both old and new, the
files are renamed into place, and the manifest is narrowed. Wherever a build is killed,
each file is whole and is still known to be tbc's, so the next build finishes the job.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from tbc.build import manifest
from tbc.build.errors import BuildError
from tbc.build.library import read_lf


class Changes(Struct, frozen=True):
    """`write` and `remove` hold paths in `folder`. Any obstacle forbids them all."""

    folder: Path
    write: dict[str, bytes]
    remove: list[str]
    obstacles: list[str]
    interim_manifest: bytes
    listing: str

    def __bool__(self) -> bool:
        return bool(self.write or self.remove)


def plan(
    folder: Path, files: Mapping[str, bytes], listing: str = manifest.NAME
) -> Changes:
    """What it takes for `folder` to hold `files` and none that tbc wrote before.

    `listing` names the manifest, so that several sets of files can share a folder.
    """
    present = _Reader(folder)
    before = present.read(listing)
    old = manifest.parse(before) if before is not None else set()
    if old is None:
        present.obstacles.append(f"{folder / listing} was not written by tbc")
        old = set()
    new = manifest.entries_of(files)
    listed = {entry.path.casefold() for entry in old}
    # Case is ignored, as some file systems do: a rename may have changed nothing else.
    ours = {(entry.path.casefold(), entry.digest) for entry in old}

    write, remove = {}, []
    for path in sorted(files.keys() | {entry.path for entry in old}):
        content, wanted = present.read(path), files.get(path)
        if content == wanted:
            continue
        if wanted is None:
            remove.append(path)
        else:
            write[path] = wanted
        if content is None or (path.casefold(), manifest.digest_of(content)) in ours:
            continue
        edited = path.casefold() in listed
        why = "was edited after tbc wrote it" if edited else "was not written by tbc"
        present.obstacles.append(f"{folder / path} {why}")
    if before != (final := manifest.render(new)) or write:
        write[listing] = final
    interim = manifest.render(old | new)
    return Changes(folder, write, remove, present.obstacles, interim, listing)


def require_no_obstacle(obstacles: list[str]) -> None:
    if obstacles:
        raise BuildError(
            "Nothing was written, because these would be lost",
            *obstacles,
            hint="Move or delete them, or choose another folder. A change to generated"
            " code belongs in its .tb file.",
        )


def apply(changes: Changes) -> None:
    require_no_obstacle(changes.obstacles)
    folder = changes.folder
    if not changes and not _stages(folder / changes.listing):
        return
    with staging(folder / changes.listing) as stage:
        (stage / "interim").write_bytes(changes.interim_manifest)
        for number, content in enumerate(changes.write.values()):
            (stage / str(number)).write_bytes(content)

        os.replace(stage / "interim", folder / changes.listing)
        for path in changes.remove:
            _remove(folder, path)
        for number, path in enumerate(changes.write):  # The manifest comes last.
            target = folder / path
            target.parent.mkdir(parents=True, exist_ok=True)
            _forget_bytecode(target)
            os.replace(stage / str(number), target)


@contextmanager
def staging(file: Path) -> Iterator[Path]:
    """An empty folder from which `file`, and what it lists, can be renamed into place.

    It is this build's alone, since other projects may be writing to the same folder.
    """
    import shutil

    stage = file.with_name(f".{file.name}.staging-{os.urandom(4).hex()}")
    created = [parent for parent in stage.parents if not parent.exists()]
    for left in _stages(file):  # By a build that was killed.
        shutil.rmtree(left, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        with suppress(OSError):  # They are empty only if the build failed.
            for parent in created:
                parent.rmdir()


def _stages(file: Path) -> list[Path]:
    return list(file.parent.glob(f".{file.name}.staging-*"))


class _Reader:
    """Reads files in a folder, but never through a link, which could lead out of it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._passable = {"": True}
        self.obstacles: list[str] = []
        if folder.exists() and not folder.is_dir():
            self._passable[""] = self._refuse(folder, "is not a folder")

    def read(self, path: str) -> bytes | None:
        if not self._can_enter(path.rpartition("/")[0]):
            return None
        file = self._folder / path
        if file.is_symlink():
            self._refuse(file, "is a link")
        elif file.is_file():
            return read_lf(file)
        elif file.exists():
            self._refuse(file, "is not a file")
        return None

    def _can_enter(self, path: str) -> bool:
        if path not in self._passable:
            folder = self._folder / path
            passable = self._can_enter(path.rpartition("/")[0])
            if passable and folder.is_symlink():
                passable = self._refuse(folder, "is a link")
            elif passable and folder.exists() and not folder.is_dir():
                passable = self._refuse(folder, "is not a folder")
            self._passable[path] = passable
        return self._passable[path]

    def _refuse(self, place: Path, why: str) -> bool:
        self.obstacles.append(f"{place} {why}")
        return False


def _remove(folder: Path, path: str) -> None:
    """Delete a file, and the folders that this leaves empty."""
    _forget_bytecode(folder / path)
    (folder / path).unlink()
    with suppress(OSError):
        for parent in PurePosixPath(path).parents[:-1]:
            (folder / parent).rmdir()


def _forget_bytecode(file: Path) -> None:
    """Python would trust it after an edit that kept the size, within one second."""
    bytecode = file.parent / "__pycache__"
    if file.suffix == ".py" and bytecode.is_dir() and not bytecode.is_symlink():
        with suppress(OSError):
            for compiled in bytecode.glob(f"{file.stem}.*.pyc"):
                compiled.unlink()
            bytecode.rmdir()
