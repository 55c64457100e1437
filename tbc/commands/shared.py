"""What the commands have in common: the SOURCES argument, and talking to the user."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace

from tbc.build.errors import BuildError, UsageError
from tbc.build.project import Project, load_project
from tbc.diagnostics import Diagnostic, printable, render_text


def path_argument(text: str) -> Path:
    """An empty one, as from an unset variable, must not mean the current folder."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(text)


def add_sources(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        default=[],
        type=path_argument,
        metavar="SOURCES",
        help=".tb files, or folders of them (default: `sources` in [tool.tbc])",
    )


def project_of(options: Namespace) -> Project:
    """The project here, with the command line's SOURCES in place of its own."""
    project = load_project()
    if options.sources:
        return replace(project, sources=tuple(options.sources))
    if not project.sources:
        raise UsageError(
            "No sources were given",
            hint="Name .tb files or folders, or set `sources` under [tool.tbc]"
            " in pyproject.toml. `tbc init NAME` starts a project.",
        )
    return project


def need_extra(extra: str, library: str) -> None:
    if find_spec(library) is None:
        raise UsageError(
            f"This needs the `{library}` library, which is not installed",
            hint=f'Install tbc with its `{extra}` extra: pip install ".[{extra}]"'
            " in tbc's own folder.",
        )


def say(*lines: str) -> None:
    """Write to standard error. A line may hold file names, so it stays plain text."""
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def report(diagnostics: Sequence[Diagnostic], texts: Mapping[str, str]) -> None:
    """Show diagnostics, with their lines from `texts`, on standard error."""
    if diagnostics:
        color = on_terminal() and not os.environ.get("NO_COLOR")
        encoding = sys.stderr.encoding or "utf-8"
        text = render_text(diagnostics, texts, color=color, encoding=encoding)
        print(text, file=sys.stderr)


def tally(diagnostics: Sequence[Diagnostic]) -> str:
    """`2 errors and 1 warning`"""
    severities = [diagnostic.severity for diagnostic in diagnostics]
    counts = [count(severities.count(kind), kind) for kind in sorted(set(severities))]
    return " and ".join(counts) or "no problems"


def on_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def reporting_failures(action: Callable[[], int]) -> int:
    """The exit status of `action`, or of its failure once the user has been told."""
    try:
        return action()
    except BuildError as error:
        say(f"error: {error}", *(f"  {line}" for line in error.details))
        if error.hint:
            say(f"hint: {error.hint}")
        return error.status
    except BrokenPipeError:
        raise
    except OSError as error:
        place = error.filename2 or error.filename
        say(f"error: {place}: {error.strerror}" if place else f"error: {error}")
        return UsageError.status
