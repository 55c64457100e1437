"""The messages between an agent and its model. They only ever grow at the end."""

from collections.abc import Sequence

from ..provider import (
    AssistantMessage,
    FileData,
    Json,
    KeptMessage,
    Shortening,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from ..values import json_text
from .exchange import CheckedReply


class Conversation:
    def __init__(
        self,
        history: Sequence[KeptMessage],
        inputs: dict[str, Json],
        files: Sequence[FileData] = (),
    ) -> None:
        self.inputs = inputs
        self.inputs_at = len(history)
        self.shortened = False
        self.call_ids: set[str] = set()
        for message in history:
            if message["role"] == "assistant":
                self.call_ids.update(call["id"] for call in message["calls"])
            elif message["role"] == "shortening":
                self.shortened = True
        opening: UserMessage = {"role": "user", "text": json_text(inputs)}
        if files:
            opening["files"] = list(files)
        self.messages: list[KeptMessage] = [*history, opening]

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

    def answer(
        self,
        call: ToolCall,
        text: str,
        error: bool = False,
        files: Sequence[FileData] = (),
    ) -> None:
        message: ToolMessage = {
            "role": "tool",
            "id": call["id"],
            "text": text,
            "error": error,
        }
        if files:
            message["files"] = list(files)
        self.messages.append(message)

    def tell(self, text: str) -> None:
        self.messages.append({"role": "user", "text": text})

    def shorten(self, shortening: Shortening) -> None:
        self.messages.append(shortening)
        self.shortened = True
