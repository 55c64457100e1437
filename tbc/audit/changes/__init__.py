"""How authority differs between two programs.

It is sound by construction. Two versions of a declaration are laid side by side, and
each difference widens unless a rule here knows it to be harmless. `declarations`
compares clauses, `code` statements and terms, and `data` types and constraints.
Those rules rest on `consequences`, which knows where a failure can go, and `wording`,
which knows the texts that decide nothing.
"""

from tbc.audit.changes.declarations import compare
from tbc.audit.changes.findings import Change

__all__ = ["Change", "compare"]
