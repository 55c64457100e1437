"""What every wire format shares: the host's settings, and encoding each thing once."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol, cast

import msgspec
from msgspec import Raw

from ..errors import SetupError
from ..provider import Json, Message, Reply, Request, Tokens, ToolSpec
from . import files
from .endpoint import Reader
from .history import own_state
from .listener import GIVE_OPENING, Listener

MAX_CACHED_OFFERS = 512
# In a reply's opaque state: it was made without any earlier reasoning, and holds only
# while that is left out.
AFRESH = "afresh"
FILLED_THE_WINDOW = "the reply filled the context window"
_OUR_FIELDS = {
    *("model", "messages", "input", "system", "instructions", "tools"),
    *("response_format", "stream", "n"),
}
# Servers refuse these in a request that has no tools.
_ABOUT_TOOLS = ("tool_choice", "parallel_tool_calls")
_CLOSED = ("additionalProperties", False)

encode = msgspec.json.Encoder().encode


class Draft(Reader, Protocol):
    """A reply that is being read."""

    def reply(self) -> Reply: ...


class Offer(NamedTuple):
    """A list of tools as a vendor wants it."""

    fields: dict[str, object]
    instructions: str = ""


class Transcript:
    """The wire form of the first `count` messages of one conversation."""

    def __init__(self, reasoning_from: int, afresh: bool = False) -> None:
        self.count = 0
        self.encoded: list[Raw] = []
        self.reasoning_from = reasoning_from
        self.afresh = afresh  # whether the next reply must say so


class Wire(ABC):
    """One model in one format. `origin` marks the opaque state that is its own."""

    path: ClassVar[str]
    opening: ClassVar[str] = GIVE_OPENING
    largest_image = files.LARGEST_FILE

    def __init__(
        self, origin: str, defaults: dict[str, object], settings: Mapping[str, object]
    ) -> None:
        self.origin = origin
        self._fields = _merge(defaults, settings)
        self._offers: dict[tuple[int, bool], tuple[Offer, object]] = {}
        # `Fallback` passes one request, and its memo, to several providers.
        self._memo_key = f"transcript {os.urandom(8).hex()}"

    def body(self, request: Request, transcript: Transcript, streaming: bool) -> bytes:
        offer = self._cached_offer(request.tools, streaming)
        own = self._body(request, offer, transcript.encoded, streaming)
        fields = self._fields | offer.fields | own
        if not request.tools:
            fields = {k: v for k, v in fields.items() if k not in _ABOUT_TOOLS}
        return encode(fields)

    def transcript(self, request: Request, afresh: bool) -> Transcript:
        """The conversation up to date, or if `afresh` with none of its reasoning."""
        messages = request.messages
        transcript = request.memo.get(self._memo_key)
        if afresh or not isinstance(transcript, Transcript):
            start = len(messages) if afresh else self._reasoning_from(messages)
            transcript = request.memo[self._memo_key] = Transcript(start, afresh)
        count = len(messages)
        for message in messages[transcript.count :]:
            if "files" in message:
                files.check_newest(request, self.largest_image)
                break
        if not transcript.encoded:
            messages = _opened(messages, transcript.reasoning_from)
        new = self._messages(messages, transcript.count)
        transcript.encoded += map(Raw, map(encode, new))
        transcript.count = count
        return transcript

    @abstractmethod
    def draft(self, listener: Listener | None) -> Draft: ...

    @abstractmethod
    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer: ...

    @abstractmethod
    def _messages(self, messages: Sequence[Message], start: int) -> Iterable[object]:
        """The wire form of the messages from `start` on."""

    @abstractmethod
    def _body(
        self, request: Request, offer: Offer, messages: list[Raw], streaming: bool
    ) -> dict[str, object]:
        """The fields that differ from turn to turn."""

    def _cached_offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        cached = self._offers.get((id(specs), streaming))
        if cached is None:
            if len(self._offers) >= MAX_CACHED_OFFERS:
                self._offers.clear()
            # Holding `specs` keeps any other list from taking its id.
            cached = self._offer(specs, streaming) if specs else Offer({}), specs
            self._offers[id(specs), streaming] = cached
        return cached[0]

    def _reasoning_from(self, messages: Sequence[Message]) -> int:
        for index in reversed(range(len(messages))):
            message = messages[index]
            if message["role"] == "assistant" and AFRESH in own_state(
                message, self.origin
            ):
                return index
        return 0


def lean(spec: ToolSpec) -> ToolSpec:
    """Without the mark that closes each object, which only a strict mode would read."""

    def opened(schema: Json) -> Json:
        if isinstance(schema, list):
            return [opened(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        if schema.get("type") == "object" and "properties" in schema:
            schema = {k: v for k, v in schema.items() if (k, v) != _CLOSED}
        return {key: opened(value) for key, value in schema.items()}

    return {**spec, "parameters": cast("dict[str, Json]", opened(spec["parameters"]))}


def explain_cut_off(reply: Reply, request: Request) -> None:
    if reply["finish"] == "cut_off":
        if request.tools or not reply.get("text"):
            reply["text"] = (
                "raise the provider's max_tokens, or the server's context size"
            )
        else:
            reply["finish"] = "done"  # Most of a summary will do.


def tokens_within(
    prompt: int | None, output: int | None, read: int | None, written: int | None
) -> Tokens:
    """From the counts of a server that includes cached tokens in the prompt's."""
    read, written = max(read or 0, 0), max(written or 0, 0)
    return {
        "input": max((prompt or 0) - read - written, 0),
        "output": max(output or 0, 0),
        "cache_read": read,
        "cache_write": written,
    }


def _opened(messages: Sequence[Message], reasoning_from: int) -> list[Message]:
    """A conversation that the user opens, with no reasoning before the given index."""
    opened = list(messages)
    for index, message in enumerate(messages[:reasoning_from]):
        if message["role"] == "assistant":
            opened[index] = {**message, "opaque": None}
    if not opened or opened[0]["role"] != "user":
        opened.insert(0, {"role": "user", "text": "Begin."})
    return opened


def _merge(
    defaults: dict[str, object], settings: Mapping[str, object]
) -> dict[str, object]:
    """Lay the host's settings over our defaults. A None removes a field."""
    if taken := sorted(_OUR_FIELDS.intersection(settings)):
        raise SetupError(f"settings may not hold {taken[0]!r}: the provider sets it")
    fields = {**defaults, **settings}
    try:
        return {k: Raw(encode(v)) for k, v in fields.items() if v is not None}
    except TypeError as error:
        raise SetupError(f"settings must be JSON-shaped: {error}") from None
