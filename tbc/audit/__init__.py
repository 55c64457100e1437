"""What each entry of a checked program can reach, and how that changed.

    entries = audit(Sources(program, texts))
    widened = [c for c in compare(before, after) if c.effect == "widened"]

Read `guards`, `guarding` and `reach` in that order for the claim about approvals, and
`changes` for the comparison.
"""

from tbc.audit.changes import Change, compare
from tbc.audit.entries import AuditedEntry, audit
from tbc.audit.sources import Sources

__all__ = ["AuditedEntry", "Change", "Sources", "audit", "compare"]
