"""What the vendors share: options, keys, encoding each thing once, and retry policy."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import ClassVar, NamedTuple, Protocol, TypedDict

import msgspec
from msgspec import Raw

from ..errors import ProviderError, SetupError
from ..provider import Message, Prices, Reply, Request, ToolSpec
from . import faults
from .answer import GIVE_OPENING, Answer
from .endpoint import Endpoint, Reader, parse_url
from .faults import Fault

MAX_CACHED_OFFERS = 512
RAISE_MAX_TOKENS = "raise the provider's max_tokens"

encode = msgspec.json.Encoder().encode


class Options(TypedDict, total=False):
    """The keywords that every vendor takes. `HttpProvider` has their defaults."""

    base_url: str | None
    api_key: str | None
    headers: Mapping[str, str] | None
    max_tokens: int | None
    settings: Mapping[str, object] | None
    prices: Prices | None
    timeout: float
    max_retries: int
    max_reply_bytes: int


class Draft(Reader, Protocol):
    """A reply that is being read."""

    def reply(self) -> Reply: ...


class Offer(NamedTuple):
    """A list of tools as a vendor wants it."""

    fields: dict[str, object]
    instructions: str = ""


class _Transcript:
    """The wire form of the first `count` messages of one invocation."""

    def __init__(self) -> None:
        self.count = 0
        self.encoded: list[Raw] = []


class HttpProvider(ABC):
    """A model behind an HTTP API. A subclass supplies the vendor's wire format."""

    default_url: ClassVar[str]
    key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    _opening = GIVE_OPENING

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
        max_tokens: int | None = None,
        settings: Mapping[str, object] | None = None,
        prices: Prices | None = None,
        timeout: float = 600,
        max_retries: int = 2,
        max_reply_bytes: int = 16 * 2**20,
    ) -> None:
        if not model or not timeout > 0 or max_retries < 0 or max_reply_bytes < 1:
            raise SetupError(
                "a provider needs a model's name, a positive timeout and "
                "max_reply_bytes, and max_retries of 0 or more"
            )
        self.model = model
        self.prices = prices
        self._max_retries = max_retries

        if base_url is None:
            base_url = os.environ.get(self.url_variable) or self.default_url
        url, home = parse_url(base_url), parse_url(self.default_url)
        self._host = url.hostname or ""
        self._at_home = (url.scheme, url.netloc.lower()) == (home.scheme, home.netloc)
        if api_key is None and self._at_home:
            api_key = os.environ.get(self.key_variable)
        key = (api_key or "").strip()
        extra = {name.lower(): value for name, value in (headers or {}).items()}
        self._has_key = bool(key or extra.keys() & {"authorization", "x-api-key"})
        self._endpoint = Endpoint(
            url._replace(path=self._path(url.path.rstrip("/")), fragment=""),
            {"content-type": "application/json", **self._headers(key), **extra},
            [key, *extra.values(), *(v.rpartition(" ")[2] for v in extra.values())],
            timeout,
            max_reply_bytes,
        )
        self._fields = _merge({"model": model, **self._defaults(max_tokens)}, settings)
        self._offers: dict[tuple[int, bool], tuple[Offer, object]] = {}
        # A host's own provider may pass one request, and its memo, to several of ours.
        self._memo_key = f"transcript {os.urandom(8).hex()}"
        self._has_aiohttp = find_spec("aiohttp") is not None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    def problems(self) -> list[str]:
        """What would stop any request, each with its fix."""
        found = []
        if self._at_home and not self._has_key:
            found.append(
                f"{self!r} has no key: set {self.key_variable}, or pass api_key=..."
            )
        if not self._has_aiohttp:
            found.append(f"{self!r} needs aiohttp: pip install aiohttp")
        return found

    async def complete(self, request: Request) -> Reply:
        """Make one attempt at one turn."""
        if problems := self.problems():
            raise SetupError(*problems)
        answer = Answer(request.on_text, self._opening) if request.on_text else None
        streaming = answer is not None
        offer = self._cached_offer(request.tools, streaming)
        body = self._body(request, offer, self._transcript(request))
        draft = self._draft(answer)
        try:
            await self._endpoint.post(encode(self._fields | body), draft, streaming)
            return draft.reply()
        except Fault as fault:
            error = self._error(fault, request.attempt)
        # Raised out here, it has no `__context__` through which a key could be reached.
        raise error

    async def aclose(self) -> None:
        """Release this event loop's connections. The provider can still be used."""
        await self._endpoint.aclose()

    def _cached_offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer:
        cached = self._offers.get((id(specs), streaming))
        if cached is None:
            if len(self._offers) >= MAX_CACHED_OFFERS:
                self._offers.clear()
            # Holding `specs` keeps any other list from taking its id.
            cached = self._offer(specs, streaming), specs
            self._offers[id(specs), streaming] = cached
        return cached[0]

    def _transcript(self, request: Request) -> list[Raw]:
        transcript = request.memo.get(self._memo_key)
        if not isinstance(transcript, _Transcript):
            transcript = request.memo[self._memo_key] = _Transcript()
        messages = request.messages
        new = list(messages[transcript.count :])
        if not transcript.encoded and (not new or new[0]["role"] != "user"):
            new.insert(0, {"role": "user", "text": "Begin."})  # The user speaks first.
        transcript.encoded += [Raw(encode(wire)) for wire in self._messages(new)]
        transcript.count = len(messages)
        return transcript.encoded

    def _error(self, fault: Fault, attempt: int) -> Exception:
        said = self._endpoint.quote(str(fault)).rstrip(".: ")
        text = f"{self!r} at {self._endpoint.name} {said}"
        if fault.kind == "key":
            return SetupError(f"{text}. {self._key_advice()}")
        if fault.kind == "setup":
            return SetupError(text)
        if fault.kind == "final":
            return ProviderError(text)
        if attempt >= self._max_retries:
            return ProviderError(f"{text} (attempt {attempt + 1}, the last)")
        wait = faults.backoff(attempt) if fault.wait is None else fault.wait
        if wait > faults.LONGEST_WAIT:
            return ProviderError(f"{text} (it asks for a wait of {wait:.0f} s)")
        return ProviderError(text, retry_after=wait)

    def _key_advice(self) -> str:
        if self._at_home:
            return f"Check api_key or {self.key_variable}"
        return f"Check api_key: {self.key_variable} goes only to {self.default_url}"

    @abstractmethod
    def _path(self, base_path: str) -> str: ...

    @abstractmethod
    def _headers(self, key: str) -> dict[str, str]: ...

    @abstractmethod
    def _defaults(self, max_tokens: int | None) -> dict[str, object]:
        """The fields of every request, before `settings` override them."""

    @abstractmethod
    def _offer(self, specs: Sequence[ToolSpec], streaming: bool) -> Offer: ...

    @abstractmethod
    def _messages(self, messages: Sequence[Message]) -> Iterable[object]: ...

    @abstractmethod
    def _body(
        self, request: Request, offer: Offer, messages: list[Raw]
    ) -> dict[str, object]:
        """The fields that differ from turn to turn."""

    @abstractmethod
    def _draft(self, answer: Answer | None) -> Draft: ...


def _merge(
    defaults: dict[str, object], settings: Mapping[str, object] | None
) -> dict[str, object]:
    """Lay the host's settings over our defaults. A None removes a field."""
    ours = {"messages", "model", "n", "response_format", "stream", "system", "tools"}
    if taken := sorted(ours.intersection(settings or ())):
        raise SetupError(f"settings may not hold {taken[0]!r}: the provider sets it")
    fields = {**defaults, **(settings or {})}
    try:
        return {k: Raw(encode(v)) for k, v in fields.items() if v is not None}
    except TypeError as error:
        raise SetupError(f"settings must be JSON-shaped: {error}") from None
