"""Unions: which members may stand together, and testing for one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, assert_never

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import types as t
from tbc.check.conversions import is_unknown
from tbc.check.phrases import listing
from tbc.check.scope import Scope
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

DEFAULT_KEY = "_type"


def union(scope: Scope, ref: t.Ref, node: nodes.Union) -> p.Union:
    """Its members' own declarations need not have been read yet."""
    report = scope.report
    seen: dict[t.Type, Span] = {}
    written = [(scope.type(each.type), each) for each in node.members]
    written = [
        (type, each)
        for type, each in written
        if is_unknown(type) or report.is_first(seen, type, each.span, f"`{type}`")
    ]
    records = sum(isinstance(type, t.RecordType) for type, _ in written)
    key = DEFAULT_KEY if records > 1 else None
    if node.key:
        key = node.key.text if isinstance(node.key, nodes.Name) else node.key.value
    is_whole = not any(is_unknown(type) for type, _ in written)
    if node.key and not records and is_whole:
        message = "`by` tells records apart, and this union has none"
        report.add(Code.UNION, node.key.span, message, hint="Remove it.")
    members: list[p.Member] = []
    tags: dict[str, Span] = {}
    for type, each in written:
        tag = None
        if key is not None and isinstance(type, t.RecordType):
            tag = each.tag.value if each.tag else type.ref.name
            report.is_first(tags, tag, each.span, f'The tag "{tag}"')
        elif each.tag and is_whole:
            message = "Only a record has a tag, beside another record or under a `by`"
            report.add(Code.UNION, each.tag.span, message)
        members.append(p.Member(type, tag, each.span))
    sound = dict.fromkeys(_told_apart_in_json(scope, members))
    scope.definitions.unions.setdefault(ref, sound)
    return p.Union(ref=ref, span=node.span, members=tuple(members), key=key)


def refuse_taken_key(scope: Scope, union: p.Union) -> None:
    for member in union.members:
        if union.key is not None and isinstance(member.type, t.RecordType):
            slot = scope.definitions.records[member.type.ref].slots.get(union.key)
            if slot:
                scope.report.add(
                    Code.UNION,
                    member.span,
                    f"`{member.type}` has a field named as the key, `{union.key}`",
                    Remark(slot.span, "the field") if slot.span else None,
                    hint="The union writes that key itself. Remove the field, "
                    "or name another key after `by`.",
                )


def is_member(values: Values, node: nodes.IsMember) -> e.Expression:
    value = values.infer(node.value)
    if not isinstance(value.type, t.UnionType):
        values.refuse(value, "a union", "Compare other values with `==`.")
        return e.Invalid(t.BOOLEAN, node.span)
    return e.IsMember(
        t.BOOLEAN, node.span, value, member(values, value.type, node.member)
    )


def member(values: Values, union: t.UnionType, node: nodes.Type) -> t.Type:
    """The member that `node` names, or UNKNOWN."""
    type, members = values.scope.type(node), values.conversions.members(union)
    if type in members:
        return type
    if not any(map(is_unknown, (type, *members))):
        message = f"`{union}` has no member `{type}`"
        hint = f"It has {listing(map(str, members))}."
        values.report.add(Code.UNKNOWN_MEMBER, node.span, message, hint=hint)
    return t.UNKNOWN


def _told_apart_in_json(scope: Scope, members: list[p.Member]) -> Iterator[t.Type]:
    """The members' types, with UNKNOWN for each that is refused."""
    first: dict[str, p.Member] = {}
    for each in members:
        kinds = _json_kinds(each.type)
        kind = next((kind for kind in kinds if kind in first), None)
        pair = (each, first[kind]) if kind else ()
        if kinds and all(isinstance(one.type, t.RecordType) for one in pair):
            first = dict.fromkeys(kinds, each) | first
            yield each.type
            continue
        yield t.UNKNOWN
        if kind:
            scope.report.add(
                Code.UNION,
                each.span,
                f"`{each.type}` and `{first[kind].type}` can both be {kind} in JSON",
                Remark(first[kind].span, "the other one"),
                hint="Nothing could tell them apart. Put them in records of their own.",
            )
        elif not is_unknown(each.type):
            scope.report.add(
                Code.UNION,
                each.span,
                f"`{each.type}` cannot be a member, as it is several kinds of value",
                hint="List those kinds here. For none, use an Optional of the union.",
            )


def _json_kinds(type: t.Type) -> tuple[str, ...]:
    match type:
        case t.Scalar():
            return type.json_kinds
        case t.EnumType():
            return t.TEXT.json_kinds
        case t.ListOf():
            return ("an array",)
        case t.RecordType() | t.MapOf() | t.CallEntry():
            return ("an object",)
        case t.OptionalOf() | t.UnionType() | t.Unknown():
            return ()
        case _:
            assert_never(type)
