"""What a function, tool, skill, strategy or agent declares, apart from its code.

All headers are read before any body, so that declarations may come in any order.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import cast

from tbc.check import program as p
from tbc.check.callers import find_caller
from tbc.check.clauses import Clauses
from tbc.check.data import fixed_text, read_shape
from tbc.check.definitions import Shape
from tbc.check.expressions import Local, RunLabel
from tbc.check.modules import Symbol
from tbc.check.report import insert_line, opening
from tbc.check.scope import Scope
from tbc.check.statements import CallableKind
from tbc.check.types import UNKNOWN, Ref, Type
from tbc.diagnostics import Edit, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

# What `requires` may name, and the host may grant.
GRANTS = (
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
_TERMS = ("callable_by", "check", "human.approve")
ALLOWED_CLAUSES = {
    "function": (*_SIGNATURE, "do"),
    "tool": (*_SIGNATURE, "read_only", "requires", "secrets", "uses memory", *_TERMS),
    "skill": (*_SIGNATURE, "uses", "memory", *_TERMS, "do", "on failure"),
    "strategy": (*_SIGNATURE, "uses", "memory", "do"),
    "agent": (*_SIGNATURE, "responsibility", "uses", "callable_by", "memory", "check"),
}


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
        self.terms: dict[Ref, Sequence[nodes.Node]] = {}  # Those under each `uses`.
        self.uses = self._uses()
        self.memory = self._memory()
        self.callers = self._callers()
        # What it runs, each with the first place that does. A body adds to this.
        self.runs: dict[Ref, Span] = {}
        self.labels: list[RunLabel] = []  # Its code adds to this too.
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
        example = '"What it is there to do."'
        clause = self.clauses.required(nodes.Responsibility, example)
        text = fixed_text(self.scope, clause.text) if clause else None
        if clause and text is not None and not text.strip():
            message = "A responsibility cannot be blank"
            hint = "Say what the agent is there to do: these are the model's orders."
            self.report.add(Code.BLANK, clause.text.span, message, hint=hint)
        return text or ""

    def requires_and_secrets(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        report = self.report
        labels: dict[str, Span] = {}
        for requires in self.clauses.all(nodes.Requires):
            for name in requires.labels:
                if report.is_one_of(name, GRANTS, "a label of `requires`"):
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
        lines = self.clauses.all(nodes.Takes)
        written = [each for line in lines for each in line.parameters]
        if self.kind not in ("tool", "agent"):  # They have no body to read it.
            for each in written:
                self.scope.refuse_literal(each.name)
        shape = read_shape(self.scope, self.ref, written, "long")
        for name, slot in shape.slots.items():
            assert slot.span
            self.scope.locals[name] = Local(
                name, slot.type, slot.span, is_parameter=True
            )
        return shape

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
        for line in self.clauses.all(nodes.Uses):
            if line.terms and self.kind != "agent":
                self.report.add(
                    Code.MISPLACED_CLAUSE,
                    line.terms[0].span,
                    "Only an agent's `uses` has terms under it",
                    hint="A body chooses its own arguments. Put a `check` or a gate "
                    "there,\nor on what it calls.",
                )
            for name in line.targets:
                symbol = self.find_callable(name)
                is_alone = len(line.targets) == 1
                span = opening(line, "uses").to(name.span) if is_alone else name.span
                if symbol is None:
                    self._doubts.append(name.text)
                elif first := uses.get(symbol.ref):
                    self.report.repeated(span, first.span, f"`uses {name.text}`")
                else:
                    kind = cast(CallableKind, symbol.kind)
                    uses[symbol.ref] = p.Use(symbol.ref, kind, span)
                    self.terms[symbol.ref] = line.terms
        return uses

    def _memory(self) -> dict[tuple[Ref, p.Access], p.MemoryAccess]:
        scopes: dict[tuple[Ref, p.Access], p.MemoryAccess] = {}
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
                scopes[key] = p.MemoryAccess(symbol.ref, clause.access, clause.span)
        return scopes

    def _callers(self) -> dict[Ref, p.Caller]:
        callers: dict[Ref, p.Caller] = {}
        for line in self.clauses.all(nodes.CallableBy):
            kind = None
            for each in line.callers:
                kind = each.kind or kind
                assert kind
                ref = find_caller(self.scope, self.kind, kind, each)
                span = line.span if len(line.callers) == 1 else each.span
                if ref is None:
                    self._doubts.append(each.name.text)
                elif first := callers.get(ref):
                    what = f"The caller `{each.name.text}`"
                    self.report.repeated(span, first.span, what)
                else:
                    callers[ref] = p.Caller(ref, cast(p.CallerKind, kind.text), span)
        return callers
