"""What the vendors share: options, keys, and what to do about each kind of fault."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from importlib.util import find_spec
from typing import ClassVar, TypeAlias, TypedDict

from ..errors import ContextTooLong, ProviderError, SetupError, TbError
from ..provider import Prices, Reply, Request
from ..running.callables import as_async
from . import faults, files, ollama
from .endpoint import Endpoint, parse_url
from .faults import Fault, Quirk
from .listener import Listener
from .wire import AFRESH, Wire, explain_cut_off
from .withholding import Withholding

Key: TypeAlias = str | Callable[[], str | Awaitable[str]]

# The names that OpenTelemetry's conventions give these services.
_SERVICES = {
    ".azure.com": "azure.ai.openai",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
}


class Options(TypedDict, total=False):
    """The keywords that every vendor takes. `HttpProvider` has their defaults."""

    base_url: str | None
    api_key: Key | None
    headers: Mapping[str, str] | None
    max_tokens: int | None
    context_tokens: int | None
    settings: Mapping[str, object] | None
    prices: Prices | None
    timeout: float
    max_retries: int
    max_reply_bytes: int


class HttpProvider(ABC):
    """A model behind an HTTP API. A subclass chooses the wire format."""

    vendor: ClassVar[str]
    default_url: ClassVar[str]
    key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    # What a base_url may already end in, which the wire's own path would repeat.
    _path_endings: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: Key | None = None,
        headers: Mapping[str, str] | None = None,
        max_tokens: int | None = None,
        context_tokens: int | None = None,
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
        self.context_tokens = checked_window(context_tokens)
        self._max_tokens = max_tokens
        self._settings = dict(settings or {})
        self._max_retries = max_retries

        if base_url is None:
            base_url = os.environ.get(self.url_variable) or self.default_url
        url, home = parse_url(base_url), parse_url(self.default_url)
        self._host = url.hostname or ""
        self._given_path = path = url.path.rstrip("/")
        for ending in self._path_endings:
            path = path.removesuffix(ending)
        self._at_home = (url.scheme, url.netloc.lower()) == (home.scheme, home.netloc)
        known = (name for host, name in _SERVICES.items() if self._host.endswith(host))
        self.service = next(known, self.vendor)

        extra = {name.lower(): value for name, value in (headers or {}).items()}
        self._endpoint = Endpoint(
            url._replace(path=path, fragment=""),
            {"content-type": "application/json", **self._own_headers(), **extra},
            self._key_header,
            timeout,
            max_reply_bytes,
        )
        for value in extra.values():
            self._endpoint.conceal(value, value.rpartition(" ")[2])
        if api_key is None and self._at_home:
            api_key = os.environ.get(self.key_variable)
        self._fetch_key = as_async(api_key) if callable(api_key) else None
        if isinstance(api_key, str):
            api_key = api_key.strip()
            self._endpoint.use_key(api_key)
        self._has_key = bool(api_key or extra.keys() & {"authorization", "x-api-key"})
        self._has_aiohttp = find_spec("aiohttp") is not None
        self._quirks: frozenset[Quirk] = frozenset()
        self._wire = self._make_wire(self._quirks)
        self._withholding = Withholding(self)
        self._asks_for_window = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    @property
    def configuration(self) -> object:
        """What shapes its replies, besides the model's name."""
        return self._host, self._max_tokens, self._settings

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
        """Make one attempt at one turn.

        A request that is refused for its form is mended and sent again at once, since
        no model has seen it.
        """
        if problems := self.problems():
            raise SetupError(*problems)
        afresh = False
        renews_key = self._fetch_key is not None
        while True:
            wire, shown = self._wire, self._withholding.shown(request)
            try:
                return await self._exchange(wire, shown, afresh)
            except Fault as fault:
                if fault.kind == "broken":
                    return {"finish": "broken"}
                if fault.kind == "stale" and not afresh:
                    afresh = True
                elif fault.kind == "key" and renews_key:
                    renews_key = False  # It may have expired on the way.
                elif not (
                    (fault.quirk and self._adapt(wire, fault.quirk))
                    or (fault.kind == "rejected" and self._withholding.widen(request))
                ):
                    error = self._error(wire, fault, request)
                    break
        # Raised out here, it has no `__context__` through which a key could be reached.
        raise error

    async def aclose(self) -> None:
        """Release this event loop's connections. The provider can still be used."""
        await self._endpoint.aclose()

    @staticmethod
    @abstractmethod
    def _key_header(key: str) -> dict[str, str]: ...

    @abstractmethod
    def _make_wire(self, quirks: frozenset[Quirk]) -> Wire: ...

    def _own_headers(self) -> dict[str, str]:
        return {}

    def _mends(self, wire: Wire, quirk: Quirk) -> bool:
        """Whether `_make_wire` can meet a quirk that this wire ran into."""
        return False

    async def _exchange(self, wire: Wire, request: Request, afresh: bool) -> Reply:
        listener = Listener.of(request, wire.opening)
        streaming = listener is not None
        transcript = wire.transcript(request, afresh)
        body = wire.body(request, transcript, streaming)
        draft = wire.draft(listener)
        if self._fetch_key:
            self._endpoint.use_key(await _fetched(self._fetch_key))
        was_unfitted = self.context_tokens is None
        await self._endpoint.send(wire.path, body, draft, streaming)
        reply = draft.reply()
        if was_unfitted and getattr(draft, "fingerprint", "") == ollama.FINGERPRINT:
            window = await self._ollamas_window()
            if window and ollama.overflows(request, window):
                why = f"the server would keep only {window:,} tokens of it"
                return reply | {"finish": "too_long", "text": why, "calls": []}
        explain_cut_off(reply, request)
        if transcript.afresh and reply["finish"] == "done":
            state = reply.get("opaque")
            known = state if isinstance(state, dict) else {"origin": wire.origin}
            reply["opaque"] = known | {AFRESH: True}
            transcript.afresh = False
        return reply

    async def _ollamas_window(self) -> int | None:
        if self._asks_for_window:
            window = await ollama.window_of(self._endpoint, self.model)
            self.context_tokens = self.context_tokens or window
            self._asks_for_window = False
        return self.context_tokens

    def _adapt(self, wire: Wire, quirk: Quirk) -> bool:
        """Meet a quirk from now on, and say whether there is a new wire to try."""
        if quirk not in self._quirks and self._mends(wire, quirk):
            self._quirks |= {quirk}
            self._wire = self._make_wire(self._quirks)
        return self._wire is not wire

    def _error(self, wire: Wire, fault: Fault, request: Request) -> TbError:
        said = self._endpoint.quote(str(fault))
        text = f"{self!r} at {self._endpoint.name(wire.path)} {said}"
        match fault.kind:
            case "key":
                return SetupError(f"{text}. {self._key_advice()}")
            case "setup":
                return SetupError(text)
            case "transient":
                attempts = request.attempt, self._max_retries
                return faults.retryable(text, fault.wait, *attempts)
            case "too_long":
                if stated := fault.context_tokens:
                    self.context_tokens = min(self.context_tokens or stated, stated)
                return ContextTooLong(text)
            case "final":
                return ProviderError(text)
        return faults.rejection(text + files.mention_of_newest(request))

    def _key_advice(self) -> str:
        if self._at_home:
            return f"Check api_key or {self.key_variable}"
        return f"Check api_key: {self.key_variable} goes only to {self.default_url}"


def checked_window(context_tokens: int | None) -> int | None:
    if context_tokens is None or (type(context_tokens) is int and context_tokens > 0):
        return context_tokens
    raise SetupError(f"context_tokens must be a positive int, not {context_tokens!r}")


async def _fetched(fetch_key: Callable[[], Awaitable[object]]) -> str:
    try:
        key = await fetch_key()
    except Exception as error:
        # Only its class: its message may hold the credential from which keys are made.
        raise Fault(
            "transient", f"has no key: api_key raised {type(error).__name__}"
        ) from None
    if not isinstance(key, str) or not key.strip():
        raise Fault(
            "setup", f"has no key: api_key gave {type(key).__name__}, not a key"
        )
    return key.strip()
