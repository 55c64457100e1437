"""Compares types, and the rules on fields and parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal

from tbc.audit.changes.code import Code
from tbc.audit.changes.logic import Logic
from tbc.check import program as p

_Bound = int | float | Decimal | None


def compare_fields(
    code: Code, old: Sequence[p.Field], new: Sequence[p.Field], *, bears: bool
) -> None:
    """A looser rule always counts. The rest does if they `bear` on some tool's call."""
    findings, before = code.findings, {field.name: field for field in old}
    for now in new:
        if (was := before.pop(now.name, None)) is None:
            if bears:
                findings.gained(True, "type", now.span)
            continue
        tighter = list(_rules(was, now))
        if was.hidden != now.hidden:
            findings.replaced(was.hidden, "hidden", was.span, now.span)
        if tighter and all(tighter) and code.exposure.business:
            message = f"has a tighter `{now.name}`, whose failure may lead to a call"
            findings.add(True, "constraint", message, now.span)
        elif tighter:
            findings.replaced(not all(tighter), "constraint", was.span, now.span)
        if bears and not code.agree(_type_and_default, was, now):
            findings.replaced(True, "type", was.span, now.span)
    for was in before.values() if bears else ():
        findings.lost(True, "type", was.span)


def _type_and_default(logic: Logic, field: p.Field) -> object:
    return [logic.type(field.type), logic.value(field.default)]


def _rules(was: p.Field, now: p.Field) -> Iterator[bool]:
    """For each constraint that differs, whether it is tighter."""
    (shortest, longest), (least, most) = (f.length or (0, None) for f in (was, now))
    floors: list[tuple[_Bound, _Bound]] = [(was.min, now.min), (shortest, least)]
    for old, new in floors:
        if old != new:
            yield old is None or (new is not None and new > old)
    for old, new in (was.max, now.max), (longest, most), (was.places, now.places):
        if old != new:
            yield old is None or (new is not None and new < old)
    for before, after in (was.format, now.format), (was.pattern, now.pattern):
        if before != after:
            yield before is None
