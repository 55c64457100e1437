"""Which files belong together, and their text: the editor's, or else the disk's."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from tbc.build.errors import UsageError
from tbc.build.project import load_project
from tbc.build.sources import discover, read
from tbc.lsp.snapshot import File, Snapshot


class Projects:
    def __init__(self) -> None:
        self._members: dict[str, tuple[str, ...]] = {}
        self._files: dict[str, File] = {}
        self._on_disk: dict[str, bytes] = {}
        self._snapshots: dict[tuple[str, ...], Snapshot] = {}

    def forget_layout(self) -> None:
        """Files or settings may have come or gone."""
        self._members.clear()
        self._snapshots.clear()
        self.forget_contents()

    def forget_contents(self) -> None:
        """Not every editor says when a file that it has not open changes."""
        self._on_disk.clear()

    def snapshot(
        self, path: str, edited: Mapping[str, str], workspace: Iterable[Path]
    ) -> Snapshot:
        """The project around `path`. `edited` holds the text of each open file."""
        if path not in self._members:
            self._members[path] = _members(Path(path), workspace)
        members = self._members[path]
        files = {m: file for m in members if (file := self._file(m, edited))}
        known = self._snapshots.get(members)
        if known is None or known.files != files:
            known = self._snapshots[members] = Snapshot(files)
        return known

    def _file(self, path: str, edited: Mapping[str, str]) -> File | None:
        if path not in edited and path not in self._on_disk:
            try:
                self._on_disk |= read([Path(path)])
            except OSError:
                return None
        content = edited[path] if path in edited else self._on_disk[path]
        if path not in self._files or self._files[path].content != content:
            self._files[path] = File(path, content)
        return self._files[path]


def _members(file: Path, workspace: Iterable[Path]) -> tuple[str, ...]:
    """The sources of its project, or else of its workspace folder, or else its own."""
    if not file.is_absolute():  # a buffer that has never been saved
        return (str(file),)
    found: list[Path] = []
    with suppress(UsageError, OSError):
        sources = [each.resolve() for each in load_project(file.parent).sources]
        if not any(map(file.is_relative_to, sources)):
            around = [] if sources else filter(file.is_relative_to, workspace)
            sources = [max(around, default=file.parent)]
        found = discover(sources)
    return tuple(sorted({str(each.resolve()) for each in (file, *found)}))
