"""`mypy --strict` on generated code, before any of it reaches the output folder.

    with TypeChecker() as checker:  # mypy starts to load, in a process of its own
        checker.prepare(cache)      # and to read the library, while we emit
        complaints = checker.check(files, passed=set())

The code is checked in a scratch copy, under a fixed name and with our own settings.
The support library is read for its types alone: tbc's own tests check its bodies.
"""

import json
import os
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from tbc.build.cache import compiler_digest
from tbc.build.errors import BuildError
from tbc.build.library import files_under, library_files
from tbc.build.standby import Standby

_PACKAGE = "tbc_generated"
_SETTINGS = f"""\
[mypy]
strict = True
# A comparison whose outcome mypy knows is the source's own, and no fault of ours.
disable_error_code = comparison-overlap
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
        self._ready = Standby(_WORKER)
        self._warming: Standby | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ready.stop()
        if self._warming:
            self._warming.stop()

    def prepare(self, cache: Path) -> None:
        """Work under `cache`, where earlier builds by this very compiler save time."""
        self._folder = folder = cache / f"mypy-{compiler_digest().hex()[:16]}"
        for other in set(cache.glob("mypy-*")) - {folder}:
            shutil.rmtree(other, ignore_errors=True)
        is_new = any([self._stage(*file) for file in library_files(()).items()])
        (folder / "mypy.ini").write_text(_SETTINGS, "utf-8")
        if is_new:
            self._stage("__init__.py", b"")
            self._warming, self._ready = self._ready, Standby(_WORKER)
            self._warming.start(_job(folder, ["runtime/tb/__init__.py"]))

    def check(self, files: Mapping[str, bytes], passed: set[str]) -> list[Complaint]:
        """Check the generated `files`, but for the paths that have `passed`."""
        paths = [path for path in files if path not in passed]
        for path, content in files.items():
            self._stage(path, content)
        self._clear_all_but(files)
        if self._warming:
            self._warming.finish()
        try:
            return _complaints(self._ready, self._folder, paths)
        except BuildError:  # Perhaps its cache is damaged, so try once without.
            shutil.rmtree(self._folder / "cache", ignore_errors=True)
            self._ready = Standby(_WORKER)
            return _complaints(self._ready, self._folder, paths)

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


def _job(folder: Path, paths: list[str]) -> bytes:
    options = ["--config-file=mypy.ini", "--output=json"]
    files = [f"{_PACKAGE}/{path}" for path in paths]
    return json.dumps([os.path.abspath(folder), *options, *files]).encode()


def _complaints(mypy: Standby, folder: Path, paths: list[str]) -> list[Complaint]:
    mypy.start(_job(folder, paths))
    status, printed = mypy.finish()
    lines = printed.decode(errors="replace").splitlines()
    reports = [json.loads(line) for line in lines if line.startswith('{"file"')]
    found = [
        Complaint(
            Path(report["file"]).as_posix().removeprefix(f"{_PACKAGE}/"),
            report["line"],
            f"{report['message']} [{report['code']}]".replace(f"{_PACKAGE}.", ""),
        )
        for report in reports
        if report["severity"] == "error"
    ]
    if status and not found:
        raise BuildError(f"mypy could not run (status {status})", *lines[-12:])
    return found
