"""The messages between an agent and its model. They only ever grow at the end."""

from collections.abc import Sequence
from operator import itemgetter

from ..provider import (
    AssistantMessage,
    FileData,
    KeptMessage,
    Shortening,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from ..values import json_text
from .exchange import CheckedReply
from .showing import Shown


class Conversation:
    shortened = False

    def __init__(self, history: Sequence[KeptMessage], given: Shown) -> None:
        self.inputs = given.data
        self.inputs_at = len(history)
        self._call_ids = {""}  # those that no new call may have
        if history:
            replies = [m["calls"] for m in history if m["role"] == "assistant"]
            self._call_ids.update([call["id"] for calls in replies for call in calls])
            self.shortened = "shortening" in map(itemgetter("role"), history)
        opening: UserMessage = {"role": "user", "text": json_text(given.data)}
        if given.files:
            opening["files"] = list(given.files)
        self.messages: list[KeptMessage] = [*history, opening]

    def hear(self, reply: CheckedReply) -> list[ToolCall]:
        """Add a reply. Vendors need each call's id to be unique, and models do not."""
        calls = reply.calls
        if len(calls) == 1 and (id := calls[0]["id"]) not in self._call_ids:
            self._call_ids.add(id)
        else:
            calls = list(map(self._with_unique_id, calls))
        message: AssistantMessage = {
            "role": "assistant",
            "text": reply.text,
            "calls": calls,
        }
        if reply.opaque is not None:
            message["opaque"] = reply.opaque
        self.messages.append(message)
        return calls

    def _with_unique_id(self, call: ToolCall) -> ToolCall:
        if call["id"] in (taken := self._call_ids):
            number = len(taken) - 1
            while f"call_{number}" in taken:
                number += 1
            call = {**call, "id": f"call_{number}"}
        taken.add(call["id"])
        return call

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
