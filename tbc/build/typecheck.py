"""`mypy --strict` on generated code, before any of it reaches the output folder.

    with TypeChecker() as checker:  # mypy starts to load, in a process of its own
        checker.prepare(folder)     # and to read the library, while we emit
        complaints = checker.check(files, passed=set())

The code is checked in a scratch copy, under a fixed name and with our own settings.
The support library is read for its types alone: tbc's own tests check its bodies.
"""

import json
import os
import shutil
import subprocess
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from tbc.build.errors import BuildError
from tbc.build.library import files_under, library_files

_PACKAGE = "tbc_generated"
_SETTINGS = f"""\
[mypy]
strict = True
cache_dir = cache
follow_imports = skip

[mypy-msgspec.*,{_PACKAGE}.*]
follow_imports = normal

[mypy-{_PACKAGE}.runtime.*]
ignore_errors = True
"""
_WORKER = """\
import gc, json, os, sys
gc.disable()
from mypy.main import main
if job := sys.stdin.read():
    folder, *arguments = json.loads(job)
    os.chdir(folder)
    main(args=arguments, stdout=sys.stdout, stderr=sys.stderr)
"""


class Complaint(NamedTuple):
    """`path` is relative to the package."""

    path: str
    line: int
    message: str


class TypeChecker:
    def __init__(self) -> None:
        self._folder = Path()
        self._ready = _Mypy()
        self._warming: _Mypy | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ready.stop()
        if self._warming:
            self._warming.stop()

    def prepare(self, folder: Path) -> None:
        """Work in `folder`. Whatever is there from earlier builds saves time."""
        self._folder = folder
        library = {"__init__.py": b"", **library_files(())}
        if any([self._stage(path, content) for path, content in library.items()]):
            (folder / "mypy.ini").write_text(_SETTINGS, "utf-8")
            self._warming, self._ready = self._ready, _Mypy()
            self._warming.start(folder, ["runtime/tb.py"])

    def check(self, files: Mapping[str, bytes], passed: set[str]) -> list[Complaint]:
        """Check the generated `files`, but for the paths that have `passed`."""
        paths = [path for path in files if path not in passed]
        for path, content in files.items():
            self._stage(path, content)
        self._clear_all_but(files)
        if self._warming:
            self._warming.finish()
        try:
            return self._ready.complaints(self._folder, paths)
        except BuildError:  # Perhaps its cache is damaged, so try once without.
            shutil.rmtree(self._folder / "cache", ignore_errors=True)
            self._ready = _Mypy()
            return self._ready.complaints(self._folder, paths)

    def _stage(self, path: str, content: bytes) -> bool:
        """Write a file if it differs, and tell whether it did.

        mypy takes a file of the same size and time, to the second, as unchanged. Two
        builds can fall in one second, so here the time stands for the content.
        """
        file = self._folder / _PACKAGE / path
        if file.is_file() and file.read_bytes() == content:
            return False
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        stamp = zlib.crc32(content) >> 2
        os.utime(file, (stamp, stamp))
        return True

    def _clear_all_but(self, files: Mapping[str, bytes]) -> None:
        package = self._folder / _PACKAGE
        for path, file in files_under(package).items():
            if path not in files and not path.startswith(("runtime/", "py.typed")):
                file.unlink()


class _Mypy:
    """One run of mypy, which loads at once and waits to be told what to check."""

    def __init__(self) -> None:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MYPY")}
        self._process = subprocess.Popen(
            # -P: files in the user's current folder must not stand in for modules.
            [sys.executable, "-P", "-X", "utf8", "-c", _WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
        )

    def start(self, folder: Path, paths: list[str]) -> None:
        job = [os.path.abspath(folder), "--config-file=mypy.ini", "--output=json"]
        job += [f"{_PACKAGE}/{path}" for path in paths]
        assert self._process.stdin
        try:
            with self._process.stdin as pipe:
                pipe.write(json.dumps(job).encode())
        except BrokenPipeError:
            pass  # It has died, and `finish` gives the reason.

    def finish(self) -> list[str]:
        assert self._process.stdout
        with self._process.stdout as pipe:
            printed = pipe.read()
        self._process.wait()
        return printed.decode(errors="replace").splitlines()

    def complaints(self, folder: Path, paths: list[str]) -> list[Complaint]:
        self.start(folder, paths)
        printed = self.finish()
        reports = [json.loads(line) for line in printed if line.startswith('{"file"')]
        found = [
            Complaint(
                Path(report["file"]).as_posix().removeprefix(f"{_PACKAGE}/"),
                report["line"],
                f"{report['message']} [{report['code']}]".replace(f"{_PACKAGE}.", ""),
            )
            for report in reports
            if report["severity"] == "error"
        ]
        if (status := self._process.returncode) and not found:
            raise BuildError(f"mypy could not run (status {status})", *printed[-12:])
        return found

    def stop(self) -> None:
        with self._process:
            self._process.kill()
