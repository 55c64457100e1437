"""What an agent's model is offered, and how each choice is read."""

from collections.abc import Collection
from functools import cache

from ..declared.declarations import AgentDeclaration, Declaration, ToolDeclaration
from ..declared.terms import NO_CONDITIONS, Conditions
from ..provider import ToolSpec
from ..values import NOTHING, TEXT, Fields, Slot, decode_reply, model_schema, shower_of
from .arguments import ArgumentReader, written_data

ENDINGS = GIVE, GIVE_UP = "give", "give_up"
LONGEST_WIRE_NAME = 64  # OpenAI's limit
_REASON = Fields([Slot("reason", str)])


def _wire_name(name: str) -> str:
    if len(name) <= LONGEST_WIRE_NAME:
        return name
    from zlib import crc32

    return f"{name[: LONGEST_WIRE_NAME - 9]}_{crc32(name.encode()):08x}"


def _spec(
    name: str, description: str, parameters: Fields, pinned: Collection[str] = ()
) -> ToolSpec:
    schema = model_schema(parameters, pinned)
    return {"name": name, "description": description, "parameters": schema}


def read_reason(text: str) -> str:
    return str(decode_reply(_REASON, written_data(text or "{}"))["reason"])


class Capability:
    def __init__(self, target: Declaration, terms: Conditions) -> None:
        self.target = target
        self.terms = terms
        self.arguments = ArgumentReader(target.parameters, terms.pins)
        is_tool = isinstance(target, ToolDeclaration)
        self.show_result = shower_of(target.result, from_host=is_tool)
        self.is_restricted = target.is_restricted
        # Whether choosing it runs any generated code.
        self.computes = terms is not NO_CONDITIONS or not is_tool
        only_reads = isinstance(target, ToolDeclaration) and target.read_only
        # Whether it may run beside its like in one reply.
        self.concurrent = only_reads and not (terms.gates or terms.reads_completed)

    def spec(self, name: str) -> ToolSpec:
        target = self.target
        return _spec(name, target.description, target.parameters, self.terms.pins)


class Menu:
    def __init__(self, agent: AgentDeclaration) -> None:
        self.agent_name = agent.name
        self.instructions = agent.responsibility
        self.result = agent.result
        self.answer_check = agent.answer_check
        self.capabilities = {
            _wire_name(target.name): Capability(target, terms)
            for target, terms in agent.uses.items()
        }
        # Without `gives` no result is offered, but a null one does no harm.
        gives = agent.result is not NOTHING
        answer = Fields([Slot("result", agent.result_type, required=gives)])
        self.answer = ArgumentReader(answer)
        self.everything = (
            *(each.spec(name) for name, each in self.capabilities.items()),
            _spec(GIVE, "Give your final answer.", answer if gives else Fields([])),
            _spec(GIVE_UP, "Give up, saying why.", _REASON),
        )

    def read_prose(self, text: str) -> object:
        """The answer in a reply that made no call."""
        if self.result is NOTHING:
            return None
        if self.result is TEXT:
            return TEXT.check(text)
        return decode_reply(self.result, written_data(text))


menu_of = cache(Menu)
