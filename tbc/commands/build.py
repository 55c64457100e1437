"""`tbc build`: write the package, check that it is current, or keep it so."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from tbc.build import manifest
from tbc.build.errors import BuildError, UsageError
from tbc.build.features import FEATURES, known_features, not_installed
from tbc.build.outcome import Outcome, Progress
from tbc.build.pipeline import build
from tbc.build.project import Project
from tbc.build.sources import discover
from tbc.commands.shared import (
    add_sources,
    count,
    on_terminal,
    path_argument,
    project_of,
    report,
    reporting_failures,
    say,
    tally,
)


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    add_package_options(parser)
    parser.add_argument(
        "--wheel",
        type=path_argument,
        metavar="DIR",
        help="also write a wheel into this folder",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if the package is out of date",
    )
    mode.add_argument(
        "--watch", action="store_true", help="build again whenever a source is saved"
    )


def add_package_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=path_argument,
        metavar="DIR",
        help="the package's folder, and so its name (default: `output` in [tool.tbc])",
    )
    parser.add_argument(
        "--feature",
        action="append",
        default=[],
        metavar="NAME",
        help=f"add an optional part: {', '.join(FEATURES)}; may be repeated",
    )


def run(options: Namespace) -> int:
    project, _ = _target(options)
    if not options.watch:
        return _build_once(options)

    from tbc.build.watching import changes

    def watched() -> list[Path]:
        settings = project.root.glob("pyproject.toml")
        return [*settings, *discover(project_of(options).sources)]

    for _ in changes(watched):
        reporting_failures(lambda: _build_once(options))
        say("Watching for changes. Press Ctrl-C to stop.")
    return 0


def with_features(project: Project, options: Namespace) -> Project:
    return replace(
        project, features=known_features([*project.features, *options.feature])
    )


def build_and_report(
    project: Project, folder: Path, *, wheels: Path | None = None, dry_run: bool = False
) -> Outcome:
    """Build, showing progress and diagnostics. Errors in the sources raise."""
    with _progress_line() as progress:
        outcome = build(
            project, folder, wheels=wheels, dry_run=dry_run, progress=progress
        )
    if outcome.diagnostics:
        texts = {
            path: data.decode("utf-8-sig", "replace")
            for path, data in outcome.sources.items()
        }
        report(outcome.diagnostics, texts)
    if outcome.failed:
        raise BuildError(f"Nothing was written: {tally(outcome.diagnostics)}")
    return outcome


def _target(options: Namespace) -> tuple[Project, Path]:
    project = with_features(project_of(options), options)
    folder = options.output or project.output
    if folder is None:
        raise UsageError(
            "No output folder was given",
            hint="Pass `-o DIR`, or set `output` under [tool.tbc] in pyproject.toml.",
        )
    return project, folder


def _build_once(options: Namespace) -> int:
    project, folder = _target(options)
    outcome = build_and_report(
        project, folder, wheels=options.wheel, dry_run=options.check
    )
    if not outcome.written and not outcome.removed:
        say(f"{folder} is up to date.")
        return 0
    # The manifest changes with any other file, so it is news only by itself.
    written = [path for path in outcome.written if path != folder / manifest.NAME]
    if not written and not outcome.removed:
        written = list(outcome.written)
    if options.check:
        raise BuildError(
            f"{folder} is out of date",
            *(f"{p} {'differs' if p.exists() else 'is missing'}" for p in written),
            *(f"{path} is left over" for path in outcome.removed),
            hint="Run the same command without `--check`.",
        )
    removed = f", {len(outcome.removed)} removed" if outcome.removed else ""
    say(
        f"Built {folder} from {count(len(outcome.sources), 'module')}:"
        f" {count(len(written), 'file')} written{removed}."
    )
    if missing := not_installed(project.features):
        say(f"To use its features here: pip install {shlex.join(missing)}")
    if outcome.wheel:
        say(f"The wheel is {outcome.wheel}")
    return 0


@contextmanager
def _progress_line() -> Iterator[Progress]:
    """On a terminal, one line that is redrawn and finally erased; elsewhere nothing."""
    visible, width = on_terminal(), 0

    def show(stage: str) -> None:
        nonlocal width
        if visible and (stage or width):
            print(f"\r{' ' * width}\r{stage}", end="", file=sys.stderr, flush=True)
            width = len(stage)

    try:
        yield lambda stage: show(f"{stage}...")
    finally:
        show("")
