"""What twenty `never`s add to `tbc check`: python benchmarks/never.py [--quick]

Each figure is the median of whole processes. The `never`s all hold, and are of every
kind. Half have the model as their source, which marks something in every module.
"""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

from compiler import TBC, run
from projects import write_project
from support import print_table

SIZES = [(10_000, 100), (30_000, 300), (100_000, 1_000)]

POLICY = """
type Secret$n
    code is Text hidden
    owner is Text

tool Vault$n
    description "Opens the vault."
    takes owner as Text
    gives Secret$n

tool Unlock$n
    takes code as Text, owner as Text
    requires process

skill Open$n
    description "Unlocks."
    uses Vault$n, Unlock$n
    do
        bind secret = Vault$n(label("owner"))
        Unlock$n(secret.code, label("owner"))

agent Keeper$n
    takes request as Text
    gives Text
    responsibility "Unlock, if asked."
    uses Open$n
"""
NEVERS = """
never model reaches Unlock$n
never model reaches process
never Secret$n.code reaches model
    except through Unlock$n
never Team0.name reaches Unlock$n.code
"""


def seconds(folder: Path, repeats: int) -> tuple[float, float]:
    costs = [run(folder, [*TBC, "check", "src"]) for _ in range(repeats)]
    wall = statistics.median(cost.seconds for cost in costs)
    return wall, statistics.median(cost.cpu_seconds for cost in costs)


def five_times(text: str) -> str:
    return "".join(text.replace("$n", str(n)) for n in range(5))


def row(lines: int, modules: int, repeats: int) -> list[str]:
    with TemporaryDirectory() as name:
        first, *_ = write_project(Path(name, "src"), lines, modules)
        text = first.read_text("utf-8") + five_times(POLICY)
        first.write_text(text, "utf-8")
        plain, plain_cpu = seconds(Path(name), repeats)
        first.write_text(text + five_times(NEVERS), "utf-8")
        proved, proved_cpu = seconds(Path(name), repeats)
    return [
        f"{lines:,}",
        f"{plain:.2f} s",
        f"{proved:.2f} s",
        f"{proved / plain:.2f}",
        f"{proved_cpu / plain_cpu:.2f}",
        f"{(proved_cpu - plain_cpu) / lines * 1e6:.0f} µs",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the smallest size")
    is_quick = parser.parse_args().quick
    print_table(
        ["Lines", "Without", "With twenty", "Ratio", "Of CPU", "CPU added to a line"],
        (row(*size, 3 if is_quick else 5) for size in SIZES[: 1 if is_quick else None]),
    )
