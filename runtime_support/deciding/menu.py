"""What an agent's model is offered, and how each choice is read.

Wrapping is repaired here, never content.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache
from zlib import crc32

from ..declared.declarations import (
    AgentDeclaration,
    Arguments,
    Declaration,
    ToolDeclaration,
)
from ..provider import ToolSpec
from ..values import (
    NOTHING,
    TEXT,
    Fields,
    Mismatch,
    Slot,
    decode_reply,
    model_schema,
    parse,
)

GIVE, GIVE_UP = "give", "give_up"
MAX_ARGUMENT_CHARACTERS = 4_000_000
LONGEST_WIRE_NAME = 64  # OpenAI's limit
_FENCE = re.compile(r"```[A-Za-z]*\s(.*?)(?:```)?", re.DOTALL)
_NO_PINS: Mapping[str, object] = {}
_REASON = Fields([Slot("reason", str)])


def _wire_name(name: str) -> str:
    if len(name) <= LONGEST_WIRE_NAME:
        return name
    return f"{name[: LONGEST_WIRE_NAME - 9]}_{crc32(name.encode()):08x}"


def _spec(
    name: str, description: str, parameters: Fields, pinned: Collection[str] = ()
) -> ToolSpec:
    schema = model_schema(parameters, pinned)
    return {"name": name, "description": description, "parameters": schema}


def _data(text: str) -> object:
    if len(text) > MAX_ARGUMENT_CHARACTERS:
        raise Mismatch(f"longer than {MAX_ARGUMENT_CHARACTERS} characters")
    try:
        return parse(text)
    except Mismatch:
        if fenced := _FENCE.fullmatch(text.strip()):
            return parse(fenced[1])
        raise


def read_arguments(
    parameters: Fields, text: str, pinned: Mapping[str, object] = _NO_PINS
) -> Arguments:
    return decode_reply(parameters, _data(text) if text else {}, pinned)


def read_reason(text: str) -> str:
    return str(read_arguments(_REASON, text)["reason"])


class Menu:
    def __init__(self, agent: AgentDeclaration) -> None:
        self.result = agent.result
        self.capabilities: dict[str, Declaration] = {
            _wire_name(capability.name): capability for capability in agent.uses
        }
        # Those that may run beside their like in one reply.
        self.concurrent = {
            name
            for name, target in self.capabilities.items()
            if isinstance(target, ToolDeclaration) and target.read_only
            if not (agent.uses[target].gates or agent.uses[target].reads_completed)
        }
        # Without `gives` no result is offered, but a null one does no harm.
        gives = agent.result is not NOTHING
        self._answer = Fields([Slot("result", agent.result_type, required=gives)])
        offered = self._answer if gives else Fields([])
        self.closing = (
            _spec(GIVE, "Give your final answer.", offered),
            _spec(GIVE_UP, "Give up, saying why.", _REASON),
        )
        self.everything = (
            *(
                _spec(
                    name,
                    capability.description,
                    capability.parameters,
                    agent.uses[capability].pins,
                )
                for name, capability in self.capabilities.items()
            ),
            *self.closing,
        )

    def read_give(self, text: str) -> object:
        return read_arguments(self._answer, text).get("result")

    def read_prose(self, text: str) -> object:
        """The answer in a reply that made no call."""
        if self.result is NOTHING:
            return None
        if self.result is TEXT:
            return TEXT.check(text)
        return decode_reply(self.result, _data(text))


menu_of = cache(Menu)
