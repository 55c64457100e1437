"""Keeps a file that a server refuses from ending a whole conversation.

A damaged picture, a locked PDF or one page too many gets the request rejected, and
would get each later one rejected too. Such files give way to a note: first those that
no reply ever followed, then all but the newest, whose own turn is right to fail.
"""

from typing import Any, cast

from ..deciding.view import is_text
from ..provider import Message, Request, ToolMessage, UserMessage
from ..values import json_text
from .files import start_of_newest


class _Withheld:
    """The request, without the pictures and PDFs of the messages at `indices`."""

    def __init__(self, request: Request, indices: set[int]) -> None:
        self.request, self.indices = request, indices
        self.memo: dict[str, object] = {}

    def __getattr__(self, name: str) -> object:
        return getattr(self.request, name)

    @property
    def messages(self) -> list[Message]:
        return [
            _noted(each) if at in self.indices and each["role"] != "assistant" else each
            for at, each in enumerate(self.request.messages)
        ]


class Withholding:
    """One provider's. What it learns lasts as long as the request's `memo`."""

    def __init__(self, provider: object) -> None:
        self._memo_key = f"withheld {id(provider)}"

    def shown(self, request: Request) -> Request:
        withheld: Any = request.memo.get(self._memo_key)
        if withheld is None:
            return request
        withheld.request = request
        return cast(Request, withheld)

    def widen(self, request: Request) -> bool:
        """After a rejection, withhold more, and say whether there was more."""
        older: set[int] = set()
        unanswered: set[int] = set()
        awaiting: set[int] = set()
        for at, message in enumerate(request.messages[: start_of_newest(request)]):
            if message["role"] == "assistant":
                awaiting.clear()
                continue
            if message["role"] == "user":
                unanswered |= awaiting
            if not all(map(is_text, message.get("files", ()))):
                older.add(at)
                awaiting.add(at)
        withheld: set[int] = getattr(request.memo.get(self._memo_key), "indices", set())
        more = (unanswered | awaiting) - withheld or older - withheld
        if more:
            request.memo[self._memo_key] = _Withheld(request, withheld | more)
        return bool(more)


def _noted(message: UserMessage | ToolMessage) -> Message:
    noted = message.copy()
    noted["files"] = list(filter(is_text, message["files"]))
    noted["text"] += "".join(
        f"\n\nFile {json_text(file['name'])} cannot be shown: the server refused it"
        for file in message["files"]
        if not is_text(file)
    )
    return noted
