"""From a resolved program to the text of a Python package, without touching the disk.

    emitted = [emit_module(program, name, files[name]) for name in program.modules]
    package = emit_package(emitted)  # {relative POSIX path: text}

What `emit_module` gives depends only on the module's source, its `file`, the sources of
the modules that it imports (directly or not) and the set of all module names. So it can
be cached by those, and modules can be emitted in any order and in separate processes.
Importing this module loads neither libcst, Jinja nor black.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tbc.check.program import Program


class EmittedModule(NamedTuple):
    """One module's share of the package. It is all text, so it can be kept as JSON.

    `path` is the key in `files` that holds the code. `entry` is the module's value in
    the source table, as one line of JSON. `secrets` are those that its tools name,
    and `used` are the names that its code takes from `tb`.
    """

    path: str
    files: dict[str, str]
    entry: str
    secrets: list[str]
    used: list[str]


def emit(program: Program, files: Mapping[str, str]) -> dict[str, str]:
    """The whole package but for the support library, given each module's `file`."""
    return emit_package(
        emit_module(program, name, files[name]) for name in program.modules
    )


def emit_module(program: Program, name: str, file: str) -> EmittedModule:
    """Compile one module of a program that has no errors.

    `file` is the POSIX path of its source, from the folder common to all sources.
    """
    from tbc.emit.module import emit_module

    return emit_module(program, name, file)


def emit_package(modules: Iterable[EmittedModule]) -> dict[str, str]:
    """The modules' files, with `__main__.py`, the source table and each `__init__.py`.

    The source table, `runtime/_sources.py`, replaces the support library's empty one.
    """
    from tbc.emit.package import emit_package

    return emit_package(modules)
