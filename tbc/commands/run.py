"""`tbc run`: build, then hand over to the package's own command line."""

import importlib
import os
import sys
from argparse import ArgumentError, ArgumentParser, Namespace
from itertools import pairwise
from pathlib import Path

from tbc.build.cache import digest
from tbc.build.errors import UsageError
from tbc.build.naming import import_path
from tbc.build.project import Project, load_project, nearby
from tbc.build.sources import as_text, discover
from tbc.commands.build import add_package_options, build_and_report, with_features
from tbc.commands.shared import add_sources, project_of

_DEFAULT_PACKAGE = "desk"
_PAUSED = 3
_PASSED_ON = {
    "entry": ("NAME", "what to run, if there is a choice"),
    "input": ("JSON|@FILE", "its arguments"),
    "app": ("MODULE:NAME", "your Runtime (default: `app` in [tool.tbc])"),
    "model": ("VENDOR:NAME", "the model for agents"),
    "base-url": ("URL", "a server that speaks VENDOR's protocol"),
    "store": ("FILE|URL", "where runs are kept (default: .tbc/runs.sqlite)"),
}


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    _add_options(parser)
    parser.epilog = "Any other option goes to the package's own `run` command."


def parse(parser: ArgumentParser, arguments: list[str]) -> Namespace:
    """`others` are the options for the package, which may stand among SOURCES."""
    ours = ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    _add_options(ours)
    options, rest = ours.parse_known_args(arguments)
    own, others = list[str](), list[str]()
    for before, word in pairwise(["", *rest]):
        is_option = word.startswith("-") and word not in ("-h", "--help", "--")
        (others if is_option or _is_value(before, word) else own).append(word)
    options.others = others
    return parser.parse_args(own, options)


def _is_value(option: str, word: str) -> bool:
    """Whether `word` belongs to the option before it, and is not a source."""
    if not option.startswith("--") or "=" in option or option == "--":
        return False
    if not os.path.exists(word):
        return not word.startswith("-")
    from tbc.check.support_library import support_module

    theirs = ArgumentParser(add_help=False, exit_on_error=False)
    support_module("cli.run").configure(theirs)
    try:
        theirs.parse_known_args([option])
    except ArgumentError:  # It lacks its value.
        return True
    return False


def run(options: Namespace) -> int:
    project = with_features(project_of(options), options)
    if project.can_keep_state():
        return _run(project, options, nearby(project.root / ".tbc"))

    import shutil
    import tempfile

    scratch, status = Path(tempfile.mkdtemp(prefix="tbc-")), None
    try:
        return (status := _run(project, options, scratch))
    finally:
        if status != _PAUSED:  # The commands that continue it name the package there.
            shutil.rmtree(scratch, ignore_errors=True)


def _run(project: Project, options: Namespace, state: Path) -> int:
    folder = options.output or _folder_for(project, state)
    build_and_report(project, folder)

    given = {name: getattr(options, name) for name in _PASSED_ON}
    if given["app"] is None:
        given["app"] = project.app
    if given["store"] is None and project.can_keep_state():
        # Only a default, since the app may have its own.
        given["default-store"] = str(nearby(project.state_folder() / "runs.sqlite"))
    # Joined by `=`, so that a value may start with a dash.
    arguments = [f"--{k}={value}" for k, value in given.items() if value is not None]

    root, package = import_path(folder)
    if (top := package.partition(".")[0]) in sys.modules:
        raise UsageError(
            f"`tbc run` has already loaded another module called `{top}`",
            hint=f"Rename the folder, or use `python -m {package} run`.",
        )
    sys.path[:0] = dict.fromkeys([str(root), os.getcwd(), str(project.root)])
    importlib.invalidate_caches()
    cli = importlib.import_module(f"{package}.runtime.cli")
    status: int = cli.main(["run", *arguments, *options.others])
    return status


def _add_options(parser: ArgumentParser) -> None:
    add_package_options(parser)
    for name, (value, text) in _PASSED_ON.items():
        parser.add_argument(f"--{name}", dest=name, metavar=value, help=text)


def _folder_for(project: Project, state: Path) -> Path:
    """The configured output, unless that would replace it with another program."""
    configured = load_project().sources
    if project.output and _same_files(configured, project.sources):
        return project.output
    name = project.output.name if project.output else _DEFAULT_PACKAGE
    # Each program has its own folder, so that running one never replaces another that
    # is paused or running.
    places = sorted({as_text(str(place.resolve())) for place in project.sources})
    return state / "packages" / digest(places).hex()[:8] / name


def _same_files(configured: tuple[Path, ...], given: tuple[Path, ...]) -> bool:
    if not configured or configured == given:
        return True
    one, other = ({f.resolve() for f in discover(s)} for s in (configured, given))
    return one == other
