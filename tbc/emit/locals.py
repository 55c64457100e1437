"""Which locals of sibling blocks may share one Python variable.

A `.tb` name ends with its block, but a Python variable lasts for its whole function,
and mypy gives it the type of its first assignment.
"""

from collections.abc import Iterator, Sequence, Set

from tbc.check import statements as s
from tbc.check.expressions import Local
from tbc.check.types import RecordType, Type
from tbc.emit.analysis import is_path
from tbc.emit.frame import Frame


def name_locals(
    frame: Frame, statements: Sequence[s.Statement], live: Set[Local]
) -> dict[Local, bool]:
    """Name a body's locals in source order.

    For those that share a variable, the result says which one comes first.
    """
    first: dict[str, tuple[Local, Type | None]] = {}
    sharing: dict[Local, bool] = {}
    for statement in statements:
        for local, has_whole_type in _introduced_by(statement, live):
            if local.name not in first:
                first[local.name] = local, local.type if has_whole_type else None
                frame.name_of(local)
                continue
            namesake, declared = first[local.name]
            if has_whole_type and declared == local.type:
                sharing |= {namesake: True, local: False}
            else:
                frame.set_apart(local)
    return sharing


def _introduced_by(
    statement: s.Statement, live: Set[Local]
) -> Iterator[tuple[Local, bool]]:
    """Each variable that a statement assigns, and whether mypy sees just its type."""
    match statement:
        case s.Bind() if statement.local in live:
            yield statement.local, True
        case s.Call() | s.Ask() if statement.into and statement.into in live:
            yield statement.into, True
        case s.Parallel() if statement.into and statement.into in live:
            yield statement.into, False
        case s.Human():
            yield statement.into, True
        case s.For():
            is_record = isinstance(statement.local.type, RecordType)
            yield statement.local, is_record and is_path(statement.source)
        case s.If():
            for branch in statement.branches:
                if branch.present and branch.present in live:
                    yield branch.present, False
