"""Finds declarations by name in the source table, importing only what is asked for."""

from collections.abc import Collection
from importlib import import_module
from itertools import product
from typing import NamedTuple

from .. import sources
from ..declared.declarations import Declaration, declaration_of
from ..errors import SetupError

RUNNABLE = ("strategy", "skill", "agent", "function")
_MOST_LISTED = 20


class Definition(NamedTuple):
    kind: str
    qualified: str
    python_module: str
    python: str
    needs: list[str]

    @property
    def name(self) -> str:
        return self.qualified.rpartition(".")[2]

    def load(self) -> object:
        """The generated function, class or trigger."""
        return getattr(import_module(self.python_module), self.python)

    def declaration(self) -> Declaration:
        return declaration_of(self.load())


def entries(kinds: Collection[str] = RUNNABLE) -> list[Definition]:
    """Every declaration of these kinds, such as "strategy" or "trigger"."""
    return [
        Definition(
            d["kind"], f"{module['module']}.{name}", path, d["python"], d["needs"]
        )
        for path, module in sources.modules().items()
        for name, d in module["declarations"].items()
        if d["kind"] in kinds and d["python"]
    ]


def find_entry(name: str, kinds: Collection[str] = RUNNABLE) -> Definition:
    """By its `.tb` name, with as much of its module as tells it from the others."""
    known = entries(kinds)
    found = (
        [entry for entry in known if entry.qualified == name]
        or [entry for entry in known if entry.qualified.endswith(f".{name}")]
        or [entry for entry in known if entry.python == name]
    )
    if len(found) == 1:
        return found[0]
    if found:
        raise SetupError(f"`{name}` could be any of:{_listing(found)}")
    from difflib import get_close_matches

    close = get_close_matches(name.rpartition(".")[2], [e.name for e in known])
    offered = [entry for entry in known if entry.name in close] or known
    choices = f". Did you mean:{_listing(offered)}" if offered else ""
    raise SetupError(f"there is no {' or '.join(kinds)} `{name}`{choices}")


def obvious_entry(among: Collection[str] = RUNNABLE) -> Definition:
    """The only strategy that nothing else runs; with none such, the next kind."""
    known = entries(among)
    used = {need for e in known for need in e.needs if need != e.qualified}
    unused = [entry for entry in known if entry.qualified not in used]
    acting = ("strategy",), ("skill", "agent")
    # Those that only run each other still come before a function.
    for among_these, kinds in (
        *product((unused, known), acting),
        *product((unused, known), [("function",)]),
    ):
        found = [entry for entry in among_these if entry.kind in kinds]
        if len(found) == 1:
            return found[0]
        if found:
            raise SetupError(f"choose what to run with --entry:{_listing(found)}")
    raise SetupError(f"this package has no {' or '.join(among)} to run")


def _listing(found: list[Definition]) -> str:
    lines = [f"{entry.qualified} ({entry.kind})" for entry in found[:_MOST_LISTED]]
    if len(found) > _MOST_LISTED:
        lines.append(f"and {len(found) - _MOST_LISTED} more")
    return "".join(f"\n  {line}" for line in lines)
