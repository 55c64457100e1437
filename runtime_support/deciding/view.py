"""What a model is shown of a conversation: its messages, with each shortening made.

Sizes are in bytes, which stand in for tokens: no tokenizer serves every model.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable

from ..provider import FileData, KeptMessage, Message, Shortening, ToolMessage
from ..values import json_text

BYTES_A_TOKEN = 4
LEFT_OUT = "(This result was left out to save room.)"
_FRAMING = 48  # what a wire format and a template put round a message or a call
# A picture's tokens do not follow from its size. Vendors scale it down to about this.
_PICTURE = 1600 * BYTES_A_TOKEN
_TEXT_SUBTYPES = ("json", "xml", "yaml", "csv", "toml", "javascript", "sql")


class View:
    """It grows with the conversation. A shortening makes a new one."""

    def __init__(
        self, messages: Iterable[Message] = (), summarized: bool = False
    ) -> None:
        self.summarized = summarized  # whether its first message is a summary
        self.messages: list[Message] = []
        self.size = 0
        self.memo: dict[str, object] = {}  # the provider's
        # How much longer than `size` the server's own count of tokens shows it to be.
        self.unseen = 0
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.size += size_of(message)

    def index(self, message: KeptMessage) -> int:
        """By identity, since a chat may hold the same words twice."""
        found = reversed(range(len(self.messages)))
        return next(index for index in found if self.messages[index] is message)

    def latest_reply(self) -> int:
        """The index of the model's latest reply, or 0."""
        found = reversed(range(len(self.messages)))
        return next((i for i in found if self.messages[i]["role"] == "assistant"), 0)

    def shortened(self, how: Shortening) -> "View":
        if how["text"]:
            return View(self._with_summary(how), summarized=True)
        messages = list(self.messages)
        kept_from = len(messages) - how.get("results", len(messages))
        latest = self.latest_reply()
        for index, message in enumerate(messages):
            if message["role"] == "tool" and index < kept_from:
                messages[index] = left_out(message)
            elif message["role"] == "tool" and index > latest and "longest" in how:
                messages[index] = cut_result(message, how["longest"])
        return View(messages, self.summarized)

    def _with_summary(self, how: Shortening) -> list[Message]:
        messages = self.messages
        start = max(len(messages) - how.get("keep", 0), 0)
        # A host may have edited the history, and no result may lose its call.
        while start < len(messages) and messages[start]["role"] == "tool":
            start += 1
        at = len(messages) - how.get("inputs", 0)
        is_older = 0 <= at < start and messages[at]["role"] == "user"
        inputs = [messages[at]] if is_older else []
        # As data: its words come from tools and users, and must not pass for ours.
        summary = json_text({"summary_of_earlier_messages": how["text"]})
        return [{"role": "user", "text": summary}, *inputs, *messages[start:]]


def size_of(message: KeptMessage) -> int:
    size = _FRAMING + text_size(message["text"])
    if message["role"] == "assistant":
        calls = message["calls"]
        return size + sum(_FRAMING + text_size(call["arguments"]) for call in calls)
    if message["role"] != "shortening":
        for file in message.get("files", ()):
            size += len(file["data"]) * 3 // 4 if is_text(file) else _PICTURE
    return size


def text_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def is_text(file: FileData) -> bool:
    kind, _, subtype = media_type_of(file).partition("/")
    ending = subtype.rpartition("+")[2].removeprefix("x-")
    return kind == "text" or ending in _TEXT_SUBTYPES


def media_type_of(file: FileData) -> str:
    return file["media_type"].partition(";")[0].strip().lower()


def left_out(result: ToolMessage) -> ToolMessage:
    if len(result["text"]) <= len(LEFT_OUT) and "files" not in result:
        return result
    error = result["error"]
    return {"role": "tool", "id": result["id"], "text": LEFT_OUT, "error": error}


def cut_result(result: ToolMessage, longest: int) -> ToolMessage:
    """Its text and its text files share `longest`. A picture cannot be cut."""
    files = result.get("files", [])
    share = longest // (1 + sum(map(is_text, files)))
    shorter: ToolMessage = {**result, "text": cut(result["text"], share)}
    if files:
        shorter["files"] = [_cut_file(f, share) if is_text(f) else f for f in files]
    return shorter


def cut(text: str, longest: int) -> str:
    data = text.encode(errors="replace")
    if len(data) <= longest:
        return text
    note = f"[Cut to save room: this is the first {longest:,} of {len(data):,} bytes.]"
    return f"{data[:longest].decode(errors='ignore')}\n{note}"


def text_of(file: FileData) -> str:
    """A text file's text, by the charset in its media type. It may raise ValueError."""
    from email.message import Message as Headers

    headers = Headers()
    headers["content-type"] = file["media_type"]
    try:
        text = b64decode(file["data"]).decode(headers.get_content_charset("utf-8"))
    except LookupError as error:
        raise ValueError(error) from None
    return text.removeprefix("\ufeff")


def _cut_file(file: FileData, longest: int) -> FileData:
    try:
        data = b64encode(cut(text_of(file), longest).encode()).decode()
    except ValueError:
        return file  # The provider says what is wrong with it.
    return {"name": file["name"], "media_type": media_type_of(file), "data": data}
