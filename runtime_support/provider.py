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


class UserMessage(TypedDict):
    role: Literal["user"]
    text: str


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


Message: TypeAlias = UserMessage | AssistantMessage | ToolMessage


class Tokens(TypedDict, total=False):
    """What one reply used. The four counts do not overlap."""

    input: int
    output: int
    cache_read: int
    cache_write: int


class Reply(TypedDict, total=False):
    text: str
    calls: list[ToolCall]
    # A reply that was cut off or refused is never acted on. `text` may say why.
    finish: Literal["done", "cut_off", "refused"]
    tokens: Tokens
    # The model that answered, for the trace.
    model: str
    # Vendor state, such as signed reasoning, that comes back in the AssistantMessage.
    opaque: Json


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
        """The conversation. Within one invocation it only ever grows at the end."""

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """The capabilities, then `give` and `give_up`. Usually the same object."""

    @property
    def attempt(self) -> int:
        """How many times in a row this turn has failed already."""

    @property
    def on_text(self) -> Callable[[str], None] | None:
        """Set when the host wants each piece of a Text answer as it arrives."""

    @property
    def memo(self) -> dict[str, object]:
        """Scratch space that lasts for the invocation, so no turn is encoded twice."""


class Provider(Protocol):
    """Makes one attempt at one turn.

    It may also have `prices`, `aclose()`, and `problems()`, which lists what it lacks
    before a run's first effect.

    An exception is a `provider` failure, except a `SetupError`, which ends the run. If
    the exception has a `retry_after` in seconds, the loop waits that long and asks
    again, counting the attempt against the budgets.
    """

    async def complete(self, request: Request) -> Reply: ...


class Prices(NamedTuple):
    """The cost of a million tokens. Cached tokens cost as input unless priced."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
