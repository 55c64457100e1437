"""Where each module's code lives in the package.

Module `a.b` is `a/b.py`. Beside `a.b`, module `a` is a folder, and Python runs a
folder's `__init__.py` before anything in it. Code there would make import cycles out of
acyclic sources, so it goes in `a/_module.py`, which `a/__init__.py` loads on first use.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final, TypeAlias

from tbc.emit.names import Namespace, unmangled

Parts: TypeAlias = tuple[str, ...]

CODE_OF_FOLDER: Final = "_module"
# What a folder's own files and its `__init__.py` are called or define.
_RESERVED: Final = (CODE_OF_FOLDER, "_importlib", "_typing")


class Layout:
    def __init__(self, modules: Iterable[str]) -> None:
        self._parts: dict[str, Parts] = {"": ()}
        self._children: dict[str, list[str]] = defaultdict(list)
        folders: dict[str, Namespace] = defaultdict(lambda: Namespace(_RESERVED))
        folders[""] = Namespace(["runtime"])
        for module in sorted(modules):
            name = ""
            for part in module.split("."):
                parent, name = name, f"{name}.{part}" if name else part
                if name not in self._parts:
                    python = _claim_file(folders[parent], unmangled(part))
                    self._parts[name] = (*self._parts[parent], python)
                    self._children[parent].append(python)

    def submodules(self, module: str) -> list[str]:
        """The Python names directly below a module, which its own names must avoid."""
        return self._children.get(module, [])

    def public(self, module: str) -> Parts:
        """The name by which Python imports a module, relative to the package."""
        return self._parts[module]

    def code(self, module: str) -> Parts:
        """The Python module that holds the code, relative to the package."""
        parts = self.public(module)
        return (*parts, CODE_OF_FOLDER) if self.submodules(module) else parts


def relative_import(source: Parts, target: Parts) -> str:
    """How the file `source` names `target` after `from`, such as `..shop.types`."""
    folder = source[:-1]
    shared = 0
    while shared < min(len(folder), len(target) - 1):
        if folder[shared] != target[shared]:
            break
        shared += 1
    return "." * (len(folder) - shared + 1) + ".".join(target[shared:])


def _claim_file(folder: Namespace, name: str) -> str:
    # Some file systems ignore case, so names are told apart in lower case.
    return name + folder.claim(name.lower())[len(name) :]
