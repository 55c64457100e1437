"""The rules that hold between declarations: who may call what, and memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import or_

from tbc.check import program as p
from tbc.check.graphs import components, explore, path_to
from tbc.check.headers import Header
from tbc.check.phrases import MOST_LISTED, trail
from tbc.check.report import Report
from tbc.check.types import Ref
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes


def check_authority(report: Report, headers: Mapping[Ref, Header]) -> None:
    described: set[Ref] = set()
    for caller in headers.values():
        listed = {target: use.span for target, use in caller.uses.items()}
        for ref, span in (caller.runs | listed).items():
            target = headers[ref]
            if target.kind == "agent" or target.clauses.all(nodes.CallableBy):
                _check_caller(caller, target, span)
            if caller.kind == "agent" and ref in listed and ref not in described:
                described.add(ref)
                _check_description(caller, target, span)
    _MemoryRule(report, headers).check()


def _check_caller(caller: Header, callee: Header, span: Span) -> None:
    name = callee.ref.name
    if caller.kind == "skill" and callee.kind == "agent":
        if not callee.may_have_meant(caller.ref.name):
            caller.report.add(
                Code.CALLER_KIND,
                span,
                f"`{name}` is an agent, and a skill cannot call one",
                hint=f"Make `{caller.ref.name}` a strategy, "
                f"and name it in the `callable_by` of `{name}`.",
            )
        return
    is_local = caller.ref.module == callee.ref.module
    if caller.ref in callee.callers or callee.may_have_meant(caller.ref.name):
        return
    if not is_local and caller.scope.namespace.is_misnamed:
        return  # The name that the callee would have to write is not known.
    line = f"callable_by {caller.kind} {caller.ref.name if is_local else caller.ref}"
    caller.report.add(
        Code.NOT_A_CALLER,
        span,
        f"The {callee.title} does not name the {caller.title} as a caller",
        Remark(callee.node.name.span, "its `callable_by` decides who may call it"),
        hint=f"Add `{line}` to the {callee.title}.",
        edit=callee.add_clause(line),
    )


def _check_description(agent: Header, capability: Header, span: Span) -> None:
    if not (capability.description or "").strip():
        agent.report.add(
            Code.NO_DESCRIPTION,
            capability.node.name.span,
            f"The {capability.title} has no description",
            Remark(span, f"offered to the model of `{agent.ref.name}`"),
            hint='Add `description "…"`: a model chooses what to call by it.',
        )


class _MemoryRule:
    """A tool's memory is declared by its direct caller and by the innermost agent."""

    def __init__(self, report: Report, headers: Mapping[Ref, Header]) -> None:
        self._report = report
        self._headers = headers
        # Each scope that a tool needs is one bit, so that sets of them join cheaply.
        needed = {
            k: None for h in headers.values() if h.kind == "tool" for k in h.memory
        }
        self._scopes = list(needed)
        self._places = {key: place for place, key in enumerate(needed)}
        # An agent is the innermost one for all below it, so no path goes through one.
        self._graph = {ref: h.runs for ref, h in headers.items() if h.kind != "agent"}
        self._reached: dict[Ref, int] = {}

    def check(self) -> None:
        if not self._scopes:
            return
        for component in components(self._graph):
            tools = (self._headers[r] for r in component)
            own = (self._bits(tool) for tool in tools if tool.kind == "tool")
            below = (self._reached.get(t, 0) for r in component for t in self._graph[r])
            bits = reduce(or_, (*own, *below), 0)
            self._reached.update(dict.fromkeys(component, bits))
        for caller in self._headers.values():
            covered = self._bits(caller)
            for ref, span in caller.runs.items():
                target = self._headers[ref]
                if target.kind == "tool" or caller.kind == "agent":
                    missing = self._reached.get(ref, 0) & ~covered
                    covered |= missing
                    for memory, access in self._scopes_in(missing):
                        if not caller.may_have_meant(memory.name):
                            self._refuse(caller, target, span, memory, access)

    def _bits(self, header: Header) -> int:
        places = self._places
        return sum(1 << places[key] for key in header.memory if key in places)

    def _scopes_in(self, bits: int) -> Iterator[tuple[Ref, p.Access]]:
        for _ in range(min(bits.bit_count(), MOST_LISTED)):
            lowest = bits & -bits
            bits ^= lowest
            yield self._scopes[lowest.bit_length() - 1]

    def _refuse(
        self, caller: Header, target: Header, span: Span, memory: Ref, access: p.Access
    ) -> None:
        is_direct = target.kind == "tool"
        path = [target.ref] if is_direct else self._path(target.ref, memory, access)
        message = f"The {caller.title} has no {access} access to `{memory.name}`"
        cause = None
        if path:
            message += f", which `{path[-1].name}` needs"
            if not is_direct:
                message += f": {trail([ref.name for ref in (caller.ref, *path)])}"
            need = self._headers[path[-1]].memory[memory, access]
            cause = Remark(need.span, "needed here")
        line = f"memory {memory.name} {access}"
        hint, edits = f"Add `{line}` to the {caller.title}", [caller.add_clause(line)]
        namespace = caller.scope.namespace
        if memory.name not in namespace.visible:
            import_line = f"import memory {memory.name} from {memory.module}"
            hint += f", and `{import_line}` to its module"
            edits.append(namespace.add_import(import_line))
        elif (namesake := namespace.visible[memory.name]) and namesake.ref != memory:
            hint = (
                f"Here `{memory.name}` is `{namesake.ref}`. Import `{memory}` instead"
            )
            edits = []
        code = Code.CALLER_SCOPE if is_direct else Code.AGENT_SCOPE
        self._report.add(code, span, message, cause, hint=f"{hint}.", edits=edits)

    def _path(self, start: Ref, memory: Ref, access: p.Access) -> list[Ref]:
        """The way from `start` to a tool that needs the scope, if it is affordable."""
        if not self._report.can_search():
            return []
        parents = explore(self._graph, start)
        self._report.spend(sum(len(self._graph[ref]) for ref in (start, *parents)))
        tools = (self._headers[ref] for ref in parents)
        tool = next(
            t for t in tools if t.kind == "tool" and (memory, access) in t.memory
        )
        return path_to(tool.ref, parents, start)
