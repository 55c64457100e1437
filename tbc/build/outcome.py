"""What the stages of a build hand to one another, and to the commands."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from tbc.diagnostics import Diagnostic

# Told, in a few words, what the build is doing now.
Progress: TypeAlias = Callable[[str], None]


class Compiled(Struct, frozen=True):
    """The generated files by path, without the support library; none after an error."""

    files: dict[str, bytes]
    diagnostics: list[Diagnostic]


class Outcome(Struct, frozen=True, kw_only=True):
    """`written` and `removed` are what changed on disk, or in a dry run what would."""

    sources: dict[str, bytes]
    diagnostics: list[Diagnostic]
    failed: bool = False
    written: tuple[Path, ...] = ()
    removed: tuple[Path, ...] = ()
    wheel: Path | None = None
