"""`match` on an enum or a union: each member has one case, or falls to the `else`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import islice

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check import unions
from tbc.check.conversions import is_unknown
from tbc.check.phrases import MOST_LISTED, listing
from tbc.check.report import opening
from tbc.check.types import UNKNOWN, EnumType, Type, UnionType
from tbc.check.values import Values
from tbc.diagnostics import Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes


def match(
    values: Values, node: nodes.Match, block: Callable[[nodes.Block], s.Block]
) -> s.Match | s.MatchUnion:
    scope, subject = values.scope, values.infer(node.subject)
    if not isinstance(subject.type, EnumType | UnionType):
        subject = values.refuse(subject, "an enum or a union", "Test it with `if`.")
    seen: dict[str, Span] = {}
    enum_cases, union_cases, are_sound = [], [], True
    for case in node.cases:
        member = _member(values, subject, case.pattern)
        if member is UNKNOWN:
            are_sound = False
        else:
            values.report.is_first(
                seen, str(member), case.pattern.span, f"The case `{member}`"
            )
        if isinstance(member, str):
            enum_cases.append(s.Case(case.span, member, block(case.body)))
            continue
        mark = scope.enter()
        local = scope.bind(case.binding, member) if case.binding else None
        union_cases.append(s.UnionCase(case.span, member, local, block(case.body)))
        scope.leave(mark)
    otherwise = block(node.otherwise or ())
    if isinstance(type := subject.type, EnumType):
        if are_sound:
            names = scope.definitions.members[type.ref]
            _cover(values, node, (f"{type}.{n}" for n in names if n not in seen))
        return s.Match(node.span, subject, tuple(enum_cases), otherwise)
    members = values.conversions.members(type)
    if are_sound and not any(map(is_unknown, members)):
        _cover(values, node, (n for n in map(str, members) if n not in seen))
    return s.MatchUnion(node.span, subject, tuple(union_cases), otherwise)


def _member(
    values: Values, subject: e.Expression, pattern: nodes.EnumMember | nodes.Type
) -> str | Type:
    """The name of an enum's member, a union's member, or UNKNOWN after an error."""
    type, report = subject.type, values.report
    if not isinstance(pattern, nodes.EnumMember):
        if isinstance(type, UnionType):
            return unions.member(values, type, pattern)
        if isinstance(type, EnumType):
            message = f"A case of `{type}` names a member, as in `{type}.member`"
            report.add(Code.MISMATCH, pattern.span, message)
    elif isinstance(type, UnionType):
        message = f"A case of `{type}` names one of its types"
        hint = f"Write `case {pattern.enum.text} as name`, and match on that."
        report.add(Code.MISMATCH, pattern.span, message, hint=hint)
    elif isinstance(found := values.expect(pattern, type, subject.span), e.EnumMember):
        return found.member if isinstance(type, EnumType) else UNKNOWN
    return UNKNOWN


def _cover(values: Values, node: nodes.Match, absent: Iterable[str]) -> None:
    missing = list(islice(absent, MOST_LISTED + 1))
    if missing and not node.otherwise:
        values.report.add(
            Code.MISSING_CASE,
            opening(node, "match").to(node.subject.span),
            f"This `match` leaves out {listing(missing)}",
            hint=f"Add {listing(f'case {name}' for name in missing)}, or an `else`.",
        )
    elif node.otherwise and not missing:
        message = "This can never be reached, as every member has a case"
        values.report.add(Code.UNREACHABLE, node.otherwise[0].span, message)
