"""The Provider seam: one request in, one reply out.

Everything here is structural (protocols and JSON-shaped dicts), so one provider serves
any generated package, and a conversation can be stored or sent as it is.

    class Echo:
        async def complete(self, request: Request) -> Reply:
            return {"text": request.messages[-1]["text"]}
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, NotRequired, Protocol, TypeAlias, TypedDict

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"


class ToolSpec(TypedDict):
    """One thing that the model may choose. `parameters` is a JSON Schema object."""

    name: str
    description: str
    parameters: dict[str, Json]


class ToolCall(TypedDict):
    """One choice by the model. `arguments` is JSON text, valid or not."""

    id: str
    name: str
    arguments: str


class FileData(TypedDict):
    """A File that the text beside it names. `data` is base64."""

    name: str
    media_type: str
    data: str


class UserMessage(TypedDict):
    role: Literal["user"]
    text: str
    files: NotRequired[list[FileData]]


class AssistantMessage(TypedDict):
    """An earlier reply. The loop has made its call ids unique."""

    role: Literal["assistant"]
    text: str
    calls: list[ToolCall]
    opaque: NotRequired[Json]


class ToolMessage(TypedDict):
    """The answer to one call: its result as JSON, or why it has none."""

    role: Literal["tool"]
    id: str
    text: str
    error: bool
    files: NotRequired[list[FileData]]


Message: TypeAlias = UserMessage | AssistantMessage | ToolMessage


class Shortening(TypedDict):
    """Stands in a kept conversation where it was shortened. No provider sees one.

    It counts back from itself, through the messages that the model was then shown.
    """

    role: Literal["shortening"]
    # A summary, or "". It replaces all but the last `keep` messages and the `inputs`th.
    text: str
    keep: NotRequired[int]
    inputs: NotRequired[int]
    # Tool results are left out, but for those among the last `results` messages.
    results: NotRequired[int]
    # Those of the latest reply are cut to this many bytes each.
    longest: NotRequired[int]


KeptMessage: TypeAlias = Message | Shortening
# Only a reply that is "done" is acted on. The model is asked again after a "broken"
# call, and with a shorter conversation after one that filled its window ("too_long").
Finish: TypeAlias = Literal["done", "cut_off", "refused", "broken", "too_long"]


class Tokens(TypedDict, total=False):
    """What one reply used. The four counts do not overlap."""

    input: int
    output: int
    cache_read: int
    cache_write: int


class Reply(TypedDict, total=False):
    text: str
    calls: list[ToolCall]
    # If it is "cut_off" or "refused", `text` may say why.
    finish: Finish
    tokens: Tokens
    # The model that answered, for the trace.
    model: str
    # Vendor state, such as signed reasoning, that comes back in the AssistantMessage.
    opaque: Json
    # From a provider that passed the request on: whose prices and name apply.
    by: "Provider"


class Request(Protocol):
    @property
    def agent(self) -> str:
        """The declared name of the agent that is deciding."""

    @property
    def instructions(self) -> str: ...

    @property
    def inputs(self) -> dict[str, Json]:
        """The agent's inputs. They are also in `messages`, as JSON text."""

    @property
    def messages(self) -> Sequence[Message]:
        """The conversation. While `memo` is the same, it only grows at the end."""

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """The capabilities, then `give` and `give_up`. A summary is asked with none."""

    @property
    def last_step(self) -> bool:
        """Whether only `give` and `give_up` will be accepted. A message says so too."""

    @property
    def attempt(self) -> int:
        """How many times in a row this turn has failed already."""

    @property
    def on_text(self) -> Callable[[str], None] | None:
        """Set when the host wants each piece of a Text answer as it arrives."""

    @property
    def on_reasoning(self) -> Callable[[str], None] | None:
        """The same for the model's reasoning."""

    @property
    def memo(self) -> dict[str, object]:
        """Scratch space for one conversation, so that no turn is encoded twice."""


class Provider(Protocol):
    """Makes one attempt at one turn.

    It may also have `prices`, `context_tokens`, `model` and `service` (names for the
    trace), `aclose()`, and `problems()`, which lists what it lacks before a run starts.

    An exception is a `provider` failure, except a `SetupError`, which ends the run. If
    the exception has a `retry_after` in seconds, the loop waits that long and asks
    again, counting the attempt against the budgets. After a `ContextTooLong` it asks
    again with a shorter conversation.
    """

    async def complete(self, request: Request) -> Reply: ...


class Prices(NamedTuple):
    """The cost of a million tokens. Cached tokens cost as input unless priced."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
