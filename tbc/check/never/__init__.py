"""Proves each `never` of a program, or reports a path that breaks it.

`declarations` turns the program into a graph of values. Each `never` is one bit, a
mark, which `proof` puts on its source and looks for at its sink. `search` spreads all
the marks at once, field by field (`paths`, `marks`), and `story` tells how one arrived.
"""

from tbc.check.never.proof import prove

__all__ = ["prove"]
