"""Compile `.tb` text to a package and import it: in this process, and without mypy.

    desk = compile_tb('''
        module shop.prices
        define Vat as Float = 0.2
    ''')
    desk.module("shop.prices").VAT
    desk.runtime.Runtime
    desk.module("runtime.testing").Scripted

Import `compile_tb` to use it at module scope, or take the fixture of the same name.
"""

import atexit
import compileall
import importlib
import itertools
import os
import re
import shutil
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path

from tbc.build.analysis import analyse
from tbc.build.library import library_paths
from tbc.diagnostics import render_text
from tbc.emit import emit
from tbc.resources import RUNTIME_SUPPORT

_numbers = itertools.count(1)


@dataclass(frozen=True)
class Package:
    """A generated package. Another process imports it from `path.parent`."""

    name: str
    path: Path
    program: object = None

    @property
    def runtime(self):
        return self.module("runtime")

    def module(self, name):
        return importlib.import_module(f"{self.name}.{name}")

    def copy_to(self, folder):
        """By hard links where that can be, so an edit to a file shows in both."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        is_near = folder.parent.stat().st_dev == self.path.stat().st_dev
        copy = os.link if is_near else shutil.copy2
        shutil.copytree(self.path, folder, copy_function=copy)


def compile_tb(*sources, features=()):
    """Each source is a module's text, a file's Path, or a {file name: text} mapping.

    Text is dedented and starts at its first line that is not empty. Module `a.b` is
    taken to be in `b.tb`, or in `a.b.tb` if that name is taken.
    """
    analysis = analyse(
        {name: text.encode() for name, text in _by_file(sources).items()}
    )
    assert not analysis.failed, render_text(analysis.diagnostics, analysis.texts)
    modules = analysis.program.modules
    files = emit(analysis.program, {name: m.span.path for name, m in modules.items()})

    name = f"desk_{next(_numbers)}"
    path = session_folder() / name
    shutil.copytree(_library(*sorted(features)), path, copy_function=os.link)
    for relative, text in files.items():
        (path / relative).parent.mkdir(parents=True, exist_ok=True)
        (path / relative).write_bytes(text.encode())
    importlib.invalidate_caches()
    return Package(name, path, analysis.program)


def _by_file(sources):
    files = {}
    for source in sources:
        if isinstance(source, Path):
            source = {source.name: source.read_text("utf-8")}
        elif isinstance(source, str):
            module = re.search(r"^\s*module +(\S+)", source, re.MULTILINE)[1]
            short = f"{module.rpartition('.')[2]}.tb"
            source = {f"{module}.tb" if short in files else short: source}
        files |= {name: textwrap.dedent(t).lstrip("\n") for name, t in source.items()}
    return files


@cache
def session_folder():
    """For what this process's tests share. Packages are imported from it."""
    compileall.compile_dir(RUNTIME_SUPPORT, quiet=2)
    folder = tempfile.mkdtemp(prefix="tbc-tests-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    sys.path.append(folder)
    return Path(folder)


@cache
def _library(*features):
    """A package without generated files, for others to share by hard links.

    Bytecode stays valid beside a copy that keeps the source's modification time.
    """
    folder = session_folder() / "-".join(["library", *features])
    for relative, origin in library_paths(features).items():
        if relative != "runtime/_sources.py":
            _copy(origin, folder / relative)
            if origin.suffix == ".py":
                _copy(cache_from_source(origin), cache_from_source(folder / relative))
    (folder / "py.typed").touch()
    return folder


def _copy(origin, target):
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.copy2(origin, target)
