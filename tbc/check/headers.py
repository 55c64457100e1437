"""What a function, tool, skill, strategy or agent declares, apart from its code.

All headers are read before any body, so that declarations may come in any order.
"""

from __future__ import annotations

import re
from typing import Literal, cast

from tbc.check import program as p
from tbc.check.clauses import Clauses
from tbc.check.expressions import Local
from tbc.check.modules import Symbol
from tbc.check.phrases import a
from tbc.check.report import insert_line
from tbc.check.scope import Scope, Shape, Slot
from tbc.check.statements import CallableKind
from tbc.check.types import UNKNOWN, Ref, Type
from tbc.diagnostics import Edit, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

LABELS = (
    "network",
    "network_local",
    "filesystem_read",
    "filesystem_write",
    "process",
    "external_api",
    "secret_read",
    "human_approval",
    "memory_read",
    "memory_write",
)

_SIGNATURE = ("description", "takes", "gives")
ALLOWED_CLAUSES = {
    "function": (*_SIGNATURE, "do"),
    "tool": (
        *_SIGNATURE,
        "requires",
        "secrets",
        "uses memory",
        "read_only",
        "human.approve",
    ),
    "skill": (*_SIGNATURE, "uses", "memory", "do", "on failure"),
    "strategy": (*_SIGNATURE, "uses", "memory", "do"),
    "agent": (*_SIGNATURE, "responsibility", "uses", "callable_by", "memory"),
}
_CALLER_KINDS = ("strategy", "agent")


class Header:
    def __init__(self, scope: Scope, ref: Ref, node: nodes.Runnable) -> None:
        self.scope = scope
        self.report = scope.report
        self.ref = ref
        self.node = node
        self.kind = node.kind
        self.title = f"{node.kind} `{ref.name}`"
        self.clauses = clauses = Clauses(
            self.report,
            f"The {self.title}",
            node.name.span,
            node.clauses,
            ALLOWED_CLAUSES[node.kind],
        )
        # Entries that had an error. What one may have meant is not also "missing".
        self._doubts = [
            clause.memory.text
            for clause in clauses.misplaced
            if isinstance(clause, nodes.UsesMemory | nodes.MemoryScope)
        ]
        self._next_clause = next(iter(clauses.all(nodes.Do) or node.clauses[-1:]), None)

        description = clauses.optional(nodes.Description)
        self.description = description.text.value if description else None
        self.shape = self._parameters()
        self.parameters = tuple(scope.locals.values())
        self.gives, self.gives_span = self._result()
        self.uses = self._uses()
        self.memory = self._memory()
        self.callers = self._callers()
        # What it runs, each with the first place that does. A body adds to this.
        self.runs: dict[Ref, Span] = {}
        if self.kind == "agent":
            self.runs = {target: use.span for target, use in self.uses.items()}

    def may_have_meant(self, name: str) -> bool:
        return bool(self._doubts and self.report.closest(name, self._doubts))

    def add_clause(self, text: str) -> Edit | None:
        """An edit that puts a line among the clauses, above `do` if there is one."""
        if self._next_clause is None:
            return None
        span = self._next_clause.span
        # Spans count characters. An indent of a single one is, in practice, a tab.
        indent = "\t" if span.column == 2 else " " * (span.column - 1)
        return insert_line(span.path, span.line, indent + text)

    def find_callable(self, name: nodes.Name) -> Symbol | None:
        return self.scope.find(
            name, tuple(ALLOWED_CLAUSES), "something that can be run"
        )

    def responsibility(self) -> str:
        clause = self.clauses.required(
            nodes.Responsibility, '"What it is there to do."'
        )
        if clause and not clause.text.value.strip():
            message = "A responsibility cannot be blank"
            hint = "Say what the agent is there to do: these are the model's orders."
            self.report.add(Code.BLANK, clause.text.span, message, hint=hint)
        return clause.text.value if clause else ""

    def requires_and_secrets(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        report = self.report
        labels: dict[str, Span] = {}
        for requires in self.clauses.all(nodes.Requires):
            for name in requires.labels:
                if report.is_one_of(name, LABELS, "a label of `requires`"):
                    report.is_first(labels, name.text, name.span, f"`{name.text}`")
                else:
                    self._doubts.append(name.text)
        secrets: dict[str, Span] = {}
        needed: dict[str, Span] = {}
        for clause in self.clauses.all(nodes.Secrets):
            needed.setdefault("secret_read", clause.span)
            for name in clause.names:
                report.is_first(secrets, name.text, name.span, f"`{name.text}`")
                if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name.text):
                    message = "A secret is named in capitals, digits and underscores"
                    meant = name.text.upper().lstrip("_0123456789")
                    report.misspelt(Code.SECRET_NAME, name, message, meant)
        for scope in self.memory.values():
            needed.setdefault(f"memory_{scope.access}", scope.span)
        for label, span in needed.items():
            if label not in labels and not self.may_have_meant(label):
                report.add(
                    Code.MISSING_REQUIRES,
                    span,
                    f"This needs the label `{label}`, which the host must grant",
                    hint=f"Add `requires {label}` to the {self.title}.",
                    edit=self.add_clause(f"requires {label}"),
                )
        return tuple(labels), tuple(secrets)

    def _parameters(self) -> Shape:
        scope = self.scope
        seen: dict[str, Span] = {}
        for takes in self.clauses.all(nodes.Takes):
            for parameter in takes.parameters:
                name, type = parameter.name, scope.type(parameter.type)
                self.report.refer(name.span, name.span, "parameter", type)
                if self.kind not in ("tool", "agent"):  # They have no body to read it.
                    scope.refuse_literal(name)
                if self.report.is_first(seen, name.text, name.span, f"`{name.text}`"):
                    local = Local(name.text, type, name.span, is_parameter=True)
                    scope.locals[name.text] = local
                elif scope.locals[name.text].type != type:
                    scope.locals[name.text].type = UNKNOWN
        slots = {
            name: Slot(each.type, each.span) for name, each in scope.locals.items()
        }
        return Shape(self.ref.name, slots, tuple(slots))

    def _result(self) -> tuple[Type | None, Span | None]:
        if self.kind == "function" or (self.kind == "agent" and self.parameters):
            gives = self.clauses.required(nodes.Gives, "TYPE")
            if gives is None:
                return UNKNOWN, None
        else:
            gives = self.clauses.optional(nodes.Gives)
        return (self.scope.type(gives.type), gives.span) if gives else (None, None)

    def _uses(self) -> dict[Ref, p.Use]:
        uses: dict[Ref, p.Use] = {}
        for clause in self.clauses.all(nodes.Uses):
            name = clause.target
            symbol = self.find_callable(name)
            if symbol is None:
                self._doubts.append(name.text)
            elif symbol.ref in uses:
                first = uses[symbol.ref].span
                self.report.repeated(clause.span, first, f"`uses {name.text}`")
            else:
                kind = cast(CallableKind, symbol.kind)
                uses[symbol.ref] = p.Use(symbol.ref, kind, clause.span)
        return uses

    def _memory(self) -> dict[tuple[Ref, p.Access], p.Scope]:
        scopes: dict[tuple[Ref, p.Access], p.Scope] = {}
        written: list[nodes.UsesMemory | nodes.MemoryScope] = [
            *self.clauses.all(nodes.UsesMemory),
            *self.clauses.all(nodes.MemoryScope),
        ]
        for clause in written:
            symbol = self.scope.find(clause.memory, ("memory",), "a memory")
            if symbol is None:
                self._doubts.append(clause.memory.text)
            elif (key := (symbol.ref, clause.access)) in scopes:
                what = f"`memory {clause.memory.text} {clause.access}`"
                self.report.repeated(clause.span, scopes[key].span, what)
            else:
                scopes[key] = p.Scope(symbol.ref, clause.access, clause.span)
        return scopes

    def _callers(self) -> dict[Ref, p.Caller]:
        callers: dict[Ref, p.Caller] = {}
        for clause in self.clauses.all(nodes.CallableBy):
            ref = self._caller(clause)
            if ref is None:
                self._doubts.append(clause.name.text)
            elif ref in callers:
                what = f"The caller `{clause.name.text}`"
                self.report.repeated(clause.span, callers[ref].span, what)
            else:
                kind = cast(Literal["strategy", "agent"], clause.kind.text)
                callers[ref] = p.Caller(ref, kind, clause.span)
        return callers

    def _caller(self, clause: nodes.CallableBy) -> Ref | None:
        report, modules = self.report, self.scope.definitions.modules
        kind, module, name = clause.kind, clause.module, clause.name
        if kind.text not in _CALLER_KINDS:
            report.misspelt(
                Code.CALLER_KIND,
                kind,
                f"Only a strategy or an agent can call an agent, not `{kind.text}`",
                report.closest(kind.text, _CALLER_KINDS),
                otherwise="Write `callable_by strategy S` or `callable_by agent A`.",
            )
            return None
        if module is None:
            symbol = self._nearby_caller(name)
        elif module.text in modules.by_name:
            symbol = modules.member(module, name)
        elif modules.has_nameless:
            return None
        else:
            report.misspelt(
                Code.OUTSIDE_CALLER,
                module,
                f"The module `{module.text}` is not in the build, "
                "so this caller cannot be checked",
                modules.meant_module(module, name),
            )
            return Ref(module.text, name.text)
        if symbol and symbol.kind != kind.text:
            can_call = symbol.kind in _CALLER_KINDS
            report.add(
                Code.WRONG_KIND,
                name.span,
                f"`{name.text}` is {symbol.noun}, not {a(kind.text)}",
                symbol.label,
                hint=f"Write `callable_by {symbol.kind}`." if can_call else None,
                edit=Edit(kind.span, symbol.kind) if can_call else None,
            )
            return None
        return symbol.ref if symbol else None

    def _nearby_caller(self, name: nodes.Name) -> Symbol | None:
        scope = self.scope
        is_visible = name.text in scope.namespace.visible
        namesake = None if is_visible else scope.elsewhere(name, _CALLER_KINDS)
        if namesake is None:
            return scope.find(name, _CALLER_KINDS, "a strategy or an agent")
        # The usual fix, an import, would close a circle: the caller imports this agent.
        message = f"`{name.text}` is neither declared nor imported"
        meant = str(namesake.ref)
        self.report.misspelt(Code.UNKNOWN_NAME, name, message, meant, namesake.label)
        return None
