"""Where the paths through a block end.

A loop may make no pass, so it never ends a path. A `match` counts as covering its
members: one that does not has an error of its own.
"""

from tbc.syntax import nodes


def ends(statement: nodes.Statement) -> bool:
    """Whether every path through `statement` meets `give`, `fail` or `stop`."""
    if isinstance(statement, nodes.Give | nodes.Fail | nodes.Stop):
        return True
    blocks = _alternatives(statement)
    return bool(blocks) and all(any(map(ends, block)) for block in blocks)


def open_end(block: nodes.Block) -> nodes.Statement:
    """In a block that does not end, the last statement of a path that runs out."""
    last = block[-1]
    for inner in _alternatives(last):
        if not any(map(ends, inner)):
            return open_end(inner)
    return last


def _alternatives(statement: nodes.Statement) -> list[nodes.Block]:
    """The blocks of a statement that always runs exactly one of them."""
    if isinstance(statement, nodes.Match):
        blocks = [case.body for case in statement.cases]
        return [*blocks, statement.otherwise] if statement.otherwise else blocks
    if isinstance(statement, nodes.If) and statement.otherwise:
        return [*(branch.body for branch in statement.branches), statement.otherwise]
    return []
