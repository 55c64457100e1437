"""What the benchmarks of generated code share: building it, and printing a table."""

import importlib
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

HERE = Path(__file__).resolve().parent
# On disk, because the usual temporary folder may be in memory.
SCRATCH = HERE.parent / ".tbc"


@contextmanager
def built(*sources: Path, features: Iterable[str] = ()) -> Iterator[Path]:
    """Build the package `desk`, importable meanwhile. Gives a scratch folder."""
    SCRATCH.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=SCRATCH) as folder:
        build = [sys.executable, "-m", "tbc", "build", *sources, "-o", "desk"]
        build += [f"--feature={name}" for name in features]
        subprocess.run(build, check=True, cwd=folder, stdout=sys.stderr)
        sys.path.insert(0, folder)
        yield Path(folder)


def desk(module: str) -> ModuleType:
    return importlib.import_module(f"desk.{module}")


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for line in (header, ["---"] * len(header)):
        print(f"| {' | '.join(line)} |")
    for line in rows:
        print(f"| {' | '.join(line)} |", flush=True)
