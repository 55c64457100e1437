"""A folder with the package `desk` and its app, and commands run in it."""

import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tests import forking

HERE = Path(__file__).parent
SOURCE = (HERE / "shop.tb").read_text("utf-8")
APP = ("--app", "app:rt")
TIMEOUT = 120


def order(id="7", cents=250, **fields):
    return {"id": id, "cents": cents, **fields}


def as_input(**arguments):
    return "--input", json.dumps(arguments)


def environment(**changes):
    return {**os.environ, "LOGNAME": "ada", "NO_COLOR": "1", **changes}


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def offered(self, command):
        """The lines that it printed for pasting, of one command."""
        lines = (line for line in self.err.splitlines() if line.startswith("  "))
        return [line for line in lines if f" {command} " in line and "python" in line]


@dataclass
class Desk:
    folder: Path

    def install(self, package):
        shutil.rmtree(self.folder / "desk", ignore_errors=True)
        package.copy_to(self.folder / "desk")
        shutil.copy(HERE / "shop_app.py", self.folder / "app.py")
        return self

    def __call__(self, *arguments, **options):
        return self.start([sys.executable, "-m", "desk", *arguments], **options)

    def paste(self, line, **options):
        return self.start(line, **options)

    def start(self, command, *, status=0, stdin="", **variables):
        given = {"cwd": self.folder, "stdin": stdin.encode()}
        ended, out, err = forking.run(command, **given, **environment(**variables))
        finished = Finished(ended, out.decode(), err.decode())
        assert "Traceback" not in finished.err, finished.err
        assert finished.status == status, finished.err
        return finished

    @property
    def paid(self):
        log = self.folder / "paid.log"
        return log.read_text("utf-8").split() if log.exists() else []
