"""`tbc fmt`: rewrite sources in their canonical form."""

import os
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from tbc.build.errors import UsageError
from tbc.build.sources import discover, read
from tbc.commands.shared import add_sources, count, project_of, report, say
from tbc.diagnostics import Diagnostic
from tbc.fmt import format_source
from tbc.syntax import decode


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument(
        "--check",
        action="store_true",
        help="change nothing, and exit with 1 if a file is not formatted",
    )


def run(options: Namespace) -> int:
    sources = read(discover(project_of(options).sources))
    changed = refused = 0
    for path, data in sources.items():
        formatted = _formatted(path, data)
        if formatted is None:
            refused += 1
        elif formatted != data:
            changed += 1
            if not options.check:
                _replace(Path(path), formatted)
            say(f"{'Would format' if options.check else 'Formatted'} {path}")
    outcome = f"{changed:,} {'not formatted' if options.check else 'changed'}"
    if refused:
        outcome += f", {refused:,} left alone because of errors"
    say(f"Read {count(len(sources), 'file')}: {outcome}.")
    return int(bool(refused or (changed and options.check)))


def _formatted(path: str, data: bytes) -> bytes | None:
    """The file's canonical bytes, or None once its errors have been shown."""
    text = decode(path, data)
    if isinstance(text, Diagnostic):
        report([text], {})
        return None
    result = format_source(path, text)
    if isinstance(result, str):
        return result.encode()
    report(result, {path: text})
    return None


def _replace(file: Path, data: bytes) -> None:
    """In one step, so that a full disk or an interruption cannot cut a source short."""
    target = file.resolve()
    if not os.access(target, os.W_OK):
        raise UsageError(f"{file} is read-only")
    with TemporaryDirectory(prefix=".tbc-fmt-", dir=target.parent) as folder:
        staged = Path(folder, target.name)
        staged.write_bytes(data)
        shutil.copymode(target, staged)
        staged.replace(target)
