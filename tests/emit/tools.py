"""Holds generated packages to mypy, ruff and black, in one run of each."""

import re
import sys
import tempfile
from pathlib import Path

from tests.build.tools import process, write
from tests.packages import compile_tb
from tests.scratch import taking_turns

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
    settings = f"[mypy]\nmypy_path = {_folder_with_support()}\n"
    files = {"mypy.ini": f"{settings}[mypy-support.*]\nignore_errors = True\n"}
    for package in packages:
        for file, line in {
            "__init__.py": "from support.runtime import tb as tb\n",
            "cli.py": "from support.runtime.cli import main as main\n",
        }.items():
            files[f"{package.name}/runtime/{file}"] = line
    return files


def _folder_with_support():
    with taking_turns("for-mypy") as folder:
        if not folder.exists():
            compile_tb("module empty\n").copy_to(folder / "support")
    return folder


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
