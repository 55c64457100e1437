"""What each entry of a checked program can reach, and how that changed.

    entries = audit(program)
    widened = [c for c in compare(before, program) if c.effect == "widened"]

Read `guards`, `guarding` and `reach` in that order for the claim about approvals.
"""

from tbc.audit.changes import Change, compare
from tbc.audit.entries import AuditedEntry, audit

__all__ = ["AuditedEntry", "Change", "audit", "compare"]
