"""The `app` of the project that this package was built in, as `tbc run` finds it."""

import tomllib
from pathlib import Path


def configured_app() -> tuple[str, Path] | None:
    """With the project's folder. A project that builds some other package has none."""
    package = Path(__file__).resolve().parents[2]
    for folder in (here := Path.cwd(), *here.parents):
        match _settings(folder / "pyproject.toml"):
            case {"app": str(app), "output": str(output)}:
                # Inside it, or a stranger's file in /tmp could have code imported.
                is_ours = package.is_relative_to(folder)
                is_ours = is_ours and (folder / output).resolve() == package
                return (app, folder) if is_ours else None
            case dict():
                return None
    return None


def _settings(path: Path) -> object:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))["tool"]["tbc"]
    except (OSError, ValueError, LookupError, TypeError):  # `tbc` reports on this file
        return None
