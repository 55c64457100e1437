"""The messages between an agent and its model. They only ever grow at the end."""

from collections.abc import Sequence

from ..provider import AssistantMessage, Json, Message, ToolCall
from ..values.json_form import json_text
from .exchange import CheckedReply


class Conversation:
    def __init__(self, history: Sequence[Message], inputs: dict[str, Json]) -> None:
        self.inputs = inputs
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        if history:
            self.messages += history
            spoken = (m for m in history if m["role"] == "assistant")
            self.call_ids.update(call["id"] for m in spoken for call in m["calls"])
        self.tell(json_text(inputs))

    def hear(self, reply: CheckedReply) -> list[ToolCall]:
        """Add a reply. Vendors need each call's id to be unique, and models do not."""
        calls, taken = [], self.call_ids
        for call in reply.calls:
            if not call["id"] or call["id"] in taken:
                number = len(taken)
                while f"call_{number}" in taken:
                    number += 1
                call = {**call, "id": f"call_{number}"}
            taken.add(call["id"])
            calls.append(call)
        message: AssistantMessage = {
            "role": "assistant",
            "text": reply.text,
            "calls": calls,
        }
        if reply.opaque is not None:
            message["opaque"] = reply.opaque
        self.messages.append(message)
        return calls

    def answer(self, call: ToolCall, text: str, error: bool = False) -> None:
        self.messages.append(
            {"role": "tool", "id": call["id"], "text": text, "error": error}
        )

    def tell(self, text: str) -> None:
        self.messages.append({"role": "user", "text": text})
