"""Holds generated packages to mypy, ruff and black, in one run of each."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FORBIDDEN = re.compile(
    r"# *(type: *ignore|noqa|fmt:)|^from typing import .*\b(Any|cast)\b", re.M
)


def complaints(packages):
    """What the tools say against the packages: nothing, if all is well."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        files = _copy_sharing_one_runtime(packages, root)
        commands = [
            ["mypy", "--strict", "--follow-imports=silent", "--config-file=", *files],
            ["ruff", "check", "--isolated", "--select", "E9,F", *files],
            ["black", "--check", "--diff", "--quiet", *files],
        ]
        found = [
            f"{file} suppresses a check\n"
            for file in files
            if FORBIDDEN.search((root / file).read_text("utf-8"))
        ]
        for command in commands:
            result = subprocess.run(
                [sys.executable, "-X", "utf8", "-m", *command],
                cwd=root,
                capture_output=True,
                encoding="utf-8",
            )
            if result.returncode:
                found.append(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
        return "".join(found)


def _copy_sharing_one_runtime(packages, root):
    """mypy would spend most of its time on identical copies of the support library."""
    shutil.copytree(packages[0].path / "runtime", root / "support" / "runtime")
    (root / "support" / "__init__.py").touch()
    files = []
    for package in packages:
        for name, text in generated_files(package).items():
            file = root / package.name / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
            files.append(f"{package.name}/{name}")
        for file, line in {
            "__init__.py": "from support.runtime import tb as tb\n",
            "cli.py": "from support.runtime.cli import main as main\n",
        }.items():
            (root / package.name / "runtime" / file).write_text(line, "utf-8")
    return files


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
