"""All that a run could come to from one entry, read off the `uses` of each."""

from functools import cache
from typing import NamedTuple

from .declarations import (
    AgentDeclaration,
    Declaration,
    Routine,
    ToolDeclaration,
    passes_inputs_on,
)
from .limits import NO_LIMITS


class AgentCall(NamedTuple):
    agent: AgentDeclaration
    # The declaration whose parameters are the agent's inputs, and the locals it lends.
    given_by: Declaration
    lent: frozenset[str]


class Reach:
    def __init__(self, entry: Declaration) -> None:
        # Ordered sets, so that messages come in the same order every time.
        self.declarations: dict[Declaration, None] = {}
        self.agent_calls: dict[AgentCall, None] = {}
        self.tool_calls: dict[tuple[ToolDeclaration, AgentDeclaration | None], None] = (
            {}
        )
        self._walk(entry)
        self.agents = list(dict.fromkeys(call.agent for call in self.agent_calls))
        self.tools = list(dict.fromkeys(tool for tool, _ in self.tool_calls))
        # The first declaration that needs each of these, to name in a message.
        self.asks_a_person: Declaration | None = None
        self.reads_initiator: Declaration | None = None
        self.reads_calls: Declaration | None = None
        self.reads_label: dict[str, Declaration] = {}
        for d in reversed(self.declarations):
            if d.asks_a_person or d.gates:
                self.asks_a_person = d
            if d.reads_initiator or any(gate.excludes_initiator for gate in d.gates):
                self.reads_initiator = d
            if d.reads_calls:
                self.reads_calls = d
            self.reads_label |= dict.fromkeys(d.reads_labels, d)
        read = self.names_read = {n for d in self.declarations for n in d.reads_calls}
        self.calls_read = {d for d in self.declarations if d.qualified in read}
        self.reads_results = any(d.reads_results for d in self.declarations)
        # A session keeps every call, since later code may put a cap on any.
        self.calls_kept = {
            d for d in self.declarations if isinstance(d, ToolDeclaration | Routine)
        }
        self.limits = NO_LIMITS
        for limits in {declaration.limits for declaration in self.declarations}:
            self.limits = self.limits.lowest(limits)

    def _walk(self, entry: Declaration) -> None:
        State = tuple[Declaration, AgentDeclaration | None, Declaration, frozenset[str]]
        pending: list[State] = [(entry, None, entry, frozenset())]
        seen = set(pending)
        for declaration, agent, given_by, lent in pending:
            self.declarations[declaration] = None
            if isinstance(declaration, ToolDeclaration):
                self.tool_calls[declaration, agent] = None
            elif isinstance(declaration, AgentDeclaration):
                agent = declaration
                self.agent_calls[AgentCall(agent, given_by, lent)] = None
            for used in declaration.uses:
                giver = given_by if passes_inputs_on(used) else used
                lends = declaration.lent if isinstance(declaration, Routine) else {}
                state = (used, agent, giver, lends.get(used, frozenset()))
                if state not in seen:
                    seen.add(state)
                    pending.append(state)


@cache
def reach_of(entry: Declaration) -> Reach:
    return Reach(entry)
