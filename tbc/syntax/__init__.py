"""The first phase: from the bytes of a file to its syntax tree.

module, errors = parse("desk.tb", "module desk\\n")
"""

from tbc.diagnostics import Diagnostic
from tbc.syntax.encoding import decode
from tbc.syntax.nodes import Module

__all__ = ["decode", "parse"]


def parse(path: str, text: str) -> tuple[Module, list[Diagnostic]]:
    """The tree of all that parses, and an error for each line that does not."""
    from tbc.syntax.module import parse  # A build with nothing to do needs no lark.

    return parse(path, text)
