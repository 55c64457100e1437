"""mypy takes seconds to read Python's library and ours, so tests share its reading."""

import shutil
import subprocess
import sys

from tests.scratch import taking_turns


def warm(project):
    """Spare the first `tbc build` in the folder `project` that reading.

    A build in the tests' own process needs no call: `conftest.py` sees to it.
    """
    warm_cache(project / ".tbc" / "cache")
    return project


def warm_cache(folder):
    for made in _first_build().glob("mypy-*"):
        if not (folder / made.name).exists():
            shutil.copytree(made, folder / made.name)


def _first_build():
    with taking_turns("first-build") as folder:
        if not (folder / "desk").exists():
            folder.mkdir(exist_ok=True)
            (folder / "first.tb").write_text("module first\n", "utf-8")
            command = [sys.executable, "-m", "tbc", "build", "first.tb", "-o", "desk"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / ".tbc" / "cache"
