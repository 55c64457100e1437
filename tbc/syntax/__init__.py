"""The first phase: from the bytes of a file to its syntax tree.

module, errors = parse("desk.tb", "module desk\\n")
"""

from tbc.syntax.encoding import decode
from tbc.syntax.module import parse

__all__ = ["decode", "parse"]
