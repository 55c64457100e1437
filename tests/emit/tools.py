"""Holds generated packages to mypy, ruff and black, in one run of each."""

import re
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.build.tools import process, write
from tests.packages import compile_tb

FORBIDDEN = re.compile(
    r"# *(type: *ignore|noqa|fmt:)|^from typing import .*\b(Any|cast)\b", re.M
)
MYPY = ["mypy", "--strict", "--config-file=mypy.ini"]
RUFF = ["ruff", "check", "--isolated", "--select", "E9,F"]
BLACK = ["black", "--check", "--diff", "--quiet"]


def complaints(packages, tools=(MYPY, RUFF, BLACK)):
    """What the tools say against the packages: nothing, if all is well."""
    files = {
        f"{package.name}/{name}": text
        for package in packages
        for name, text in generated_files(package).items()
    }
    found = [f"{f} suppresses a check\n" for f in files if FORBIDDEN.search(files[f])]
    with tempfile.TemporaryDirectory() as root:
        write(Path(root), files | _one_runtime_for(packages))
        for tool in tools:
            done = process(sys.executable, "-X", "utf8", "-m", *tool, *files, cwd=root)
            if done.status:
                found.append(f"{tool[0]} failed:\n{done.out}{done.err}")
    return "".join(found)


def _one_runtime_for(packages):
    """mypy would spend most of its time on identical copies of the support library."""
    shared = _empty_package()
    runtime = f"{shared.name}.runtime"
    files = {
        "mypy.ini": f"[mypy-{runtime}.*]\nignore_errors = True\n"
        f"[mypy]\nmypy_path = {shared.path.parent}\n"
    }
    for package in packages:
        files |= {
            f"{package.name}/runtime/__init__.py": f"from {runtime} import tb as tb\n",
            f"{package.name}/runtime/cli.py": f"from {runtime}.cli import main as main",
        }
    return files


@cache
def _empty_package():
    return compile_tb("module empty\n")


def generated_files(package):
    """Each file that emit wrote, by path: all but the copied support library."""
    paths = (file.relative_to(package.path) for file in package.path.rglob("*.py"))
    return {
        path.as_posix(): (package.path / path).read_text("utf-8")
        for path in sorted(paths)
        if path.parts[0] != "runtime" or path.name == "_sources.py"
    }


def module_names(package):
    """Every generated module, as `package.module` takes it."""
    names = (path.removesuffix(".py") for path in generated_files(package))
    dotted = (name.removesuffix("/__init__").replace("/", ".") for name in names)
    return [name for name in dotted if name != "__init__"]
