"""`tbc init`: a new project with an agent, its handler and a test, already built."""

import os
import re
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

import jinja2

from tbc.build.errors import UsageError
from tbc.build.library import files_under, read_lf
from tbc.build.naming import unfit
from tbc.build.project import load_project
from tbc.commands.build import build_and_report
from tbc.commands.shared import path_argument, say
from tbc.resources import TEMPLATES

_TAKEN = {"agents", "app", "tests", "pytest"}  # By the new project itself.


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=path_argument,
        metavar="NAME",
        help="the project's folder, which may be `.`",
    )


def run(options: Namespace) -> int:
    folder: Path = options.folder
    package = _package_for(folder)
    files = _project_files(package)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    tops = sorted({path.partition("/")[0] for path in [*files, package]})
    if present := [folder / top for top in tops if os.path.lexists(folder / top)]:
        raise UsageError(
            "Nothing was written, because these exist already",
            *map(str, present),
            hint="Name a new folder.",
        )
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    build_and_report(load_project(folder), folder / package)
    install = [] if find_spec("pytest") else ["  pip install pytest"]
    say(
        f"Made a project in {folder}, and built its package `{package}`. There:",
        *install,
        "  python -m pytest     runs its test, with a scripted model",
        "  tbc build --watch    builds as you edit agents/support.tb",
        "  README.md            shows how to use a real model",
    )
    return 0


def _package_for(folder: Path) -> str:
    """The folder's own name if Python can import it."""
    name = re.sub(r"[-. ]+", "_", Path(os.path.abspath(folder)).name.lower())
    return "desk" if unfit(name) or name in _TAKEN else name


def _project_files(package: str) -> dict[str, str]:
    engine = jinja2.Environment(
        keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    files = {}
    for name, file in files_under(TEMPLATES / "init").items():
        # Hidden files are not templates, so this one is kept without its dot.
        path = name.removesuffix(".jinja").replace("gitignore", ".gitignore")
        files[path] = engine.from_string(read_lf(file).decode()).render(package=package)
    return files
