"""This package's declarations, by the names and digests that a store keeps."""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from importlib import import_module
from typing import Any, get_args

from .. import sources
from ..declared.declarations import Declaration, Kind, declaration_of
from ..errors import CodeChanged
from .encoding import encode


@cache
def _declared() -> dict[str, tuple[str, sources.DeclarationSource]]:
    """Every declaration of this package, with the Python module that holds it."""
    return {
        f"{module['module']}.{name}": (python_module, declaration)
        for python_module, module in sources.modules().items()
        for name, declaration in module["declarations"].items()
    }


@cache
def build_id() -> str:
    """The same for two builds whose declarations all mean the same."""
    digests = sorted(
        (name, found["digest"]) for name, (_, found) in _declared().items()
    )
    return sha256(encode(digests).encode()).hexdigest()[:16]


@cache
def fingerprint(entry: str) -> dict[str, str]:
    """The digest of each declaration that `entry` can reach. Do not change it."""
    declared, digests, pending = _declared(), {}, [entry]
    for name in pending:
        if name in declared and name not in digests:
            _, declaration = declared[name]
            digests[name] = declaration["digest"]
            pending += declaration["needs"]
    return digests


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    both = sorted(then.keys() & now.keys())
    return [
        *(f"{name} changed" for name in both if then[name] != now[name]),
        *(f"{name} is new" for name in sorted(now.keys() - then.keys())),
        *(f"{name} is no longer used" for name in sorted(then.keys() - now.keys())),
    ]


def entry_of(qualified: str) -> Any:
    """Import the generated function, tool or agent class of that name."""
    module, declaration = _declared().get(qualified, ("", None))
    if declaration is None or declaration["kind"] not in get_args(Kind):
        raise CodeChanged(
            f"the package {sources.PACKAGE} has nothing to run named {qualified}"
        )
    return getattr(import_module(module), declaration["python"] or "")


def declaration_named(qualified: str) -> Declaration:
    return declaration_of(entry_of(qualified))
