"""How authority differs between two programs.

It is sound by construction. Two versions of a declaration are laid side by side, and
each difference widens unless a rule here knows it to be harmless. `declarations`
compares clauses, `code` statements and terms, and `data` types and constraints.
`consequences` knows where a failure or a result can go, on which those rules rest.
"""

from tbc.audit.changes.declarations import compare
from tbc.audit.changes.findings import Change

__all__ = ["Change", "compare"]
