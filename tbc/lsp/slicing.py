"""The part of a project that one file needs, which is much quicker to check.

It has the file itself and, of the other modules, only the declarations that the file
names, those that they name, and so on.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from msgspec.structs import replace

from tbc.syntax import nodes

_MOST_NAMESAKES = 3  # Enough to offer an import.


class Contents:
    """A module, with its declarations and imports by name."""

    def __init__(self, tree: nodes.Module) -> None:
        self.tree = tree
        self.name = tree.name.text if tree.name else None
        self.declared = {each.name.text: each for each in tree.declarations}
        self.imported = {n.text: x.module.text for x in tree.imports for n in x.names}

    def named_by(self, node: nodes.Node) -> set[tuple[str | None, str]]:
        """The module and name of each declaration that a node may mean."""
        found: set[tuple[str | None, str]] = set()
        for each in nodes.walk(node):
            if isinstance(each, nodes.Caller) and each.module:
                found.add((each.module.text, each.name.text))
            elif isinstance(each, nodes.Name) and each.text[0].isupper():
                found.add((self.imported.get(each.text, self.name), each.text))
        return found

    def only(self, names: set[str]) -> nodes.Module:
        imports = (
            replace(line, names=tuple(n for n in line.names if n.text in names))
            for line in self.tree.imports
        )
        return replace(
            self.tree,
            imports=tuple(line for line in imports if line.names),
            declarations=tuple(
                d for d in self.declared.values() if d.name.text in names
            ),
            nevers=(),
        )


def needed_by(own: Contents, others: Sequence[Contents]) -> list[nodes.Module]:
    by_name = {each.name: each for each in reversed(others)}
    pending = list(own.named_by(own.tree))
    for module, name in pending[:]:
        if module == own.name and name not in own.declared:
            homes = (each.name for each in others if name in each.declared)
            pending += [(home, name) for home in islice(homes, _MOST_NAMESAKES)]
    kept: dict[Contents, set[str]] = defaultdict(set)
    for each in others:
        # One whose `module` line is broken or taken may have what seems to be missing.
        if each.name in (own.name, None) or by_name[each.name] is not each:
            kept[each].update(each.declared)
    seen = set(pending)
    while pending:
        module, name = pending.pop()
        if module == own.name or (home := by_name.get(module)) is None:
            continue
        kept[home].add(name)
        if declaration := home.declared.get(name):
            named = home.named_by(declaration)
            kept[home].update(each for _, each in named if each in home.imported)
            pending += named - seen
            seen |= named
    return [own.tree, *(each.only(names) for each, names in kept.items())]
