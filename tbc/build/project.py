"""A project's settings, from the nearest `pyproject.toml` that has `[tool.tbc]`.

[tool.tbc]
sources = ["agents"]
output = "src/desk"
features = ["server"]
app = "app:runtime"
version = "1.4.0"
"""

import os
from pathlib import Path

import msgspec

from tbc.build.errors import UsageError
from tbc.build.features import known_features
from tbc.diagnostics import one_of

_DEFAULT_VERSION = "0.1.0"


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    sources: tuple[str, ...] = ()
    output: str | None = None
    features: tuple[str, ...] = ()
    app: str | None = None
    version: str = _DEFAULT_VERSION


class Project(msgspec.Struct, frozen=True):
    """`root` holds `pyproject.toml`; without one it is the current folder."""

    root: Path
    sources: tuple[Path, ...] = ()
    output: Path | None = None
    features: tuple[str, ...] = ()
    app: str | None = None
    version: str = _DEFAULT_VERSION

    def can_keep_state(self) -> bool:
        """Whether `.tbc/` can be written. Asking makes nothing."""
        folder = self.root / ".tbc"
        place = folder if os.path.lexists(folder) else self.root
        return place.is_dir() and os.access(place, os.W_OK)

    def state_folder(self) -> Path:
        """`.tbc/`, made if need be. It holds runs' data, so only its owner may look."""
        folder = self.root / ".tbc"
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
        if not (ignore := folder / ".gitignore").exists():
            ignore.write_bytes(b"*\n")
        return folder


def load_project(start: Path | None = None) -> Project:
    """The project around the folder `start`, by default the current one."""
    start = Path(os.path.abspath(start or "."))
    for root in (start, *start.parents):
        file = root / "pyproject.toml"
        if file.is_file() and (table := _read_table(file)):
            return Project(
                root,
                tuple(nearby(root / source) for source in table.sources),
                None if table.output is None else nearby(root / table.output),
                known_features(table.features),
                table.app,
                table.version,
            )
    return Project(start)


def nearby(path: Path) -> Path:
    """`path` as seen from the current folder, which is how messages show it."""
    try:
        return Path(os.path.relpath(path))
    except ValueError:  # It is on another Windows drive.
        return path


def _read_table(file: Path) -> _Table | None:
    import tomllib

    try:
        tools = tomllib.loads(file.read_text("utf-8-sig")).get("tool")
    except ValueError as error:
        raise UsageError(f"{nearby(file)} is not valid TOML: {error}") from None
    if not isinstance(tools, dict) or "tbc" not in tools:
        return None
    try:
        return msgspec.convert(tools["tbc"], _Table)
    except msgspec.ValidationError as error:
        keys = one_of([f"`{key}`" for key in _Table.__struct_fields__])
        raise UsageError(
            f"[tool.tbc] in {nearby(file)} is wrong: {error}".replace("`$.", "`"),
            hint=f"A key is {keys}. `sources` and `features` are lists of strings.",
        ) from None
