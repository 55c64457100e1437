"""Puts a header and its code together as a function, tool, skill, strategy or agent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict

from tbc.check import program as p
from tbc.check.bodies import Body
from tbc.check.expressions import Local
from tbc.check.headers import Header
from tbc.check.humans import tool_gate
from tbc.check.report import delete_lines
from tbc.check.statements import Bind
from tbc.check.types import APPROVAL, Ref, Type
from tbc.check.values import Values
from tbc.diagnostics import Label, Span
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
        takes=tuple(
            p.Field(name=x.name, type=x.type, span=x.span) for x in header.parameters
        ),
        gives=header.gives,
    )
    uses, memory = tuple(header.uses.values()), tuple(header.memory.values())
    if header.kind == "tool":
        requires, secrets = header.requires_and_secrets()
        human = header.clauses.optional(nodes.Human, "human.approve")
        terms = p.Terms()
        if human:
            gate = p.GateTerm(
                gate=tool_gate(Values(header.scope), human),
                when=None,
                context=None,
                editable=(),
                approval=Local("approval", APPROVAL, human.span),
                on_rejected=None,
                on_expired=None,
                span=human.span,
            )
            terms = p.Terms(gates=(gate,))
        read_only = header.clauses.optional(nodes.ReadOnly)
        written = [each for each in memory if each.access == "write"]
        if read_only and written:
            header.report.add(
                Code.READ_ONLY,
                written[0].span,
                "A `read_only` tool cannot write a memory",
                Label(read_only.span, "it changes nothing"),
                hint="Remove `read_only`, as such calls are repeated freely.",
            )
        return p.Tool(
            **signed,
            requires=requires,
            secrets=secrets,
            memory=memory,
            terms=terms,
            read_only=bool(read_only),
        )
    if header.kind == "agent":
        return p.Agent(
            **signed,
            responsibility=header.responsibility(),
            uses=uses,
            callable_by=tuple(header.callers.values()),
            memory=memory,
        )
    errors = header.report.errors
    checker = Body(header, headers)
    body = checker.check()
    if header.kind == "function":
        return p.Function(**signed, body=body)
    on_failure = tuple(checker.calls.recoveries(body))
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
        on_failure=on_failure,
        opening=next(
            (i for i, x in enumerate(body) if not isinstance(x, Bind)), len(body)
        ),
    )


def _warn_of_unused(header: Header) -> None:
    for target, use in header.uses.items():
        if target not in header.runs:
            header.report.add(
                Code.UNUSED_USES,
                use.span,
                f"The {header.title} never runs `{target.name}`",
                hint="Remove this line: it grants authority that is not needed.",
                edit=delete_lines(use.span),
            )
