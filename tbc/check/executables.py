"""Puts a header and its code together as a function, tool, skill, strategy or agent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict

from msgspec.structs import replace

from tbc.check import program as p
from tbc.check.bodies import Body
from tbc.check.expressions import Local
from tbc.check.fallbacks import recoveries
from tbc.check.headers import Header
from tbc.check.report import remove_names
from tbc.check.terms import answer_checks, own_terms, terms_under
from tbc.check.types import Ref, Type
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes


class _Signed(TypedDict):
    ref: Ref
    span: Span
    description: str | None
    parameters: tuple[Local, ...]
    takes: tuple[p.Field, ...]
    gives: Type | None


def executable(header: Header, headers: Mapping[Ref, Header]) -> p.Executable:
    signed = _Signed(
        ref=header.ref,
        span=header.node.span,
        description=header.description,
        parameters=header.parameters,
        takes=header.shape.fields,
        gives=header.gives,
    )
    uses, memory = tuple(header.uses.values()), tuple(header.memory.values())
    callers = tuple(header.callers.values())
    if header.kind == "tool":
        requires, secrets = header.requires_and_secrets()
        return p.Tool(
            **signed,
            requires=requires,
            secrets=secrets,
            memory=memory,
            read_only=_is_read_only(header),
            callable_by=callers,
            terms=own_terms(header, headers),
        )
    if header.kind == "agent":
        result, checks = answer_checks(header, headers)
        return p.Agent(
            **signed,
            responsibility=header.responsibility(),
            uses=tuple(replace(u, terms=terms_under(header, u, headers)) for u in uses),
            callable_by=callers,
            memory=memory,
            result=result,
            checks=checks,
        )
    errors = header.report.errors
    terms = own_terms(header, headers)
    checker = Body(header, headers)
    body, opening = checker.check()
    if header.kind == "function":
        return p.Function(**signed, body=body)
    on_failure = tuple(recoveries(checker.calls, body[:opening]))
    # After an error, the call that an entry was meant for may be the faulty one.
    if header.report.errors == errors and not header.clauses.misplaced:
        _warn_of_unused(header)
    if header.kind == "strategy":
        return p.Strategy(**signed, uses=uses, memory=memory, body=body)
    return p.Skill(
        **signed,
        uses=uses,
        memory=memory,
        body=body,
        opening=opening,
        on_failure=on_failure,
        callable_by=callers,
        terms=terms,
    )


def _is_read_only(tool: Header) -> bool:
    clause = tool.clauses.optional(nodes.ReadOnly)
    for scope in tool.memory.values():
        if clause and scope.access == "write":
            tool.report.add(
                Code.READ_ONLY,
                scope.span,
                "A `read_only` tool cannot write a memory",
                Remark(clause.span, "it changes nothing"),
                hint="Remove `read_only`, as such calls are repeated freely.",
            )
    return clause is not None


def _warn_of_unused(header: Header) -> None:
    unused = {
        ref.name: use for ref, use in header.uses.items() if ref not in header.runs
    }
    for line in header.clauses.all(nodes.Uses) if unused else ():
        edit = remove_names(line.span, line.targets, unused)
        for name in line.targets:
            if use := unused.get(name.text):
                header.report.add(
                    Code.UNUSED_USES,
                    use.span,
                    f"The {header.title} never runs `{name.text}`",
                    hint="Remove it: it grants authority that is not needed.",
                    edit=edit,
                )
