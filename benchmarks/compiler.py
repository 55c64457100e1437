"""Time the compiler against its targets: python benchmarks/compiler.py [--quick]

Every figure is the median wall time of whole processes. Memory is the peak of the
largest one process. It needs a POSIX system.
"""

import argparse
import compileall
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from projects import write_project
from support import print_table

import tbc
from tbc.commands import COMMANDS

SIZES = [(1_000, 10), (10_000, 100), (100_000, 1_000)]
TBC = ["-m", "tbc"]
BUILD = [*TBC, "build", "src", "-o", "desk"]
BLACK = ["-m", "black", "--check", "--quiet", "--no-cache", "desk"]
MYPY = ["-m", "mypy", "--strict", "desk"]
# The grammar takes its tokens from tbc's lexer, so this is the least that parses.
PARSE = [
    "-c",
    "import gc, pathlib; gc.disable(); from tbc.syntax import parse\n"
    "for f in pathlib.Path('src').rglob('*.tb'): parse(f.name, f.read_text('utf-8'))",
]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(folder: Path, arguments: list[str]) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed:\n{printed}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def median(action: Callable[[], Cost], repeats: int) -> Cost:
    costs = [action() for _ in range(repeats)]
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def project_rows(
    folder: Path, lines: int, modules: int, repeats: int
) -> Iterator[list[str]]:
    files = write_project(folder / "src", lines, modules)
    edits = itertools.count()

    def cold() -> Cost:
        for name in (".tbc", "desk"):
            shutil.rmtree(folder / name, ignore_errors=True)
        return run(folder, BUILD)

    def tools_alone() -> Cost:
        shutil.rmtree(folder / ".mypy_cache", ignore_errors=True)
        black, mypy = run(folder, BLACK), run(folder, MYPY)
        return Cost(black[0] + mypy[0], black[1] + mypy[1], max(black[2], mypy[2]))

    def after_editing(file: Path) -> Cost:
        with file.open("a", encoding="utf-8") as source:
            source.write(f"define Edit{next(edits)} as Int = 1\n")
        return run(folder, BUILD)

    # Each workload, what it is compared with, and the ratio to aim for.
    workloads: list[tuple[str, Callable[[], Cost], str, str]] = [
        ("cold build", cold, "black, then mypy", "0.75"),
        ("black, then mypy", tools_alone, "", ""),
        ("one module edited", lambda: after_editing(files[-1]), "cold build", "0.40"),
        (
            "the module that all import",
            lambda: after_editing(files[0]),
            "cold build",
            "",
        ),
        ("no change", lambda: run(folder, BUILD), "cold build", "0.10"),
        ("check", lambda: run(folder, [*TBC, "check", "src"]), "parse only", "2"),
        ("parse only", lambda: run(folder, PARSE), "", ""),
    ]
    costs = {name: median(action, repeats) for name, action, _, _ in workloads}
    for name, _, base, target in workloads:
        cost = costs[name]
        ratio = f"{cost.seconds / costs[base].seconds:.2f} of {base}" if base else ""
        yield [
            f"{lines:,}",
            name,
            f"{cost.seconds:.2f}",
            f"{cost.cpu_seconds:.2f}",
            f"{cost.megabytes:.0f}",
            ratio,
            target if lines == 10_000 else "",
        ]


def start_up_rows(folder: Path, repeats: int) -> Iterator[list[str]]:
    commands = {"python -c pass": ["-c", "pass"], "tbc --version": [*TBC, "--version"]}
    commands |= {f"tbc {name} --help": [*TBC, name, "--help"] for name in COMMANDS}
    for name, arguments in commands.items():
        cost = median(partial(run, folder, arguments), repeats)
        yield [f"`{name}`", f"{cost.seconds * 1000:.0f}", f"{cost.megabytes:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out 100,000 lines")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # An installed tbc has bytecode, as black and mypy do, but a checkout may have none.
    compileall.compile_dir(tbc.__path__[0], quiet=1)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print_table(
            ["Lines", "Workload", "Seconds", "CPU seconds", "MB", "Ratio", "Target"],
            (
                row
                for lines, modules in (SIZES[:-1] if options.quick else SIZES)
                for row in project_rows(
                    folder / str(lines), lines, modules, options.repeats
                )
            ),
        )
        print()
        print_table(["Start-up", "ms", "MB"], start_up_rows(folder, options.repeats))


if __name__ == "__main__":
    main()
